//! Recognizes a change that only repeats a suspension.
//!
//! A suspended object looks the same whether its last write only suspended it, or also made a change that the suspension
//! holds back. Only the earlier Operations on it tell which.

use super::change::Change;
use crate::{
    api::{Phase, TargetStatus},
    lifecycle::{Aim, Record},
    verdict::SUSPENDED,
};

/// Whether the change has left all but the labels as they were. Charts put their version in labels.
pub(super) fn asks_nothing_new(target: &TargetStatus) -> bool {
    target.changed_fields.iter().all(|field| field.starts_with("metadata.labels"))
}

/// Whether the target's generation has succeeded as a mere suspension, and nothing else has been asked of it since.
fn repeats_suspension<'a>(ours: &TargetStatus, others: impl Iterator<Item = &'a TargetStatus>) -> bool {
    let is_suspension = |it: &TargetStatus| it.phase == Phase::Succeeded && it.message.ends_with(SUSPENDED);
    let alike = Vec::from_iter(others.filter(|it| (&it.uid, it.generation) == (&ours.uid, ours.generation)));
    alike.iter().any(|it| is_suspension(it))
        && alike.iter().all(|it| is_suspension(it) || asks_nothing_new(it))
}

impl Change<'_> {
    /// Has the change judged as a suspension, if these other Operations on its target show that it repeats one.
    pub(super) fn note_repeated_suspension(&mut self, others: &[Record]) {
        if repeats_suspension(self.status(), others.iter().flat_map(|it| it.targets()))
            && let Some(Aim::Realized { baseline, .. }) = self.step_mut().aim.as_deref_mut()
        {
            baseline.only_suspends = true;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(generation: i64, phase: Phase, message: &str, fields: &[&str]) -> TargetStatus {
        let changed_fields = fields.iter().map(|it| it.to_string()).collect();
        TargetStatus {
            generation: Some(generation),
            phase,
            message: message.into(),
            changed_fields,
            ..TargetStatus::default()
        }
    }

    #[test]
    fn a_change_that_a_suspension_holds_back_is_no_repeat_of_it() {
        let repeats = |generation, others: &[&TargetStatus]| {
            repeats_suspension(&target(generation, Phase::Running, "", &[]), others.iter().copied())
        };
        let suspension = &target(2, Phase::Succeeded, SUSPENDED, &["spec.suspend"]);
        assert!(repeats(2, &[suspension]));
        assert!(!repeats(2, &[]));
        assert!(!repeats(3, &[suspension, &target(3, Phase::Failed, "", &["spec.image"])]));
        assert!(!repeats(3, &[suspension, &target(3, Phase::Succeeded, "accepted", &["spec.image"])]));
        assert!(!repeats(2, &[suspension, &target(2, Phase::Failed, "", &["metadata.annotations.restart"])]));
    }
}
