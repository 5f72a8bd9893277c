//! Plays a [`Sequence`] through the machine of a change, on a virtual clock.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use serde_json::{Value, json};

use super::{
    Input, Subject,
    sequence::{Cluster, Sequence, wall_time},
};
use crate::{
    api::{Evidence, Phase},
    change::Found,
    k8s::{ObjectExt, Packed},
    lifecycle::{Effect, Question, Read, Seen, View, change_machine::ChangeEvent, fixtures},
    verdict::{Key, Related, Rules},
};

/// A sequence is watched for this long after its last step.
const AFTERMATH: Duration = Duration::from_secs(60);

/// Everything about a play that is not in the sequence.
#[derive(Default)]
pub struct Setting {
    pub rules: Arc<Rules>,
    /// Further fields of the change, such as `until`.
    pub change: Option<Value>,
    pub fail_after_blocked_seconds: Option<u32>,
    /// The kinds that the requester may not list.
    pub denied: Vec<Related>,
    /// The kinds whose watches never catch up.
    pub unreadable: Vec<Related>,
}

#[derive(Debug, PartialEq)]
pub struct Played {
    pub phase: Phase,
    pub evidence: Option<Evidence>,
    /// The seconds from the write to the verdict, or to the end of the play.
    pub seconds: f64,
    /// How many steps had yet to happen then.
    pub steps_left: usize,
    /// The target's message, its blockers and the warnings.
    pub text: String,
}

struct Player<'a> {
    subject: Subject,
    cluster: Cluster,
    setting: &'a Setting,
    watched: BTreeSet<(Related, Key)>,
}

impl Sequence {
    pub fn play(&self, setting: &Setting) -> Played {
        assert!(self.steps.is_sorted_by(|a, b| a.at <= b.at), "the steps are not in the order of time");
        let mut player = Player::write(self, setting);
        let start = player.subject.now.steady;
        let time_of = |seconds| start + Duration::from_secs_f64(seconds);
        let end = time_of(self.steps.last().map_or(0.0, |it| it.at)) + AFTERMATH;
        let mut steps = self.steps.iter().peekable();
        player.look();
        while player.is_running() && player.subject.now.steady < end {
            let (subject, step_at) = (&mut player.subject, steps.peek().map(|it| time_of(it.at)));
            let watching = subject.machine.watching().unwrap();
            let deadline =
                subject.machine.timer().unwrap().next_deadline(&subject.record.operation.spec, start);
            let times = [step_at, watching.look_again, deadline.as_ref().map(|(at, _)| *at)];
            let now = times.into_iter().flatten().fold(end, Duration::min);
            (subject.now.steady, subject.now.wall) = (now, wall_time(now - start));
            match deadline {
                _ if step_at == Some(now) => player.cluster.play(steps.next().unwrap()),
                Some((at, reason)) if at <= now => {
                    let (spec, target) = (&subject.record.operation.spec, &subject.record.targets()[0]);
                    let message = subject.machine.timer().unwrap().explain(&reason, spec, &target.message);
                    subject.record.fail_target(0, reason, &message);
                }
                _ => {}
            }
            player.look();
        }
        let Subject { record, machine, now, .. } = &player.subject;
        let target = &record.targets()[0];
        let blockers = machine.timer().into_iter().flat_map(|it| it.blockers());
        let texts = blockers.map(|it| format!("{}: {} {:?}", it.reason, it.message, it.object));
        let texts =
            [target.message.clone()].into_iter().chain(texts).chain(record.operation.status.warnings.clone());
        Played {
            phase: target.phase,
            evidence: target.evidence.clone(),
            seconds: (now.steady - start).as_secs_f64(),
            steps_left: steps.len(),
            text: Vec::from_iter(texts).join(" | "),
        }
    }
}

impl<'a> Player<'a> {
    /// Takes the change through its write.
    fn write(sequence: &Sequence, setting: &'a Setting) -> Self {
        let (cluster, before) = Cluster::after_write(sequence);
        let mut manifest = cluster.target.clone();
        manifest.as_object_mut().unwrap().remove("status");
        manifest["metadata"] = json!({"name": cluster.target.name()});
        let mut change = setting.change.clone().unwrap_or(json!({}));
        change["apply"] = manifest;
        let mut subject = Subject::new(change);
        (subject.now.rules, subject.now.wall) = (setting.rules.clone(), wall_time(Duration::ZERO));
        subject.record.operation.spec.fail_after_blocked_seconds = setting.fail_after_blocked_seconds;
        subject.take(Input::Read);
        let Ok(Found::Served(mut target)) = fixtures::found(&subject.record, 0, before) else {
            unreachable!()
        };
        target.resource.has_status = !sequence.no_status_subresource;
        subject.step(ChangeEvent::Found(Ok(Found::Served(target))));
        for input in [Input::NoteIntent, Input::Save, Input::Send] {
            subject.take(input);
        }
        while subject.last_effects.iter().any(|it| matches!(it, Effect::Call(..) | Effect::Write(..))) {
            subject.take(Input::Answers(cluster.target.clone()));
        }
        assert_ne!(subject.record.targets()[0].phase, Phase::Pending, "the change was not written");
        Self { subject, cluster, setting, watched: BTreeSet::new() }
    }

    fn is_running(&self) -> bool {
        self.subject.record.targets()[0].phase == Phase::Running
    }

    /// Has the machine look at the cluster, and answers until it asks no more.
    fn look(&mut self) {
        if !self.is_running() {
            return;
        }
        let find = self.cluster.watches();
        self.subject.take(Input::Look);
        while let Some(effect) = self.subject.last_effects.pop() {
            match effect {
                Effect::KeepRelated(_, keys) => self.watched = keys,
                Effect::Ask(Question::Look(_, look)) => {
                    self.watched = look.related.unwrap_or_else(|| self.watched.clone());
                    let Setting { denied, unreadable, .. } = self.setting;
                    let answer = |(related, key): &(Related, Key)| {
                        (
                            (*related, key.clone()),
                            (!unreadable.contains(related)).then(|| find(*related, key)),
                        )
                    };
                    let view = View {
                        states: vec![Seen::Present(Packed::alone(self.cluster.target.clone()))],
                        related: self.watched.iter().map(answer).collect(),
                        allowed: look
                            .reviews
                            .iter()
                            .map(|(it, _)| (*it, Some(!denied.contains(it))))
                            .collect(),
                        read: if look.reads { Read::Present } else { Read::NotAsked },
                        trouble: None,
                        others: None,
                    };
                    self.subject.step(ChangeEvent::Seen(&view));
                }
                _ => {}
            }
        }
    }
}
