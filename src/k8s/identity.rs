//! Who a caller is, and the headers that let us act as them.

use std::collections::BTreeMap;

use http::{HeaderMap, HeaderName, HeaderValue};
use k8s_openapi::api::authentication::v1::UserInfo;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use super::Refusal;

/// Each call that an Operation makes as its requester has this extra, with the Operation's namespace and name. The audit
/// log records it, and an admission policy can tell such a write from a direct one.
pub const OPERATION_EXTRA: &str = "kube-operations.dev/operation";
/// The calls of a way back have this extra too.
pub const ROLLBACK_EXTRA: &str = "kube-operations.dev/rollback";

/// A user as the API server has authenticated them. The fields are those of `UserInfo` in `authentication.k8s.io/v1`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Identity {
    pub username: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    pub groups: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub extra: BTreeMap<String, Vec<String>>,
}

impl From<UserInfo> for Identity {
    fn from(UserInfo { username, uid, groups, extra }: UserInfo) -> Self {
        Self {
            username: username.unwrap_or_default(),
            uid,
            groups: groups.unwrap_or_default(),
            extra: extra.unwrap_or_default(),
        }
    }
}

impl Identity {
    /// The namespace and name of the ServiceAccount, if the user is a ServiceAccount.
    pub fn service_account(&self) -> Option<(&str, &str)> {
        self.username.strip_prefix("system:serviceaccount:")?.split_once(':')
    }

    pub(super) fn impersonation_headers(&self) -> Result<HeaderMap, Refusal> {
        const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
        let unfit =
            || Refusal::forbidden(format!("the identity of {:?} cannot be sent in headers", self.username));
        // Without a user header the call would run with the server's own rights.
        if self.username.trim().is_empty() {
            return Err(unfit());
        }
        let mut headers = HeaderMap::new();
        let mut add = |name: &str, value: &str| {
            let name = HeaderName::try_from(name).map_err(|_| unfit())?;
            let value = HeaderValue::from_bytes(value.as_bytes()).map_err(|_| unfit())?;
            headers.try_append(name, value).map_err(|_| unfit())
        };
        add("impersonate-user", &self.username)?;
        if let Some(uid) = self.uid.as_deref().filter(|uid| !uid.is_empty()) {
            add("impersonate-uid", uid)?;
        }
        for group in &self.groups {
            add("impersonate-group", group)?;
        }
        for (key, values) in &self.extra {
            let name = format!("impersonate-extra-{}", utf8_percent_encode(key, RESERVED));
            for value in values {
                add(&name, value)?;
            }
        }
        Ok(headers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn user(name: &str) -> Identity {
        Identity { username: name.into(), ..Identity::default() }
    }

    #[test]
    fn carries_every_part() {
        let extra = [("acme.io/scope".to_string(), vec!["a".to_string(), "b".to_string()])].into();
        let identity = Identity { uid: Some("7".into()), groups: vec!["x,y".into()], extra, ..user("zoë") };
        let headers = identity.impersonation_headers().unwrap();
        assert_eq!(headers["impersonate-user"].as_bytes(), "zoë".as_bytes());
        assert_eq!(headers["impersonate-uid"], "7");
        assert_eq!(headers["impersonate-group"], "x,y");
        assert_eq!(headers.get_all("impersonate-extra-acme.io%2fscope").iter().count(), 2);
    }

    #[test]
    fn refuses_a_name_that_would_not_arrive() {
        for name in ["", " ", "a\r\nImpersonate-Group: system:masters"] {
            assert_eq!(user(name).impersonation_headers().unwrap_err().code, 403);
        }
    }
}
