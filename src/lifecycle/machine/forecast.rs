//! What a dry run says would become of a target.

use serde_json::Value;

use crate::{
    api::{Forecast, ImageChange, TargetStatus},
    change::{Action, Done},
    k8s::ObjectExt,
    lifecycle::clip,
};

/// The forecast for a dry run that ended as `done`. `changes` says that the write would alter a field, and `takes_over`
/// that it would first take over the fields of another field manager.
pub fn of(action: &Action, done: &Done, changes: bool, takes_over: bool) -> (Forecast, String) {
    let exists = |object: &Option<Value>| object.as_ref().is_some_and(|it| !it.is_terminating());
    let (forecast, message) = match done {
        Done::Kept(kept) => return (Forecast::Unchanged, format!("would be {}", kept.summary())),
        _ if !action.writes() => (Forecast::Unchanged, "would be tracked"),
        Done::Written { before, .. } if action.deletes() && exists(before) => {
            (Forecast::Deleted, "would be deleted")
        }
        Done::Written { .. } if action.deletes() => (Forecast::Unchanged, "already absent"),
        Done::Written { before: None, .. } => (Forecast::Created, "would be created"),
        Done::Written { .. } if takes_over => (Forecast::Changed, "would be taken over from its last tool"),
        Done::Written { .. } if changes => (Forecast::Changed, "would be changed"),
        Done::Written { .. } => (Forecast::Unchanged, "unchanged"),
        Done::Cleared(_) | Done::AwaitingDeletion | Done::AtWork(_) => {
            (Forecast::Recreated, "would be deleted and created anew")
        }
        Done::Outdated | Done::Unknown(_) => return unchecked("others are writing it"),
    };
    (forecast, message.into())
}

pub fn unchecked(why: &str) -> (Forecast, String) {
    (Forecast::Unchecked, format!("could not be checked: {why}"))
}

/// A forecast whose message also says which images and fields would change, since a Pending target lists none.
pub fn for_approver(
    (forecast, message): (Forecast, String),
    is_prune: bool,
    fields: &[String],
    images: &[ImageChange],
) -> (Forecast, String) {
    let mut parts = vec![match forecast {
        Forecast::Deleted if is_prune => "would be pruned".into(),
        Forecast::Changed if !fields.is_empty() => format!("would change {}", fields.join(", ")),
        _ => message,
    }];
    parts.extend(images.iter().filter_map(|ImageChange { container, from, to }| {
        let from = from.as_ref().map(|from| format!(" in place of {from}")).unwrap_or_default();
        Some(format!("{container} would run {}{from}", to.as_ref()?))
    }));
    (forecast, parts.join("; "))
}

pub fn note(target: &mut TargetStatus, (forecast, message): (Forecast, String)) {
    (target.forecast, target.message) = (Some(forecast), clip(&message));
}
