//! When an object that could be deleted in passing is kept instead.

use serde_json::Value;

use super::{Digests, content::content, filled_in::author, footprint::is_scaling_field};
use crate::{
    digest::Key,
    k8s::{ObjectExt, fields, managed_fields::holders},
};

pub const KEEP: &str = "kube-operations.dev/keep";
pub const TAKES_VOLUMES: &str = "its deletion would take volumes along";
const RESTARTED_AT: [&str; 5] =
    ["spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"];

/// The annotation or label by which someone asks that it be kept.
pub fn mark(object: &Value) -> Option<&'static str> {
    const MARKS: [(&str, &[&str]); 4] = [
        (KEEP, &["true"]),
        ("helm.sh/resource-policy", &["keep"]),
        ("kustomize.toolkit.fluxcd.io/prune", &["disabled"]),
        (
            "argocd.argoproj.io/sync-options",
            &["Prune=false", "Prune=confirm", "Delete=false", "Delete=confirm"],
        ),
    ];
    let is_set = |(key, values): &(&str, &[&str])| {
        let mut given = ["annotations", "labels"]
            .into_iter()
            .flat_map(|it| object["metadata"][it][key].text().split(','));
        given.any(|given| values.iter().any(|value| value.eq_ignore_ascii_case(given.trim())))
    };
    MARKS.into_iter().find(is_set).map(|(key, _)| key)
}

/// Whether it is a StatefulSet whose claims go when it does.
pub fn takes_its_claims(object: &Value) -> bool {
    // The items of a list do not name their kind.
    matches!(object["kind"].text(), "StatefulSet" | "")
        && object["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        && !object["spec"]["volumeClaimTemplates"].items().is_empty()
}

pub fn is_owned_by(object: &Value, uid: &str) -> bool {
    object["metadata"]["ownerReferences"].items().iter().any(|owner| owner["uid"] == uid)
}

/// Why an object must not be deleted in passing. `created` holds the fields that it began with; where those
/// are not known, the ones that `manager` owns stand in.
pub fn reason(object: &Value, created: Option<&Digests>, manager: &str, key: &Key) -> Option<String> {
    let (content, was_there) = (content(object), created.map(|created| created.matcher(key)));
    let added = |path: fields::Path| {
        let is_old = match &was_there {
            Some(was_there) => was_there(&path, &content) == Some(true),
            None => holders(object, &path).any(|(entry, _)| entry["manager"] == manager),
        };
        let is_content =
            !is_old && !path.starts_with("metadata") && !is_scaling_field(&path) && !path.is(&RESTARTED_AT);
        let by =
            is_content.then(|| author(object, &path))?.filter(|by| created.is_some() || *by != manager)?;
        Some(format!("field manager {by:?} has put {path} in it"))
    };
    let marked = mark(object).map(|mark| format!("it has the mark {mark}"));
    marked.or_else(|| fields::all_leaves(&content).into_iter().find_map(added))
}

/// Adds the way out to a reason of a rollback's.
pub fn unless(option: &str, why: &str) -> String {
    format!("{why}; roll back with {option} to delete it")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_marks_of_other_tools_count() {
        let marked =
            |place: &str, key: &str, value: &str| mark(&json!({"metadata": {place: {key: value}}})).is_some();
        assert!(marked("annotations", KEEP, "true") && !marked("annotations", KEEP, "false"));
        assert!(marked("annotations", "helm.sh/resource-policy", " Keep"));
        assert!(marked("labels", "kustomize.toolkit.fluxcd.io/prune", "disabled"));
        assert!(marked("annotations", "argocd.argoproj.io/sync-options", "Validate=false, Prune=false"));
        assert!(!marked("annotations", "argocd.argoproj.io/sync-options", "PruneLast=true"));
    }
}
