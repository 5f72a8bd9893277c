//! What one Operation has left each of its targets like, as far as the page's attention goes. Pure.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde_json::Value;

use crate::api::{Evidence, Operation, Phase, Reason, TargetAction, TargetStatus};
use crate::cli::report::{self, changes};
use crate::k8s::ObjectExt;

/// One Operation gives at most this many targets a place on its card.
const MAX_CASUALTIES: usize = 20;

/// What one change means for the attention that its target gets.
#[derive(Clone, Debug)]
pub struct Effect {
    /// A hash of the target's identity, since the page holds millions of effects.
    pub target: u64,
    /// The change has altered the target.
    pub is_alteration: bool,
    /// The change has altered more than the target's size or metadata, so it answers for how the target is from then on.
    pub is_substantial: bool,
    pub outcome: Outcome,
}

#[derive(Clone, Debug)]
pub enum Outcome {
    Open,
    /// The target is ready, but nothing about it is new and no check has been made.
    Ready,
    Well,
    Failed(Box<Casualty>),
}

/// A target that its Operation has left unfinished.
#[derive(Clone, Debug)]
pub struct Casualty {
    pub label: String,
    pub link: String,
    uid: String,
    generation: Option<i64>,
    /// If the target failed although it was ready, as by a check: the images that the change brought in.
    bad_images: Option<Vec<String>>,
    /// A Job or a pod never gets well, so a later revision of its release ends the attention.
    pub runs_once: bool,
}

pub fn effects(operation: &Operation) -> Box<[Effect]> {
    let (status, mut room) = (&operation.status, MAX_CASUALTIES);
    let effect = |(index, target): (usize, &TargetStatus)| {
        let action = changes::action(operation, index);
        let is_alteration = action.as_ref().is_some_and(|it| *it != TargetAction::Unchanged);
        let is_substance = |field: &String| {
            !["metadata.", "spec.template.metadata.annotations"].iter().any(|it| field.starts_with(it))
                && field != "spec.replicas"
        };
        let is_substantial = is_alteration
            && (action != Some(TargetAction::Changed) || target.changed_fields.iter().any(is_substance));
        let outcome = match target.phase {
            Phase::Pending => return None,
            Phase::Succeeded
                if !is_substantial
                    && target.checks.is_empty()
                    && target.evidence != Some(Evidence::Write) =>
            {
                Outcome::Ready
            }
            Phase::Succeeded if target.evidence != Some(Evidence::Write) || is_substantial => Outcome::Well,
            Phase::Running | Phase::Failed if status.done && !operation.was_replaced() => {
                room = room.checked_sub(usize::from(target.phase != Phase::Failed))?;
                Outcome::Failed(Box::new(Casualty::of(operation, index)?))
            }
            _ => Outcome::Open,
        };
        let identity = (&target.kind, &target.namespace, &target.name);
        let target = BuildHasherDefault::<DefaultHasher>::default().hash_one(identity);
        Some(Effect { target, is_alteration, is_substantial, outcome })
    };
    status.targets.iter().enumerate().filter_map(effect).collect()
}

impl Casualty {
    /// Returns `None` for a target whose write was refused, since that has left it as it was.
    fn of(operation: &Operation, index: usize) -> Option<Self> {
        let (target, error) = (&operation.status.targets[index], operation.status.error.as_ref());
        let reason = error.filter(|it| it.target_index == Some(index)).map(|it| &it.reason);
        let images = || target.images.iter().filter_map(|image| image.to.clone()).collect();
        Some(Self {
            label: report::label(operation, target),
            link: target.link.clone()?,
            uid: target.uid.clone().filter(|_| reason != Some(&Reason::WriteRejected))?,
            generation: target.generation,
            bad_images: matches!(reason, Some(Reason::VerificationFailed | Reason::Unstable)).then(images),
            runs_once: matches!(&*target.kind, "Job" | "Pod"),
        })
    }

    /// Whether the target failed although it was ready, so that being ready proves nothing.
    pub fn was_ready(&self) -> bool {
        self.bad_images.is_some()
    }

    /// Whether the target is well or gone. `object` is whatever has its name now.
    pub fn is_over(&self, object: &Value, is_ready: bool) -> bool {
        let is_as_failed = |images: &Vec<String>| {
            let spec = object["spec"].to_string();
            let runs_them = !images.is_empty() && images.iter().all(|it| spec.contains(&format!("\"{it}\"")));
            runs_them || object.generation() == self.generation
        };
        object.uid() != self.uid
            || is_ready && !object.is_terminating() && !self.bad_images.as_ref().is_some_and(is_as_failed)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_target_that_failed_a_check_is_unwell_while_it_runs_that_image() {
        let casualty = Casualty {
            label: String::new(),
            link: String::new(),
            uid: "a".into(),
            generation: Some(2),
            bad_images: Some(vec!["app:2".into()]),
            runs_once: false,
        };
        let is_over = |uid, generation, image, is_ready| {
            casualty.is_over(
                &json!({"metadata": {"uid": uid, "generation": generation}, "spec": {"image": image}}),
                is_ready,
            )
        };
        assert!(
            !is_over("a", 2, "app:2", true)
                && !is_over("a", 3, "app:2", true)
                && !is_over("a", 3, "app:21", false)
        );
        assert!(is_over("a", 3, "app:21", true) && is_over("another", 1, "app:2", false));
    }
}
