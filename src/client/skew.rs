//! A server that is older than this client.
//!
//! Every release of the server refuses a field, query option or selector that it does not know, before it
//! writes anything. So a request names all that it relies on, and a refusal of a name that this client
//! knows means that the server is too old. No request is spent on asking for its version.

use kube::core::Status;
use serde_json::json;

use super::{Call, Error};
use crate::api::Operation;

/// The `reason` of such a refusal.
pub(crate) const TOO_OLD: &str = "ServerTooOld";
/// Those that the first release did not have.
const NEWER_SELECTORS: [&str; 1] = ["status.origin"];

impl Error {
    pub(crate) fn too_old(feature: &str) -> Self {
        let message = format!("the server is too old for {feature}");
        Self::Api(Status::failure(&message, TOO_OLD).with_code(400).boxed())
    }

    /// Tells a server's age from a misspelling.
    pub(super) fn in_answer_to(self, call: &Call) -> Self {
        let Self::Api(status) = &self else { return self };
        match lacking(&status.message, &call.body).filter(|_| status.code == 400) {
            Some(name) => Self::too_old(call.feature.as_deref().unwrap_or(&name)),
            None => self,
        }
    }
}

/// What the server calls unknown, if this client knows it.
fn lacking(message: &str, body: &[u8]) -> Option<String> {
    let named = |phrase| Some(message.split_once(phrase)?.1.strip_prefix('"')?.split_once('"')?.0);
    if let Some(option) = named("unknown query option ") {
        return Some(format!("the option {option}"));
    }
    if let Some(selector) = named("field label not supported: ") {
        return NEWER_SELECTORS.contains(&selector).then(|| format!("the selector {selector}"));
    }
    let field = named("strict decoding error: unknown field ")?;
    let pointer = format!("/{}", field.replace(['.', '['], "/").replace(']', ""));
    let known = json!(serde_json::from_slice::<Operation>(body).ok()?);
    known.pointer(&pointer).map(|_| format!("the field {field}"))
}

/// For a feature that has no name of its own in a request. The request then gets a term that changes
/// nothing, and that came in the same release as the feature.
#[cfg(feature = "cli")]
impl Call {
    /// For a create of plain manifests. If the option is there already, that one counts.
    pub fn creating_with(self, feature: &str) -> Self {
        Self { feature: Some(feature.into()), ..self.query("requireConfirmed", "false") }
    }

    /// For a list.
    pub fn selecting_for(self, feature: &str, fields: &str) -> Self {
        let call = self.query("fieldSelector", &format!("{fields},status.origin!="));
        Self { feature: Some(feature.into()), ..call }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_this_client_knows_shows_the_servers_age() {
        let spec = json!({"changes": [{"apply": {}, "stableSeconds": 5}], "onFailur": "Rollback"});
        let body = json!({"apiVersion": "", "kind": "", "spec": spec}).to_string();
        for (message, name) in [
            (r#"unknown query option "release"; this request takes name"#, Some("the option release")),
            (
                r#"invalid fieldSelector: field label not supported: "status.origin"; use one of target"#,
                Some("the selector status.origin"),
            ),
            (r#"invalid fieldSelector: field label not supported: "phase"; use one of target"#, None),
            (
                r#"strict decoding error: unknown field "spec.changes[0].stableSeconds""#,
                Some("the field spec.changes[0].stableSeconds"),
            ),
            (r#"strict decoding error: unknown field "spec.onFailur""#, None),
            (r#"Deployment "web" is invalid"#, None),
        ] {
            assert_eq!(lacking(message, body.as_bytes()).as_deref(), name, "{message}");
        }
    }
}
