//! The rule for a kind that has no other rule. An object is ready if a current part of its status says so, and no
//! part says otherwise.
//!
//! Operators share no schema, but they do share a vocabulary. Each condition, phase, flag and count is read as a sign
//! that the object is ready, busy or in trouble. Whatever is not understood never counts as a sign of readiness.
//!
//! - Conditions. For: `Ready`, `Available`, `Synced` and the like are True. Against: One of those is not True;
//!   `Degraded`, `Reconciling` or the like is True.
//! - `phase`, `state`, `status`, `health`. For: `Running`, `Healthy`, `Completed` and the like. Against: `Pending`,
//!   `Upgrading`, `Failed` and the like, in its parts too.
//! - Flags. For: `ready: true`. Against: `ready: false`.
//! - Counts. For: `readyReplicas` has reached the desired number. Against: It or `updatedReplicas` has not. Beside
//!   `updatedReplicas`, a ready count that is left out is zero.
//! - `error`, `failureMessage`. Against: Neither empty nor `None`.
//!
//! - A `Ready` that is True sums up the parts: only overall conditions, the object's own phase, counts and errors
//!   can hold it back.
//! - A step such as `Initialized` is not enough. Nor is `Running`, for a kind named like a task (`...Job`,
//!   `...Backup`, `...Run`).
//! - While an object is suspended, only a status that names the change's generation can succeed, unless suspending
//!   it was the whole change. Otherwise pass `--until-for TYPE/NAME=Accepted`.
//! - Crossplane's `Synced` with the reason `ReconcileSuccess` cannot prove an update, as if a rule said
//!   `unconfirmed`.
//! - An object that has kopf's annotations waits until they show that its spec has been handled. A handler's error
//!   is the blocker `HandlerFailed`.
//! - Only `Stalled` fails an object. `Ready=False` and phase `Failed` are blockers, since operators retry.

mod conditions;
mod fields;
mod kopf;
mod signs;
mod words;

use self::signs::Signs;
pub(super) use self::{conditions::means_only_sent, words::names_a_task};
use super::{
    assessment::{Assessment, Blocker, UNRECOGNIZED},
    baseline::{observed_generation, overall_generation},
    case::{Case, StatusAge},
};
use crate::{
    api::Evidence,
    k8s::{ObjectExt, is_empty},
};

pub(super) fn assess(case: &Case) -> Assessment {
    if let Some(waiting) = kopf::unhandled(case) {
        return waiting;
    }
    let status = &case.object["status"];
    let mut signs = Signs { runs_once: words::names_a_task(case.object["kind"].text()), ..Signs::default() };
    if is_empty(status) && case.baseline.no_status_subresource && !signs.runs_once {
        return Assessment::written();
    }
    let said = if let Some(stalled) = conditions::stalled(status) {
        signs.generations.push(observed_generation(stalled.0));
        Assessment::failed(stalled.describe())
    } else {
        conditions::read(status, &mut signs);
        fields::read(case.object, &mut signs);
        Assessment { deadline_held: signs.is_running_task, ..conclude(case, &signs) }
    };
    let status_age = case.status_age(signs.generations.into_iter().chain([overall_generation(status)]));
    let Some(field) = case.suspending_field() else { return case.weigh(status_age, said) };
    // A paused controller leaves its last status standing, so a success counts only if the status names the change's
    // generation.
    let said = if said.has_succeeded() && !matches!(status_age, StatusAge::Current(_)) {
        Assessment::running(format!("its status may be from before the pause: {}", said.message))
    } else {
        said
    };
    let way_out =
        case.with_skip_hint(&format!("spec.{field} is true, and holds it until it is set to false"));
    Assessment { deadline_held: true, ..case.weigh(status_age, said) }.with([Blocker::new("Paused", way_out)])
}

fn conclude(case: &Case, signs: &Signs) -> Assessment {
    let has_no_status = is_empty(&case.object["status"]);
    // Each further sign of readiness counts as progress, and so does each rise in a count.
    let fraction = 0.9 - 0.8 / (1.0 + signs.ready.len() as f32 + signs.counted);
    match (signs.wrong.first(), signs.busy.first(), signs.ready.first()) {
        (Some(wrong), ..) => {
            Assessment::running(&wrong.message).with(signs.wrong.iter().take(3).cloned()).at(fraction)
        }
        (None, Some(busy), _) => match signs.short {
            Some((have, want)) => Assessment::running(busy).at(fraction).counting(have, want),
            None => Assessment::running(busy).at(fraction),
        },
        (None, None, Some(ready)) => Assessment::succeeded(Evidence::Status, ready),
        (None, None, None) => {
            let lack =
                if has_no_status { "it has no status yet" } else { "nothing in its status says ready yet" };
            Assessment::running(signs.unknown_phase.as_deref().unwrap_or(lack)).with([Blocker::new(
                UNRECOGNIZED,
                case.with_skip_hint(&format!("{lack}; if it never will, add a ReadinessRule for the kind")),
            )])
        }
    }
}
