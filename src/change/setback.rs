//! Sorts the cluster's refusals into those that waiting may cure and those that it will not.

use super::{display_name, is_secret};
use crate::{
    api::{KIND, TargetStatus},
    cluster::SERVER_DENIED,
    refusal::Refusal,
};

#[derive(Clone, Debug)]
pub enum Setback {
    Refused(Refusal),
    /// It waits for a webhook or a kind that a later write of the same stage may bring.
    NotReady(Refusal),
    /// The cluster turned it away for now.
    Busy(Refusal),
    /// There was no clear answer, so a write may have landed.
    Unanswered(Refusal),
}

impl From<Refusal> for Setback {
    fn from(mut refusal: Refusal) -> Self {
        let says = |texts: &[&str]| texts.iter().any(|text| refusal.message.contains(text));
        match refusal.code {
            // Server-side apply reports a manifest that does not fit the schema as its own error.
            500 if says(&[
                "failed to create typed patch object",
                "failed to convert new object",
                "failed to create manager",
                // So does a strategic merge, for a malformed patch.
                "does not contain declared merge key",
                "unknown patch type",
                "unable to find api field",
            ]) =>
            {
                (refusal.code, refusal.reason) = (422, "Invalid".into());
                Self::Refused(refusal)
            }
            500 if says(&["request is too large", "larger than max"]) => {
                Self::Refused(Refusal::too_large(refusal.message))
            }
            500.. if says(&["failed calling webhook"]) => Self::NotReady(refusal),
            500.. if says(&["admission webhook", SERVER_DENIED]) => Self::Busy(refusal),
            500.. => Self::Unanswered(refusal),
            429 => Self::Busy(refusal),
            // Controllers have yet to furnish a new namespace or quota.
            403 if says(&["serviceaccount \"default\" not found", "status unknown for quota"]) => {
                Self::NotReady(refusal)
            }
            404 if is_about_a_kind(&refusal) => Self::NotReady(refusal),
            _ => Self::Refused(refusal),
        }
    }
}

/// A 404 that names no object means that the path is not served.
pub fn is_about_a_kind(refusal: &Refusal) -> bool {
    refusal.code == 404 && refusal.details.as_ref().and_then(|details| details.name.as_ref()).is_none()
}

impl Setback {
    /// The refusal as it may be shown and stored: it quotes no Secret.
    pub fn redacted(&self, target: &TargetStatus) -> Refusal {
        let (Self::Refused(refusal)
        | Self::NotReady(refusal)
        | Self::Busy(refusal)
        | Self::Unanswered(refusal)) = self;
        if is_secret(target) { without_values(refusal) } else { refusal.clone() }
    }

    /// The redacted refusal, naming the change.
    pub fn explain(&self, index: usize, target: &TargetStatus) -> Refusal {
        let mut refusal = self.redacted(target);
        let (name, change) = (display_name(target), format!("spec.changes[{index}]"));
        let mut causes =
            refusal.details.as_mut().and_then(|details| details.causes.take()).unwrap_or_default();
        // kubectl prints only the causes of a 422, so each must stand by itself.
        for cause in &mut causes {
            let field = cause.field.take().unwrap_or_default();
            let field = field.trim_start_matches('.');
            cause.field = Some(if field.is_empty() { change.clone() } else { format!("{change}.{field}") });
            cause.message = Some(format!("{name}: {}", cause.message.as_deref().unwrap_or_default()));
        }
        let message = std::mem::take(&mut refusal.message);
        if refusal.code == 422 && refusal.details.as_ref().is_none_or(|details| details.kind.is_none()) {
            refusal = refusal.about(KIND, "");
        }
        if causes.is_empty() {
            refusal = refusal.caused_by("ChangeRefused", &change, format!("{name}: {message}"));
        } else {
            refusal.details.get_or_insert_default().causes = Some(causes);
        }
        refusal.message = format!("{change} ({name}): {message}");
        refusal
    }
}

/// The reason of our own refusals, whose messages are known to quote nothing.
pub const OURS: &str = "OperationRefused";

/// Errors echo the values that they reject, so only reasons and field paths are kept.
fn without_values(refusal: &Refusal) -> Refusal {
    let is_ours = refusal.has_cause(OURS);
    let is_about_rights = refusal.code == 403
        && refusal.message.starts_with("secrets \"")
        && refusal.message.contains("\" is forbidden: User \"");
    if is_ours || is_about_rights || refusal.reason == "NotFound" && !refusal.message.contains("webhook") {
        return refusal.clone();
    }
    let mut safe = refusal.clone();
    let mut parts = Vec::new();
    for cause in safe.details.iter_mut().flat_map(|details| details.causes.iter_mut().flatten()) {
        cause.message.clone_from(&cause.reason);
        // A fault in a patch puts the whole patched object where the field belongs.
        cause.field =
            cause.field.take().filter(|field| field.len() <= 320 && !field.contains(['{', '"', ' ']));
        parts.push(format!(
            "{}: {}",
            cause.field.as_deref().unwrap_or("?"),
            cause.reason.as_deref().unwrap_or_default()
        ));
    }
    let reason =
        if refusal.reason.is_empty() { format!("HTTP {}", refusal.code) } else { refusal.reason.clone() };
    let fields = if parts.is_empty() { String::new() } else { format!(" ({})", parts.join(", ")) };
    safe.message =
        format!("{reason}{fields}; the cluster's message is withheld, since it may quote the Secret");
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_about_a_secret_keeps_only_reason_and_field() {
        let refusal =
            Refusal::new(422, "Invalid", "bad: hunter2").caused_by("FieldValueInvalid", "data[a]", "hunter2");
        let target = TargetStatus {
            api_version: "v1".into(),
            kind: "Secret".into(),
            name: "s".into(),
            ..TargetStatus::default()
        };
        let shown = Setback::from(refusal).explain(3, &target);
        assert!(!format!("{shown:?}").contains("hunter2"));
        assert!(
            shown.message.starts_with("spec.changes[3] (secret/s): Invalid (data[a]: FieldValueInvalid)"),
            "{shown}"
        );
    }

    #[test]
    fn a_malformed_strategic_patch_is_not_retried() {
        let refusal = Refusal::new(500, "", "map: map[image:a] does not contain declared merge key: name");
        assert!(matches!(Setback::from(refusal), Setback::Refused(Refusal { code: 422, .. })));
    }

    #[test]
    fn a_schema_fault_is_not_retried() {
        let setback = Setback::from(Refusal::new(
            500,
            "",
            "failed to create typed patch object: .spec.x: field not declared",
        ));
        assert!(matches!(setback, Setback::Refused(Refusal { code: 422, .. })));
    }
}
