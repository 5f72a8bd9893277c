//! A Kubernetes `Status` error, whether the cluster sent it to us or we send it to a client.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Status, StatusCause, StatusDetails};

use crate::api::{GROUP, KIND, PLURAL};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: u16,
    pub reason: String,
    pub message: String,
    pub details: Option<Box<StatusDetails>>,
}

impl Refusal {
    pub fn new(code: u16, reason: &str, message: impl Into<String>) -> Self {
        Self { code, reason: reason.into(), message: message.into(), details: None }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(400, "BadRequest", message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(403, "Forbidden", message)
    }

    /// There is no Operation of this name.
    pub fn not_found(name: &str) -> Self {
        Self::new(404, "NotFound", format!("{PLURAL}.{GROUP} {name:?} not found")).about(PLURAL, name)
    }

    /// Another Operation has this name.
    pub fn already_exists(name: &str, why: &str) -> Self {
        Self::new(409, "AlreadyExists", format!("{PLURAL}.{GROUP} {name:?} already exists: {why}"))
            .about(PLURAL, name)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(409, "Conflict", message)
    }

    pub fn expired(message: impl Into<String>) -> Self {
        Self::new(410, "Expired", message)
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(413, "RequestEntityTooLarge", message)
    }

    /// One field of an Operation is wrong. kubectl prints the cause of a 422, not its message.
    pub fn invalid(field: &str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self::new(422, "Invalid", format!("{field}: {message}")).about(KIND, "").caused_by(
            "FieldValueInvalid",
            field,
            message,
        )
    }

    pub fn too_many(message: impl Into<String>) -> Self {
        Self::new(429, "TooManyRequests", message)
    }

    pub fn internal(message: impl Into<String>) -> Self {
        Self::new(500, "InternalError", message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(503, "ServiceUnavailable", message)
    }

    /// Names the Operation that it is about; `kind` is the plural except in a 422.
    pub fn about(mut self, kind: &str, name: &str) -> Self {
        let details = self.details.get_or_insert_default();
        details.group = Some(GROUP.into());
        details.kind = Some(kind.into());
        details.name = Some(name.into());
        self
    }

    pub fn caused_by(mut self, reason: &str, field: &str, message: impl Into<String>) -> Self {
        let cause = StatusCause {
            reason: Some(reason.into()),
            field: Some(field.into()),
            message: Some(message.into()),
        };
        self.details.get_or_insert_default().causes.get_or_insert_default().push(cause);
        self
    }

    pub fn causes(&self) -> &[StatusCause] {
        self.details.as_ref().and_then(|details| details.causes.as_deref()).unwrap_or_default()
    }

    /// Whether it is a denial by the authorizer, not by admission.
    pub fn is_about_rights(&self) -> bool {
        self.code == 403 && self.message.contains("forbidden: User \"")
    }

    pub fn has_cause(&self, reason: &str) -> bool {
        self.causes().iter().any(|cause| cause.reason.as_deref() == Some(reason))
    }

    /// Whether the same request may work later.
    pub fn is_transient(&self) -> bool {
        self.code == 429 || self.code >= 500
    }

    /// Reads an error reply, which a proxy on the way may have sent as plain text.
    pub fn from_reply(code: u16, body: &[u8]) -> Self {
        match serde_json::from_slice::<Status>(body) {
            Ok(status) if status.message.is_some() => Self {
                code: status
                    .code
                    .and_then(|code| code.try_into().ok())
                    .filter(|code| *code >= 400)
                    .unwrap_or(code),
                reason: status.reason.unwrap_or_default(),
                message: status.message.unwrap_or_default(),
                details: status.details.map(Box::new),
            },
            _ => {
                let text: String = String::from_utf8_lossy(body).trim().chars().take(500).collect();
                Self::new(code, "", format!("HTTP {code}: {text}"))
            }
        }
    }

    pub fn to_status(&self) -> Status {
        Status {
            code: Some(self.code.into()),
            reason: Some(self.reason.clone()).filter(|reason| !reason.is_empty()),
            message: Some(self.message.clone()),
            details: self.details.as_deref().cloned(),
            status: Some("Failure".into()),
            ..Status::default()
        }
    }
}
