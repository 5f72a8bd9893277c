//! The differences that docs/charts.md lists under "Where it differs from Helm". Each rule gives the gist of its row.

use super::plan::{Failure, Step, Tool};
use super::play::Played;
use crate::harness::*;

/// Whether a listed difference explains that the sides differ at this path after their last step.
/// `is_assigned` says that the cluster fills that field when it makes the object.
pub fn explains(path: &str, is_assigned: bool, alone: &[Played], mixed: &[Played]) -> bool {
    let is_other_hook = |object: &str| explains_other_hook(object, alone, mixed);
    let other_hooks = |side: &[Played]| {
        let order = side.last().unwrap().seen["hookOrder"].as_str().unwrap();
        Vec::from_iter(order.split_whitespace().filter(|hook| !is_other_hook(hook)).map(String::from))
    };
    match Vec::from_iter(path.split('/').skip(1))[..] {
        ["hookOrder"] => other_hooks(alone) == other_hooks(mixed),
        ["hooks" | "objects", object, ..] if is_other_hook(object) => true,
        // "Our own annotations are read, and not written to the object".
        [_, _, "metadata", "annotations", key] if key.starts_with("kube-operations.dev~1") => true,
        ["objects", object] => explains_other_lifetime(object, alone, mixed),
        ["objects", object, ..] if is_assigned => explains_other_lifetime(object, alone, mixed),
        ["objects", object, ..] => explains_older_definition(object, mixed),
        _ => false,
    }
}

/// Whether a listed difference explains why a hook ran on one side only, or has other content.
fn explains_other_hook(hook: &str, alone: &[Played], mixed: &[Played]) -> bool {
    let Some(last_run) = alone.iter().rposition(|step| step.seen["hooks"][hook].is_object()) else {
        return false;
    };
    let events = alone[last_run].seen["hooks"][hook]["metadata"]["annotations"]["helm.sh/hook"].to_string();

    // "An automatic rollback undoes the failed revision's writes. That includes hooks of built-in kinds other
    // than Jobs and Pods".
    let mut failures = mixed[last_run..].iter().take_while(|it| it.step.failure().is_some());
    let was_undone = events.contains("upgrade")
        && !["Job", "Pod"].contains(&kind(hook))
        && failures.any(|it| it.tool != Tool::Helm && it.step.rolls_back());

    // "A removal runs the delete hooks of the last successful revision".
    let follows_failure = matches!(&mixed[..=last_run], [.., before, removal]
        if removal.step == Step::Remove && removal.tool != Tool::Helm
            && before.step.failure().is_some() && !before.step.rolls_back());

    was_undone || follows_failure
}

/// "`crds/` is never changed", while Helm 4 applies it again when a release is installed anew.
fn explains_older_definition(object: &str, mixed: &[Played]) -> bool {
    let annotations = &mixed.last().unwrap().seen["objects"][object]["metadata"]["annotations"];
    kind(object) == "CustomResourceDefinition"
        && annotations["meta.helm.sh/release-name"].is_null()
        && mixed.windows(2).any(|pair| pair[0].step == Step::Remove && pair[1].tool != Tool::Helm)
}

/// Whether a listed difference explains why an object is on one side only, or was made in different steps.
fn explains_other_lifetime(object: &str, alone: &[Played], mixed: &[Played]) -> bool {
    let [by_helm, by_mix] = [alone, mixed].map(|side| Lifetime::of(object, side));
    let plugin_steps_since = |start: usize| mixed[start..].iter().filter(|it| it.tool != Tool::Helm);

    // The step in which Helm alone last made or deleted the object, and whether the mix has not done so since.
    let turn = &mixed[by_helm.since];
    let was_left_by_plugin = turn.tool != Tool::Helm && by_mix.since <= by_helm.since;
    let has_failed = turn.step.failure().is_some();

    // "What holds data is retained", and "`crds/`: what is absent is created at every revision".
    let holds_data = by_mix.exists
        && ["PersistentVolumeClaim", "CustomResourceDefinition"].contains(&kind(object))
        && plugin_steps_since(by_mix.since).next().is_some();

    // "What a failed revision made is pruned by the next success".
    let was_made_by_failure = by_helm.exists
        && has_failed
        && by_mix.since > by_helm.since
        && plugin_steps_since(by_helm.since).next().is_some();

    // "Prunes come after the post hooks", so a revision that fails has pruned nothing.
    let is_before_next_success = mixed[by_helm.since..].iter().all(|it| it.step.failure().is_some());
    let awaits_prune = !by_helm.exists && by_mix.exists && was_left_by_plugin && is_before_next_success;
    let was_never_pruned = by_helm.exists && by_mix.exists && by_mix.since < by_helm.since && {
        let dropped = &mixed[Lifetime::of(object, &alone[..by_helm.since]).since];
        [turn, dropped].iter().any(|it| it.tool != Tool::Helm && it.step.failure().is_some())
    };

    // "Going back runs no Job again", and "an automatic rollback undoes the failed revision's writes".
    let goes_back = turn.step.rolls_back() || matches!(turn.step, Step::Rollback { .. });
    let is_job_of_way_back = kind(object) == "Job" && by_helm.exists && goes_back && turn.tool != Tool::Helm;

    // "A hook that fails stays, whatever its policy", and so do the hooks that ran before it.
    let maker = &mixed[by_mix.since];
    let is_hook_of_failure = !by_helm.exists
        && by_mix.exists
        && maker.tool != Tool::Helm
        && matches!(maker.step.failure(), Some(Failure::PreHook | Failure::PostHook))
        && maker.seen["objects"][object]["metadata"]["annotations"]["helm.sh/hook"].is_string();

    is_hook_of_failure
        || holds_data
        || was_made_by_failure
        || awaits_prune
        || was_never_pruned
        || is_job_of_way_back
}

fn kind(object: &str) -> &str {
    object.split(':').next().unwrap_or_default()
}

/// Whether an object exists after the last step, and the step that made it, or deleted it.
struct Lifetime {
    exists: bool,
    since: usize,
}

impl Lifetime {
    fn of(object: &str, side: &[Played]) -> Self {
        let uids = Vec::from_iter(side.iter().map(|step| &step.seen["objects"][object]["metadata"]["uid"]));
        let last = uids.last().copied().unwrap_or(&Value::Null);
        let since = uids.iter().rposition(|&uid| uid != last).map_or(0, |before| before + 1);
        Self { exists: !last.is_null(), since }
    }
}
