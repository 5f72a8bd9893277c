//! The state of a change that has been written: each state that the watches show of its target is judged.
//!
//! The machine asks for a look, and is given a [`View`]. If the view lacks a related object or an access
//! review, the target's state waits in a queue and the machine asks again.

use std::{
    collections::{BTreeSet, VecDeque},
    time::Duration,
};

use serde_json::Value;

use super::{
    change::{Change, Notice, Rewrite, Urgency},
    checks::{Checks, Rollout},
    eviction::Evictions,
    judge::{Context, Judged},
    successor::SuccessorSearch,
    suspension::asks_nothing_new,
};
use crate::{
    api::Reason,
    change::{Action, kind_of},
    k8s::{
        Attributes, GroupKind, Json, ObjectExt, Packed, Refusal,
        json::{TOO_DEEP, weight},
    },
    lifecycle::{Aim, Effect, Look, Probed, ProgressTimer, Question, Read, Seen, View},
    verdict::{
        self, Assessment, Blocker, Case, Gathered, Goal, Hold, Key, Outcome, Probation, Related,
        RelatedObjects,
    },
};

/// A failure waits this long for the watches of related objects, which may show its cause.
const CAUSE_PATIENCE: Duration = Duration::from_secs(2);
/// A failed access review is repeated after this time, since a quiet target would bring no other occasion.
const REVIEW_AGAIN_AFTER: Duration = Duration::from_secs(5);
const EVICT_AGAIN_AFTER: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
/// A larger object is not kept after its write, and the change waits for the watch's shared copy instead.
const MOST_KEPT_BYTES: usize = 256 << 10;

pub struct Watching {
    pub(super) timer: ProgressTimer,
    pub evictions: Evictions,
    /// When to look at the target again even if its watches have no news.
    pub look_again: Option<Duration>,
    /// When the target was last read from the API server, bypassing its watch.
    pub read_at: Duration,
    goal: Goal,
    /// Only a custom object has a hold, so it is boxed.
    hold: Option<Box<Hold>>,
    probation: Probation,
    /// The checks are known once the target has been seen, since they depend on its ports.
    checks: Option<Box<Checks>>,
    expect: Option<Json>,
    /// The latest state of the target that was judged, and its resourceVersion.
    object: Option<Packed>,
    version: u64,
    /// The latest generation of the target that still held this change.
    generation: Option<i64>,
    /// The machine has seen every generation of the target from this one on.
    seen_since: i64,
    /// States of the target that have been seen and have yet to be judged.
    queue: VecDeque<Seen>,
    /// The kinds of related object that the target controls, or that its blockers come from.
    sources: Box<[Related]>,
    since: Duration,
    /// This driver made the write, or the first read of a tracked target.
    has_seen_write: bool,
    /// The last assessment only waited for time to pass. A success must then rest on a fresh read, since a watch
    /// that lags looks the same as a target that is stable.
    awaits_time: bool,
    /// The change may only repeat a suspension, and the other Operations on its target have yet to tell.
    may_repeat_suspension: bool,
    /// This is set when a later write has superseded the change, and moves the machine to its next state.
    successor_search: Option<Box<SuccessorSearch>>,
}

/// What a view has to hold before a state can be judged.
enum Lack {
    Related(BTreeSet<(Related, Key)>),
    Reviews,
    Read,
}

impl Watching {
    /// `read` is the target as it was just written or read. After a takeover there is no such read.
    pub(super) fn start(
        change: &mut Change,
        action: Option<&Action>,
        read: Option<Option<Value>>,
    ) -> Option<Box<Self>> {
        let goal = Goal::compile(change.spec().until.as_ref(), kind_of(change.status()));
        let goal =
            goal.map_err(|error| change.fail(Reason::OutcomeUnknown, &format!("until.{error}"))).ok()?;
        let stable_seconds = change.spec().stable_seconds.or(change.record().operation.spec.stable_seconds);
        let mut watching = Box::new(Self {
            timer: change.start_timer(),
            evictions: Evictions::default(),
            look_again: None,
            read_at: Duration::ZERO,
            goal,
            hold: None,
            checks: None,
            probation: Probation::new(Duration::from_secs(stable_seconds.unwrap_or(0).into())),
            expect: if let Some(Action::Track { expect, .. }) = action { expect.clone() } else { None },
            object: None,
            version: change.step().version,
            generation: change.status().generation,
            seen_since: 0,
            queue: VecDeque::new(),
            sources: Box::default(),
            since: change.now.steady,
            has_seen_write: read.is_some(),
            awaits_time: false,
            may_repeat_suspension: false,
            successor_search: None,
        });
        // Most changes that need no wait end here, without ever opening a watch.
        if let Some(object) = read {
            watching.may_repeat_suspension =
                object.as_ref().is_some_and(verdict::is_suspended) && asks_nothing_new(change.status());
            if let Some(assessment) = watching.judge(change, object.as_ref(), false, &RelatedObjects::new())
                && !matches!(assessment.outcome, Outcome::Failed(_))
            {
                watching.timer.note(change.now.steady, &assessment, watching.generation);
                watching.awaits_time = assessment.recheck_after.is_some();
                change.take_assessment(&assessment, "");
            }
            // This copy stands in until the watch has the target. All Operations share the watch's copy.
            let is_kept = |object: &Value| change.is_running() && weight(object) <= MOST_KEPT_BYTES;
            watching.object = object.filter(is_kept).map(Packed::alone);
        }
        if change.is_running() {
            change.report.notices.push(Notice::NeedsLook);
        }
        Some(watching)
    }

    /// The target as it was last seen.
    pub fn latest(&self) -> Option<Value> {
        self.object.as_ref()?.unpack()
    }

    /// Whether the target is ready, and only has to stay so for a while.
    pub fn is_on_probation(&self) -> bool {
        self.awaits_time && self.timer.is_held()
    }

    pub fn awaits_http_check(&self) -> bool {
        self.checks.as_ref().is_some_and(|checks| checks.await_http())
    }

    pub(super) fn take_probe(&mut self, change: &mut Change, position: usize, answer: Probed) {
        self.checks.iter_mut().for_each(|checks| checks.take_answer(change, position, &answer));
        change.report.notices.push(Notice::NeedsLook);
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.expect.as_ref().map_or(0, Json::bytes) + self.object.as_ref().map_or(0, Packed::unshared_bytes)
    }

    pub(super) fn take_successor_search(&mut self) -> Option<Box<SuccessorSearch>> {
        let mut search = self.successor_search.take()?;
        search.timer = std::mem::take(&mut self.timer);
        Some(search)
    }

    /// A later change of the same Operation does not supersede this change, so the footprint takes that write in.
    pub(super) fn take_rewrite(
        &mut self,
        change: &mut Change,
        Rewrite { before, after, footprint: later }: &Rewrite,
    ) {
        let (key, is_same_object) = (&change.now.key, change.status().uid.as_deref() == Some(after.uid()));
        let step = change.step_mut();
        if let Some(Aim::Realized { footprint, .. }) = step.aim.as_deref_mut()
            && is_same_object
            && footprint.superseded_in(before, key).is_none()
        {
            footprint.extend_to(after, later, key);
            step.version = after.version();
            (self.object, self.version) = (Some(Packed::alone(after.clone())), after.version());
        }
    }

    pub(super) fn take_eviction(&mut self, change: &mut Change, answer: Result<(), Refusal>) {
        if self.evictions.take_answer(change, answer) {
            self.look_again = Some(change.now.steady + EVICT_AGAIN_AFTER);
        }
    }

    /// While a later write of our own `is_in_doubt`, what that write did would pass for someone else's doing.
    pub(super) fn look(&mut self, change: &mut Change, reads: bool, is_in_doubt: bool) {
        if reads {
            self.read_at = change.now.steady;
        }
        match is_in_doubt {
            true => self.look_again = Some(change.now.steady + CAUSE_PATIENCE),
            false => self.ask_for_view(change, None, reads),
        }
    }

    fn look_by(&mut self, at: Duration) {
        self.look_again = Some(self.look_again.map_or(at, |earlier| earlier.min(at)));
    }

    fn ask_for_view(&mut self, change: &mut Change, related: Option<BTreeSet<(Related, Key)>>, reads: bool) {
        self.look_again = None;
        // The workloads of a cluster-scoped target may be in any namespace.
        let namespace = change.status().namespace.as_deref().unwrap_or_default();
        let review = |source: &Related| {
            let (api_version, kind, plural, namespaced) = source.resource();
            let group = GroupKind::new(api_version, kind).group;
            let namespace = if namespaced { namespace } else { "" };
            (*source, Attributes::resource("list", group, plural, namespace, ""))
        };
        let look = Look {
            version: self.version,
            related,
            reviews: self.sources.iter().map(review).collect(),
            reads,
            finds_others: self.may_repeat_suspension,
        };
        change.report.effects.push(Effect::Ask(Question::Look(change.index, look)));
    }

    pub(super) fn take_view(&mut self, change: &mut Change, view: &View) {
        match self.judge_view(change, view) {
            Ok(()) => {}
            Err(Lack::Related(keys)) => self.ask_for_view(change, Some(keys), false),
            Err(Lack::Reviews) => self.look(change, false, false),
            Err(Lack::Read) => self.look(change, true, false),
        }
    }

    fn judge_view(&mut self, change: &mut Change, view: &View) -> Result<(), Lack> {
        if let Some(others) = &view.others {
            self.may_repeat_suspension = false;
            change.note_repeated_suspension(others);
        }
        for seen in &view.states {
            if self.queue.back() != Some(seen) {
                self.queue.push_back(seen.clone());
            }
        }
        // When a CRD goes, so do its watches, and perhaps before they have told of the last deletion.
        if view.trouble.is_some() && matches!(change.step().aim.as_deref(), Some(Aim::Gone)) {
            match view.read {
                Read::NotAsked => return Err(Lack::Read),
                Read::Absent => self.queue.push_back(Seen::Absent),
                Read::Failed | Read::Present => self.look_by(change.now.steady + REVIEW_AGAIN_AFTER),
            }
        }
        // With no watch, nothing says that the last state still holds.
        self.object.take_if(|_| view.trouble.is_some());
        if self.queue.is_empty() {
            self.queue.extend(self.object.clone().map(Seen::Present));
        }
        while let Some(seen) =
            self.queue.pop_front().filter(|_| change.is_running() && change.record().is_open())
        {
            self.see(change, &seen, view).inspect_err(|_| self.queue.push_front(seen.clone()))?;
        }
        self.queue = VecDeque::new();
        if let Some(trouble) = view.trouble.as_ref().filter(|_| change.is_running()) {
            self.cannot_watch(change, trouble);
        }
        Ok(())
    }

    fn cannot_watch(&mut self, change: &mut Change, why: &str) {
        self.probation.interrupt();
        self.checks.iter_mut().for_each(|checks| checks.interrupt());
        self.hold.iter_mut().for_each(|hold| hold.interrupt());
        let blocker = Blocker::new("WatchFailing", format!("it cannot be watched: {why}"));
        self.timer.block(change.now, change.index, vec![blocker]);
        change.shared.raise(Urgency::Progress);
    }

    /// Judges one state of the target, and puts the result in the change's status.
    fn see(&mut self, change: &mut Change, seen: &Seen, view: &View) -> Result<(), Lack> {
        let (packed, deleted) = match seen {
            Seen::Present(packed) => (Some(packed), false),
            Seen::Deleted(packed) => (Some(packed), true),
            Seen::Absent => (None, false),
        };
        let object = packed.and_then(Packed::unpack);
        if packed.is_some() && object.is_none() {
            self.cannot_watch(change, &format!("it {TOO_DEEP}"));
            return Ok(());
        }
        if object.as_ref().is_some_and(|object| object.version() < self.version) {
            return Ok(());
        }
        let now = change.now.steady;
        let save_at = change.shared.save_put_off_until(change.record(), change.now);
        let mut related = self.related(change, object.as_ref(), view);
        // Related objects mostly explain a delay, so they are not watched while a quick verdict is still hoped for.
        // A custom object has no verdict without its workloads.
        let is_watched = save_at.is_none() || related.keys.iter().any(|(kind, _)| kind.is_kept_whole());
        // The keys of earlier states in the queue are kept, or the machine could go back and forth between two sets.
        if is_watched && !related.keys.iter().all(|key| view.related.contains_key(key)) {
            return Err(Lack::Related(view.related.keys().cloned().chain(related.keys).collect()));
        }
        self.require_reviews(&related.owned_kinds, view)?;
        let is_reviewed = withhold_unreadable(&mut related, view);
        let assessment = self.judge(change, object.as_ref(), deleted, &related.objects);
        let mut sources = related.owned_kinds;
        sources.extend(assessment.iter().flat_map(|it| &it.blockers).filter_map(|it| it.source));
        self.require_reviews(&sources, view)?;
        self.version = object.as_ref().map_or(self.version, ObjectExt::version);
        (self.object, self.sources) = (packed.filter(|_| !deleted).cloned(), sources.into_iter().collect());
        change.shared.raise(Urgency::Progress);
        let Some(mut assessment) = assessment else { return Ok(()) };
        // A success must still stand when it is reported. Only a target that has run to its end cannot lose one.
        let is_revocable =
            matches!(assessment.outcome, Outcome::Succeeded(_)) && !assessment.vitals.is_final && !deleted;
        if is_revocable && let Some(pause) = self.pause_before_success(view)? {
            self.look_by(now + pause);
            return Ok(());
        }
        self.awaits_time = assessment.recheck_after.is_some();
        let has_failed = matches!(assessment.outcome, Outcome::Failed(_));
        let patience_ends = self.since + CAUSE_PATIENCE;
        if has_failed && !related.is_complete && !deleted && now < patience_ends {
            self.look_again = save_at.or(Some(patience_ends));
            return Ok(());
        }
        self.timer.note(now, &assessment, self.generation);
        let recheck = assessment.recheck_after.map(|after| now.saturating_add(after.max(SHORTEST_PAUSE)));
        let review_at = (!is_reviewed).then_some(now + REVIEW_AGAIN_AFTER);
        self.look_again = recheck.into_iter().chain(save_at).chain(review_at).min();
        // Until the watches of related objects have caught up, a blocker that is missing may only be unseen.
        if related.is_complete || !assessment.blockers.is_empty() && self.timer.blockers().next().is_none() {
            assessment.blockers.retain(|blocker| self.may_show(change, blocker, view));
            self.timer.block(change.now, change.index, std::mem::take(&mut assessment.blockers));
        }
        change.status_mut().progress_deadline_seconds =
            self.timer.deadline_ahead(&change.record().operation.spec);
        change.take_assessment(&assessment, &self.timer.with_cause(&assessment.message));
        if let Some(object) = object.filter(|_| change.is_running()) {
            self.evictions.look_for_stuck_pod(change, &object, &related.objects);
        }
        if related.keys.len() < view.related.len() && self.queue.is_empty() {
            change.report.effects.push(Effect::KeepRelated(change.index, related.keys));
        }
        Ok(())
    }

    /// Asks for another view unless this one says whether the requester may list each of these kinds.
    fn require_reviews(&mut self, kinds: &BTreeSet<Related>, view: &View) -> Result<(), Lack> {
        if kinds.iter().all(|kind| view.allowed.contains_key(kind)) {
            return Ok(());
        }
        self.sources =
            BTreeSet::from_iter(kinds.iter().chain(view.allowed.keys())).into_iter().copied().collect();
        Err(Lack::Reviews)
    }

    /// How long to wait before the next look, if the state that has just succeeded may not be the latest one.
    fn pause_before_success(&self, view: &View) -> Result<Option<Duration>, Lack> {
        match view.read {
            _ if !self.queue.is_empty() => Ok(Some(SHORTEST_PAUSE)),
            Read::NotAsked if self.awaits_time => Err(Lack::Read),
            Read::Failed | Read::Absent if self.awaits_time => Ok(Some(CAUSE_PATIENCE)),
            _ => Ok(None),
        }
    }

    fn related(&self, change: &Change, object: Option<&Value>, view: &View) -> Gathered {
        let (Some(Aim::Realized { baseline, .. }), Some(object)) = (change.step().aim.as_deref(), object)
        else {
            return Gathered { is_complete: true, ..Gathered::default() };
        };
        let watched_for = change.now.steady.saturating_sub(self.since);
        let case = Case { object, baseline, related: &RelatedObjects::new(), watched_for };
        verdict::gather(&case, &self.goal, &change.now.rules, |related, key| {
            let found = view.related.get(&(related, key.clone()))?.as_ref()?;
            Some(found.iter().filter_map(Packed::unpack).collect())
        })
    }

    /// The watches run with the server's rights, so a blocker is shown only if the requester may list its source.
    fn may_show(&mut self, change: &mut Change, blocker: &Blocker, view: &View) -> bool {
        let Some(source) = blocker.source else { return true };
        let (allowed, (.., plural, _)) = (view.allowed.get(&source).copied().flatten(), source.resource());
        match allowed {
            Some(true) => {}
            Some(false) => change
                .warn(&format!("blockers from {plural} are left out, since the requester may not list them")),
            None => self.look_by(change.now.steady + REVIEW_AGAIN_AFTER),
        }
        allowed == Some(true)
    }

    /// Turns a success into Running until it has lasted.
    fn hold_back(&mut self, change: &Change, mut assessment: Assessment) -> Assessment {
        let (now, aim) = (change.now.steady, change.step().aim.as_deref());
        if assessment.reaction.is_some() {
            // After a takeover it is unknown what the operator has done since the write.
            let is_at_rest = self.has_seen_write
                && matches!(aim, Some(Aim::Realized { baseline, .. }) if baseline.has_old_spec(change.now.wall));
            assessment =
                self.hold.get_or_insert_with(|| Box::new(Hold::new(is_at_rest))).review(now, assessment);
        }
        self.probation.review(now, assessment)
    }

    /// Holds the assessment of a target that exists back, by the hold, the probation and the checks.
    fn review(
        &mut self,
        change: &mut Change,
        object: Option<&Value>,
        related: &RelatedObjects,
        assessment: Assessment,
    ) -> Assessment {
        let is_complete = matches!(assessment.outcome, Outcome::Succeeded(_));
        let assessment = self.hold_back(change, assessment);
        let object = object.filter(|_| change.record().may_check(change.index));
        let aim = object.and_then(|_| change.step().aim.clone());
        let (Some(Aim::Realized { baseline, .. }), Some(object)) = (aim.as_deref(), object) else {
            return assessment;
        };
        let case = Case { object, baseline, related, watched_for: Duration::ZERO };
        let checks = self.checks.get_or_insert_with(|| {
            let checks = change.record().checks_of(change.index, object);
            change.record().missed_check(change.index, &checks).into_iter().for_each(|it| change.warn(it));
            Checks::new(checks)
        });
        let rollout = Rollout { is_complete, ready_pods: verdict::ready_pods(&case) };
        let mut assessment = checks.review(change, &rollout, assessment);
        let culprit = checks.culprit().and_then(|pod| verdict::failed_check(&case, pod, &assessment.message));
        assessment.blockers.extend(culprit);
        assessment
    }

    /// Returns `None` if this state of the target has already given the change its outcome.
    fn judge(
        &mut self,
        change: &mut Change,
        object: Option<&Value>,
        deleted: bool,
        related: &RelatedObjects,
    ) -> Option<Assessment> {
        let is_awaited = matches!(change.step().aim.as_deref(), Some(Aim::Awaited { .. }));
        let previous = self.object.as_ref().filter(|_| is_awaited).and_then(Packed::unpack);
        let (expect, now) = (self.expect.as_ref().map(Json::parse), change.now.steady);
        let generation = object.and_then(ObjectExt::generation);
        if let Some((last, next)) = self.generation.zip(generation)
            && next > last.saturating_add(1)
        {
            self.seen_since = next;
        }
        loop {
            let context = Context {
                seen_since: self.seen_since,
                has_written_unready: self.hold.as_ref().is_some_and(|it| it.has_written_unready()),
                deleted,
                previous: previous.as_ref(),
                expect: expect.as_ref(),
                goal: &self.goal,
                related,
                watched_for: now.saturating_sub(self.since),
            };
            match change.judge(object, &context) {
                Judged::Assessed(assessment) => {
                    self.generation = generation;
                    // A deleted target has no later state, so no probation could ever end.
                    return Some(if deleted {
                        assessment
                    } else {
                        self.review(change, object, related, assessment)
                    });
                }
                Judged::Arrived => {
                    (self.since, self.expect, self.timer) =
                        (now, None, ProgressTimer::start(now, [].into_iter()));
                    change.shared.raise(Urgency::Now);
                    // The related objects of the target that has arrived have yet to be looked for.
                    change.report.notices.push(Notice::NeedsLook);
                }
                Judged::Superseded(path) => {
                    let last = self.generation.or(change.status().generation);
                    self.successor_search = Some(SuccessorSearch::new(path, last, generation));
                    return None;
                }
                Judged::Settled => return None,
            }
        }
    }
}

/// The watches run with the server's rights, so workloads that the requester may not list are taken out of the verdict.
/// A kind whose access review has failed counts as not yet known. Returns whether every review had an answer.
fn withhold_unreadable(related: &mut Gathered, view: &View) -> bool {
    let mut is_reviewed = true;
    for kind in &related.owned_kinds {
        match view.allowed.get(kind).copied().flatten() {
            Some(true) => {}
            Some(false) => verdict::withhold(&mut related.objects, *kind),
            None => {
                related.objects.remove(kind);
                (related.is_complete, is_reviewed) = (false, false);
            }
        }
    }
    is_reviewed
}
