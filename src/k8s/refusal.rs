//! A Kubernetes `Status` error, whether the cluster sent it to us or we send it to a client.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Status, StatusCause, StatusDetails};

use super::{BEYOND_THE_INSTALL, english, quotes::Sent};
use crate::api::{GROUP, KIND, PLURAL};

/// The reason of the `Status` cause that marks a refusal of a change as made by this server, and not by the cluster.
const OURS: &str = "OperationRefused";

/// The reason of a `Status` cause that tells the user how to get past the refusal.
pub const ADVICE: &str = "Advice";

/// The most causes of one refusal by the cluster that are shown.
const MAX_CAUSES: usize = 50;

/// What the caller should do about a refusal. Code decides by the class, and not by the status code or the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// The same request may work later.
    Retry(Retry),
    Conflict(Conflict),
    Gone(Gone),
    /// The request is not allowed, so a retry is of no use.
    Denied(Denied),
    /// The request is wrong, so a retry is of no use.
    Invalid,
    /// The request is too large.
    TooLarge,
    /// The request changes an immutable field, so only a new object can have these values.
    Immutable,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    /// The request was turned away for now, and had no effect.
    Busy,
    /// There was no clear answer, so the request may have taken effect.
    Unanswered,
    /// An admission webhook cannot be reached.
    Webhook,
    /// The kind is not served.
    NotServed,
    /// A controller has yet to create something that the request needs, such as a namespace's default ServiceAccount.
    NotReady,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// Another write came first, so the caller should read the object again.
    Race,
    /// Another field manager or another owner stands in the way, and will do so on the next try too.
    Owned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gone {
    Object,
    /// The version or the saved data that was asked for is no longer kept, so the caller has to start from the
    /// present state.
    History,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Denied {
    /// The authorizer denied the request.
    Rights,
    /// Admission denied the request, for example because of a quota or a policy.
    Policy,
}

impl Class {
    fn of_code(code: u16) -> Self {
        match code {
            401 | 403 => Self::Denied(Denied::Policy),
            404 => Self::Gone(Gone::Object),
            409 => Self::Conflict(Conflict::Race),
            410 => Self::Gone(Gone::History),
            413 => Self::TooLarge,
            429 => Self::Retry(Retry::Busy),
            500.. => Self::Retry(Retry::Unanswered),
            _ => Self::Invalid,
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub class: Class,
    pub code: u16,
    pub reason: String,
    pub message: String,
    pub details: Option<Box<StatusDetails>>,
    /// The refusal as the cluster worded it, if values have been withheld from `message` and `details`.
    verbatim: Option<Verbatim>,
}

/// Wraps a refusal that may quote secret values, so that `Debug` never prints it.
#[derive(Clone, PartialEq)]
struct Verbatim(Box<Refusal>);

impl std::fmt::Debug for Verbatim {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str("..")
    }
}

impl Refusal {
    pub fn new(code: u16, reason: &str, message: impl Into<String>) -> Self {
        let (class, reason, message) = (Class::of_code(code), reason.into(), message.into());
        Self { class, code, reason, message, details: None, verbatim: None }
    }

    /// A refusal of a change by this server. The message must quote no value, so that it can be shown even for a
    /// Secret.
    pub fn of_change(code: u16, reason: &str, message: String) -> Self {
        let refusal = Self::new(code, reason, &message).caused_by(OURS, "", message);
        if refusal.is_race() { refusal.classed(Class::Conflict(Conflict::Owned)) } else { refusal }
    }

    pub fn classed(self, class: Class) -> Self {
        Self { class, ..self }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(400, "BadRequest", message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(403, "Forbidden", message)
    }

    /// The 404 for an Operation that does not exist.
    pub fn not_found(name: &str) -> Self {
        Self::not_found_in(PLURAL, name)
    }

    /// The 404 for an object of one of the server's own resources.
    pub fn not_found_in(plural: &str, name: &str) -> Self {
        Self::new(404, "NotFound", format!("{plural}.{GROUP} {name:?} not found")).about(plural, name)
    }

    /// The 409 for a name that another Operation has.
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

    /// The 422 for one wrong field of an Operation. The message is repeated as a cause, since kubectl prints only the
    /// causes of a 422.
    pub fn invalid(field: &str, message: impl Into<String>) -> Self {
        let message = message.into();
        let refusal = Self::new(422, "Invalid", format!("{field}: {message}"));
        refusal.about(KIND, "").caused_by("FieldValueInvalid", field, message)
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

    /// Names the object that the refusal is about. By Kubernetes' convention `kind` is the resource's plural, except
    /// in a 422.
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

    /// Adds advice on how to get past the refusal. The advice must quote no value. It is added as a cause too, since
    /// kubectl prints only the causes of a 422.
    pub fn advising(mut self, advice: &str) -> Self {
        self.message = format!("{}; {advice}", self.message);
        self.caused_by(ADVICE, "", advice)
    }

    /// Removes from the cluster's refusal every value that it quotes from the body that was `sent`.
    pub fn withholding(self, sent: &Sent) -> Self {
        // These two refusals cannot quote a value: the authorizer never sees the body, and a conflict names only
        // fields and their managers.
        if self.class == Class::Denied(Denied::Rights) || self.has_cause("FieldManagerConflict") {
            return self;
        }
        let mut shown = self.clone();
        let mut causes = shown.details.as_mut().and_then(|details| details.causes.as_mut());
        causes.iter_mut().for_each(|causes| causes.truncate(MAX_CAUSES));
        let mut texts = Vec::new();
        for StatusCause { field, message, .. } in causes.into_iter().flatten() {
            // When a patch is invalid, the API server puts the whole patched object in the cause's `field`.
            if let Some(object) = field.take_if(|field| field.contains('{')) {
                shown.message = shown.message.replace(&object, "patch");
            }
            // Validation may add a diff on further lines. The diff cuts long values into pieces that would not be
            // recognized, so it is dropped whole.
            if let Some(message) = message.as_mut().filter(|_| field.is_some())
                && let Some(end) = message.find('\n')
            {
                shown.message = shown.message.replace(&*message, &message[..end]);
                message.truncate(end);
            }
            texts.extend(message);
        }
        sent.withhold(texts.into_iter().chain([&mut shown.message]), None);
        Self { verbatim: Some(Verbatim(Box::new(self))), ..shown }
    }

    /// The refusal with the values that were withheld. It is only for making decisions, and must never be shown or
    /// stored.
    pub fn verbatim(&self) -> &Self {
        self.verbatim.as_ref().map_or(self, |verbatim| &verbatim.0)
    }

    /// Marks the refusal as due to the server's own rights. See [`BEYOND_THE_INSTALL`].
    pub fn beyond_the_install(self) -> Self {
        self.caused_by(BEYOND_THE_INSTALL, "", "the server has no right to this")
    }

    pub fn causes(&self) -> &[StatusCause] {
        self.details.as_ref().and_then(|details| details.causes.as_deref()).unwrap_or_default()
    }

    /// Whether this server made the refusal, with [`Self::of_change`].
    pub fn is_ours(&self) -> bool {
        self.has_cause(OURS)
    }

    /// The resource that the refusal's details name, such as `namespaces`.
    pub fn resource(&self) -> &str {
        self.details.as_ref().and_then(|details| details.kind.as_deref()).unwrap_or_default()
    }

    pub fn has_cause(&self, reason: &str) -> bool {
        self.causes().iter().any(|cause| cause.reason.as_deref() == Some(reason))
    }

    /// Whether the cluster is in trouble, so that the same request may work as soon as that is over.
    pub fn is_transient(&self) -> bool {
        matches!(self.class, Class::Retry(Retry::Busy | Retry::Unanswered | Retry::Webhook))
    }

    /// Whether no later try can work.
    pub fn is_final(&self) -> bool {
        !matches!(self.class, Class::Retry(_))
    }

    pub fn is_race(&self) -> bool {
        self.class == Class::Conflict(Conflict::Race)
    }

    /// Whether the object is absent. A 404 for a kind that is not served does not count, since the object may still
    /// exist.
    pub fn is_not_found(&self) -> bool {
        self.class == Class::Gone(Gone::Object)
    }

    /// Whether this is a 400, as opposed to the 422 of failed validation. A webhook denies with 400 unless it chooses
    /// another code.
    pub fn is_bad_request(&self) -> bool {
        self.code == 400
    }

    pub fn is_expired(&self) -> bool {
        self.class == Class::Gone(Gone::History)
    }

    /// Reads an error reply, which a proxy on the way may have sent as plain text.
    pub fn from_reply(code: u16, body: &[u8]) -> Self {
        let refusal = match serde_json::from_slice::<Status>(body) {
            Ok(Status { message: Some(message), code: stated, reason, details, .. }) => {
                let stated = stated.and_then(|code| code.try_into().ok()).filter(|code| *code >= 400);
                let refusal = Self::new(stated.unwrap_or(code), &reason.unwrap_or_default(), message);
                Self { details: details.map(Box::new), ..refusal }
            }
            _ => {
                let text: String = String::from_utf8_lossy(body).trim().chars().take(500).collect();
                Self::new(code, "", format!("HTTP {code}: {text}"))
            }
        };
        refusal.reclassed()
    }

    /// Corrects the class of the cluster's refusals where the status code misleads.
    fn reclassed(self) -> Self {
        let message = &*self.message;
        let names_object = self.details.as_ref().is_some_and(|details| details.name.is_some());
        let class = match self.code {
            500 if english::is_malformed_body(message) => {
                return Self { class: Class::Invalid, code: 422, reason: "Invalid".into(), ..self };
            }
            500 if english::is_too_large(message) => return Self::too_large(self.message),
            500.. if english::is_webhook_unreachable(message) => Class::Retry(Retry::Webhook),
            500.. if english::is_from_webhook(message) => Class::Retry(Retry::Busy),
            403 if english::awaits_controllers(message) => Class::Retry(Retry::NotReady),
            403 if english::is_about_rights(message) => Class::Denied(Denied::Rights),
            404 if !names_object => Class::Retry(Retry::NotServed),
            409 if !self.causes().is_empty() => Class::Conflict(Conflict::Owned),
            422 if english::is_about_immutability(message) => Class::Immutable,
            _ => self.class,
        };
        self.classed(class)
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
