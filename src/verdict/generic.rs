//! The rule for kinds that have no other: something current says ready, and nothing says otherwise.
//!
//! Operators share no schema, but they do share a vocabulary. Conditions, phases, flags and counts
//! are each read as a sign for or against, and what is not understood is never a sign for.

mod conditions;
mod fields;
mod words;

use super::{
    Assessment, Case, Obstacle,
    baseline::{claim, overall_claim},
    kinds,
    read::{Read, is_empty},
};
use crate::api::Evidence;

/// The reason of the blocker that asks for an `until`.
pub(super) const UNRECOGNIZED: &str = "NoReadyStatus";

const ADVICE: &str = "if it never will, set until to the milestone Accepted, a condition or a CEL expression, \
                      or add a ReadinessRule for the kind";

/// What a status says.
#[derive(Default)]
struct Signs {
    /// Each says that the object is ready.
    ready: Vec<String>,
    /// Each says that it is still at work.
    busy: Vec<String>,
    /// Each says that something is wrong.
    wrong: Vec<Obstacle>,
    /// The object's own phase, if that says neither.
    unknown_phase: Option<String>,
    /// The generations that the conditions behind the above describe.
    claims: Vec<Option<i64>>,
    /// `Ready` is True. It sums up the rest, so details of the status cannot gainsay it.
    has_summary: bool,
    /// The kind is a task, such as a backup: while it runs it is not done.
    runs_once: bool,
    /// The task is running, for however long that takes.
    is_under_way: bool,
    /// The sum of its counts, each as a share of what it is to be.
    counted: f32,
}

pub(super) fn assess(case: &Case) -> Assessment {
    let status = &case.object["status"];
    let mut signs = Signs { runs_once: words::names_a_task(case.object["kind"].text()), ..Signs::default() };
    if is_empty(status) && case.baseline.no_status_subresource && !signs.runs_once {
        return kinds::on_write();
    }
    let said = if let Some(stalled) = conditions::stalled(status) {
        signs.claims.push(claim(stalled.0));
        Assessment::failed(stalled.describe())
    } else {
        conditions::read(status, &mut signs);
        fields::read(case.object, &mut signs);
        Assessment { deadline_held: signs.is_under_way, ..conclude(&signs, is_empty(status)) }
    };
    let mut assessment =
        case.weigh(case.freshness(signs.claims.into_iter().chain([overall_claim(status)])), said);
    let pause =
        ["paused", "suspend", "suspended"].into_iter().find(|field| case.object["spec"][field] == true);
    if let Some(field) = pause.filter(|_| assessment.recheck_after.is_none()) {
        assessment.deadline_held = true;
        assessment.obstacles.push(Obstacle::new("Paused", format!("spec.{field} is true")));
    }
    assessment
}

fn conclude(signs: &Signs, has_no_status: bool) -> Assessment {
    // Each further sign for is progress, and so is each rise in a count.
    let fraction = 0.9 - 0.8 / (1.0 + signs.ready.len() as f32 + signs.counted);
    match (signs.wrong.first(), signs.busy.first(), signs.ready.first()) {
        (Some(wrong), ..) => {
            Assessment::running(&wrong.message).with(signs.wrong.iter().take(3).cloned()).at(fraction)
        }
        (None, Some(busy), _) => Assessment::running(busy).at(fraction),
        (None, None, Some(ready)) => Assessment::succeeded(Evidence::Status, ready),
        (None, None, None) => {
            let lack =
                if has_no_status { "it has no status yet" } else { "nothing in its status says ready yet" };
            Assessment::running(signs.unknown_phase.as_deref().unwrap_or(lack))
                .with([Obstacle::new(UNRECOGNIZED, format!("{lack}; {ADVICE}"))])
        }
    }
}
