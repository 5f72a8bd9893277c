//! A stored hook is written as the present caller, so its submitter must not get those rights through it.

use serde_json::json;

use crate::{
    change::{self, Action, Found, display_name},
    engine::Engine,
    k8s::{Attributes, Call, Refusal},
    lifecycle::Record,
    release::{Content, Role, Script, Submitter},
    runtime::Instant,
};

impl Engine {
    /// What `make` gives for the content: with its hooks if their submitter may write them all, and else with none.
    pub(super) async fn with_stored_hooks(
        &self,
        record: &Record,
        mut content: Content,
        make: impl Fn(&Content) -> Result<Script, Refusal>,
    ) -> Result<Script, Refusal> {
        let script = make(&content)?;
        let submitter = content.submitter.clone();
        if submitter.identity == record.requester {
            return Ok(script);
        }
        let (plan, mut denied) = (&script.plan, None);
        for index in script.in_role(Role::Hook).collect::<Vec<_>>() {
            let target = &plan.targets[index];
            match self.try_as(&submitter, &script, index).await {
                Err(refusal) if refusal.is_transient() => return Err(change::redacted(&refusal, target)),
                Err(refusal) if refusal.is_not_found() && script.binds_own_hook(index) => {}
                Err(_) => denied = Some(display_name(target)),
                Ok(()) => {}
            }
        }
        let Some(denied) = denied else { return Ok(script) };
        content.drop_hooks();
        let mut script = make(&content)?;
        let who = submitter.identity.username;
        script.warnings.push(format!(
            "no stored hook is run, since {who:?}, who submitted them, may not write {denied}"
        ));
        Ok(script)
    }

    /// A dry run of the create shows what admission says too, such as of a binding to a higher role.
    async fn try_as(
        &self,
        Submitter { identity, account_uid }: &Submitter,
        script: &Script,
        index: usize,
    ) -> Result<(), Refusal> {
        let denied = || Refusal::of_change(403, "Forbidden", "denied".into());
        if !self.may_act_as(identity) || self.account_uid(identity).await? != *account_uid {
            return Err(denied());
        }
        let (status, action) = (&script.plan.targets[index], &script.plan.actions[index]);
        let Found::Served(target) = self.find(status.clone(), identity, Instant::now()).await? else {
            return Err(denied());
        };
        let verbs: &[_] = match action {
            Action::Apply { .. } if target.object.is_none() => &["patch"],
            Action::Apply { recreate: crate::api::Recreate::Never, .. } => &["patch"],
            Action::Apply { .. } => &["patch", "delete"],
            _ => &["delete"],
        };
        let (group, namespace) =
            (change::kind_of(status).group, target.status.namespace.as_deref().unwrap_or_default());
        for verb in verbs {
            let right = Attributes::resource(verb, group, &target.resource.plural, namespace, &status.name);
            self.access.review(identity, &right).await?.then_some(()).ok_or_else(denied)?;
        }
        let Action::Apply { manifest, .. } = action else { return Ok(()) };
        let mut manifest = manifest.parse();
        json_patch::merge(&mut manifest, &json!({"metadata": {"namespace": target.status.namespace}}));
        match self
            .cluster
            .send(Call::post(target.collection(), &manifest).param("dryRun", "All").acting_as(identity))
            .await
        {
            // The name is checked last.
            Err(refusal) if !refusal.is_race() => Err(refusal),
            _ => Ok(()),
        }
    }
}
