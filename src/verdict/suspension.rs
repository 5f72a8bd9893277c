//! The rule for a change that only suspends or pauses an existing custom object.
//!
//! A suspended controller often writes nothing more, so waiting for it to report on the change would never end.

use serde_json::Value;

use super::{
    assessment::Assessment,
    baseline::{Origin, overall_generation},
    case::{Case, SUSPENDING_FIELDS, StatusAge},
    kind::Kind,
    rules::Rules,
};
use crate::{
    api::Evidence,
    k8s::{GroupKind, ObjectExt},
};

/// The message of a change that has succeeded by suspending its target.
pub const SUSPENDED: &str = "suspended";

/// Whether this is a custom object that its spec suspends.
#[cfg(feature = "server")]
pub fn is_suspended(object: &Value) -> bool {
    Kind::of(GroupKind::of(object)) == Kind::Custom
        && SUSPENDING_FIELDS.iter().any(|it| object["spec"][it] == true)
}

/// Whether a write suspended a custom object, and changed nothing else apart from its metadata.
pub(super) fn is_whole_change(Origin { before, after, .. }: &Origin) -> bool {
    let Some(before) = before.filter(|_| Kind::of(GroupKind::of(after)) == Kind::Custom) else {
        return false;
    };
    let is_set = |field: &&str| after["spec"][field] == true && before["spec"][field] != true;
    let set = Vec::from_iter(SUSPENDING_FIELDS.into_iter().filter(is_set));
    let rest = |object: &Value| {
        let mut fields = object.as_object().cloned().unwrap_or_default();
        let mut spec = object["spec"].as_object().cloned().unwrap_or_default();
        fields.retain(|name, _| !matches!(&**name, "metadata" | "status" | "spec"));
        spec.retain(|name, _| !set.contains(&&**name));
        (fields, spec)
    };
    !set.is_empty() && rest(before) == rest(after)
}

pub(super) fn assess(case: &Case, rules: &Rules) -> Assessment {
    let object = case.object;
    let is_acknowledged = match rules.setting(GroupKind::of(object), |it| it.habits.suspended.as_ref()) {
        Some(expression) => match expression.evaluate(object, true) {
            Ok(answer) => Some(answer),
            Err(why) => return Assessment::unevaluable("suspended", "its rule", &why),
        },
        None => ["Paused", "Suspended"].iter().filter_map(|it| Some(object.condition(it)?.is_true())).max(),
    };
    let evidence = match (is_acknowledged, case.status_age([overall_generation(&object["status"])])) {
        (Some(false), _) => return case.awaiting("its controller to acknowledge the suspension"),
        (_, StatusAge::Current(_)) => Evidence::Generation,
        (Some(true), _) => Evidence::Status,
        (None, _) => Evidence::Write,
    };
    Assessment::succeeded(evidence, SUSPENDED)
}
