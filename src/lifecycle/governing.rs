//! Applies the policies to a new Operation, and says which checks each of its targets gets.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Named, Proposal, Record};
use crate::{
    api::{Approval, ApprovalStatus, Change, Check, Milestone, TargetAction, TargetStatus},
    change::{self, Action, STABLE_FOR, VERIFY, can_be_checked, declared_ports, display_name, target_of},
    k8s::Refusal,
    manifest::annotations::annotation,
    policy::{Demands, Labels, Policies},
};

const MOST_LISTED_HOOKS: usize = 50;

fn is_namespace(target: &TargetStatus) -> bool {
    target.api_version == "v1" && target.kind == "Namespace"
}

impl Proposal {
    fn stored_hooks(&self) -> impl Iterator<Item = TargetStatus> {
        self.hooks.iter().filter(|_| self.record.revision.is_some()).map(|hook| target_of(&hook.parse()))
    }

    /// The namespaces that the Operation writes to. A hook that its release stores counts, since a way back runs that
    /// with no further approval. So does the namespace of Helm's records.
    fn written_namespaces(&self) -> BTreeSet<String> {
        let record = &self.record;
        let mut namespaces = record.namespaces_written_by(&record.operation.spec.changes, record.targets());
        namespaces.extend(self.stored_hooks().map(|hook| record.namespace_of(&hook).into()));
        let has_helm_records = record.revision.as_ref().is_some_and(|it| it.helm.is_some());
        namespaces.extend(has_helm_records.then(|| record.operation.namespace().into()));
        namespaces
    }

    /// The namespaces whose policies apply.
    pub fn namespaces(&self) -> BTreeSet<String> {
        let of_targets = self.record.targets().iter().map(|it| self.record.namespace_of(it).to_owned());
        of_targets.chain(self.written_namespaces()).collect()
    }

    /// Each Namespace that the Operation applies, with the labels of its manifest.
    pub fn applied_namespaces(&self) -> impl Iterator<Item = (String, Labels)> {
        let namespaces = self.record.targets().iter().zip(&*self.actions).filter(|(it, _)| is_namespace(it));
        namespaces.filter_map(|(target, action)| {
            let Action::Apply { manifest, .. } = action else { return None };
            Some((
                target.name.clone(),
                serde_json::from_value(manifest.parse()["metadata"]["labels"].take()).ok()?,
            ))
        })
    }

    /// Whether the Operation only returns to what has been live. Whatever an Operation has written was approved, or is
    /// older than the policy.
    fn is_plain_way_back(&self) -> bool {
        let (record, spec) = (&self.record, &self.record.operation.spec);
        let forces = spec.force_conflicts
            || record.rollback_of.as_ref().is_some_and(|it| it.force)
            || record.release().is_some_and(|it| it.adopt);
        record.way_back().is_some()
            && !forces
            && !record.may_delete_data()
            && !self.draws_on_helm
            && !self.removes_live_workload
    }

    /// Gives `record`, which is a copy of the proposal's, the policies' defaults and its need for an approval. Without
    /// `may_impersonate`, no pod can be asked.
    pub fn govern(
        &self,
        record: &mut Record,
        policies: &Policies,
        mut demands: Demands,
        may_impersonate: bool,
    ) -> Result<(), Refusal> {
        let mut guarded = std::mem::take(&mut demands.guarded);
        if !guarded.is_empty() {
            guarded = if self.is_plain_way_back() {
                BTreeSet::new()
            } else {
                &guarded & &self.written_namespaces()
            };
        }
        record.operation.status.policies = std::mem::take(&mut demands.policies);
        if record.way_back().is_none() {
            record.refuse_unusable_checks(policies, &demands)?;
            let named = Named { on_failure: self.named.on_failure || !record.may_write(), ..self.named };
            record.take_defaults(demands, named, may_impersonate);
        } else if !record.operation.spec.verify.is_empty() {
            record.warn("a way back is not checked");
        }
        if !guarded.is_empty() {
            record.operation.spec.approval = Some(Approval::default());
        }
        let Some(approval) = &record.operation.spec.approval else { return Ok(()) };
        let changes = &record.operation.spec.changes;
        if let Some(stage) = approval.before_stage.filter(|stage| changes.iter().all(|it| it.stage < *stage))
        {
            let why =
                format!("no change is in stage {stage} or later, so nothing would wait for the approval");
            return Err(Refusal::invalid("spec.approval.beforeStage", why));
        }
        let name = |hook: TargetStatus| format!("{} in {}", display_name(&hook), record.namespace_of(&hook));
        let stored_hooks = self.stored_hooks().take(MOST_LISTED_HOOKS).map(name).collect();
        record.operation.status.approval =
            Some(Box::new(ApprovalStatus { stored_hooks, ..Default::default() }));
        record.gate.get_or_insert_default().guarded = guarded;
        Ok(())
    }
}

impl Record {
    /// The namespace whose policies govern a target. A Namespace is governed by its own, and any other cluster-scoped
    /// target by those of the Operation's namespace.
    fn namespace_of<'a>(&'a self, target: &'a TargetStatus) -> &'a str {
        if is_namespace(target) {
            &target.name
        } else {
            target.namespace.as_deref().unwrap_or(self.operation.namespace())
        }
    }

    pub fn namespaces_written_by(&self, changes: &[Change], targets: &[TargetStatus]) -> BTreeSet<String> {
        let written = changes.iter().zip(targets).filter(|(change, _)| change.track.is_none());
        written.map(|(_, target)| self.namespace_of(target).to_owned()).collect()
    }

    fn may_write(&self) -> bool {
        self.revision.is_some() || self.operation.spec.changes.iter().any(|change| change.track.is_none())
    }

    /// The checks that the request names, for the whole Operation or for one of its changes.
    pub fn requested_checks(&self) -> impl Iterator<Item = &Check> {
        let spec = &self.operation.spec;
        spec.verify.iter().chain(spec.changes.iter().flat_map(|change| &change.verify))
    }

    /// Whether the whole Operation has an HTTP check, which covers the workloads that declare its port.
    pub(super) fn has_http_check(&self) -> bool {
        self.way_back().is_none() && self.operation.spec.verify.iter().any(|check| check.http.is_some())
    }

    /// Refuses the Operation if it would write a workload and then be unable to check it.
    fn refuse_unusable_checks(&self, policies: &Policies, demands: &Demands) -> Result<(), Refusal> {
        if let Some(why) = self.requested_checks().find_map(|check| policies.fault_of_check(check)) {
            return Err(Refusal::invalid("spec.verify", why));
        }
        let spec = &self.operation.spec;
        let changes = spec.changes.iter().zip(self.targets());
        let mut workloads = changes.filter(|(change, target)| can_be_checked(change, target)).peekable();
        if workloads.peek().is_none() && !spec.verify.is_empty() {
            let why = "no target is a Deployment, StatefulSet, DaemonSet, ReplicaSet or Pod, so nothing would be checked";
            return Err(Refusal::invalid("spec.verify", why));
        }
        match workloads.find_map(|(_, target)| demands.faults.get(self.namespace_of(target))) {
            Some(why) => {
                Err(Refusal::of_change(409, "Conflict", format!("{why}; an administrator has to fix that")))
            }
            None => Ok(()),
        }
    }

    fn take_defaults(&mut self, Demands { defaults, mut checks, .. }: Demands, named: Named, has_http: bool) {
        let spec = &mut self.operation.spec;
        spec.progress_deadline_seconds =
            spec.progress_deadline_seconds.or(defaults.progress_deadline_seconds);
        spec.fail_after_blocked_seconds =
            spec.fail_after_blocked_seconds.or(defaults.fail_after_blocked_seconds);
        spec.stable_seconds = spec.stable_seconds.or(defaults.stable_seconds);
        if !named.timeout {
            spec.timeout_seconds = spec.timeout_seconds.into_iter().chain(defaults.timeout_seconds).min();
        }
        if !named.on_failure && defaults.on_failure != Default::default() {
            spec.on_failure = defaults.on_failure;
        }
        checks.values_mut().for_each(|checks| checks.retain(|it| has_http || it.http.is_none()));
        self.default_checks = checks;
    }

    /// Gives an observed write what its object's annotations and the policies ask for. It has no requester as whom
    /// to ask pods or to roll back.
    pub fn govern_observed(&mut self, object: &Value, mut demands: Demands) {
        let given = |key| Some(annotation(object, key)).filter(|text| !text.is_empty());
        match given(STABLE_FOR).map(change::parse_stable_for).transpose() {
            Ok(seconds) => self.operation.spec.stable_seconds = seconds,
            Err(why) => self.warn(&format!("the annotation {STABLE_FOR} is ignored, since it {why}")),
        }
        let checks = given(VERIFY).map_or(Ok(Vec::new()), Check::parse_list).unwrap_or_else(|why| {
            self.warn(&format!("the annotation {VERIFY} is ignored: {why}"));
            Vec::new()
        });
        let (http, metrics): (Vec<_>, Vec<_>) = checks.into_iter().take(10).partition(|it| it.http.is_some());
        if !http.is_empty() {
            self.warn("an observed write gets no HTTP check, since it has no requester as whom to ask");
        }
        self.operation.spec.verify = metrics;
        self.operation.status.policies = std::mem::take(&mut demands.policies);
        self.take_defaults(demands, Named { on_failure: true, timeout: false }, false);
    }

    /// Whether a change's target may have checks. This is quick, and true more often than [`Self::checks_of`] has any.
    pub(super) fn may_check(&self, index: usize) -> bool {
        let (spec, change) = (&self.operation.spec, &self.operation.spec.changes[index]);
        !(spec.verify.is_empty() && change.verify.is_empty() && self.default_checks.is_empty())
            && self.way_back().is_none()
            && can_be_checked(change, &self.targets()[index])
    }

    /// A warning if a workload is new or has new ports, and so escapes a check that someone seems to want for it.
    pub(super) fn missed_check(&self, index: usize, checks: &[Check]) -> Option<&'static str> {
        let target = &self.targets()[index];
        let defaults = self.default_checks.get(self.namespace_of(target)).into_iter().flatten();
        let has_new_ports = target.action == Some(TargetAction::Created)
            || target.changed_fields.iter().any(|field| field.contains("].ports"));
        let is_http = |check: &Check| check.http.is_some();
        let is_missed =
            self.operation.spec.verify.iter().chain(defaults).any(is_http) && !checks.iter().any(is_http);
        (is_missed && has_new_ports)
            .then_some("it gets no HTTP check, since it does not declare the check's containerPort")
    }

    /// The checks of a change whose target is now `object`.
    pub(super) fn checks_of(&self, index: usize, object: &Value) -> Vec<Check> {
        use Milestone::{Accepted, Observed, Scheduled, Started};
        let (spec, change, ports) =
            (&self.operation.spec, &self.operation.spec.changes[index], declared_ports(object));
        let fits = |check: &&Check| check.http.as_ref().is_none_or(|http| ports.contains(&http.port));
        let mut checks = change.verify.clone();
        checks.extend(spec.verify.iter().filter(fits).cloned());
        let milestone = change.until.as_ref().and_then(|until| until.milestone);
        let waits_until_ready = !matches!(milestone, Some(Accepted | Observed | Scheduled | Started));
        let defaults = self.default_checks.get(self.namespace_of(&self.targets()[index]));
        // A request that names an HTTP check has still left the metrics out, and the other way round.
        let is_left_out =
            |default: &&Check| checks.iter().all(|it| it.http.is_some() != default.http.is_some());
        let defaults =
            defaults.filter(|_| waits_until_ready).into_iter().flatten().filter(fits).filter(is_left_out);
        checks.extend(Vec::from_iter(defaults.cloned()));
        let mut names = BTreeSet::new();
        checks.retain(|check| names.insert(check.to_string()));
        checks
    }
}
