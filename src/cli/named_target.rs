//! One object that the user names as `TYPE/NAME`, and the Operations that have it as a target.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::connection::Connection;
use super::kinds::{self, Kind, Kinds};
use super::{owned, text};
use crate::api::{GROUP, Operation, TargetStatus, Until};
use crate::client::{Call, Client};
use crate::k8s::{GroupKind, ObjectExt, is_built_in, spec_digest};
use crate::verdict::{self, Assessment, Baseline, Case, Goal, Outcome, RelatedObjects, Rules};

/// How long to wait for the Operation of a write that has just been made. The server creates it sooner than
/// this.
const OPERATION_TIMEOUT: Duration = Duration::from_secs(5);

pub struct NamedTarget {
    kind: Kind,
    namespace: Option<String>,
    name: String,
}

impl NamedTarget {
    pub async fn find(text: &str, client: &Client) -> Result<Self> {
        let words = [text.to_owned()];
        let [(kind, name)] = kinds::split_targets(&words)?[..] else {
            bail!("name one object, as TYPE/NAME")
        };
        let kind = Kinds::new(client).called(kind).await?;
        Ok(Self { namespace: kind.namespaced.then(|| client.namespace().into()), kind, name: name.into() })
    }

    /// The object's group and kind.
    pub fn kind(&self) -> (&str, &str) {
        (self.kind.group(), &self.kind.kind)
    }

    pub fn label(&self) -> String {
        format!("{}/{}", self.kind.kind.to_lowercase(), self.name)
    }

    pub fn field_selector(&self) -> String {
        let group_kind = format!("{}.{}", self.kind.kind, self.kind.group());
        let namespace = self.namespace.as_ref().map(|it| format!("{it}/")).unwrap_or_default();
        let target = format!("{}/{namespace}{}", group_kind.trim_end_matches('.'), self.name);
        format!("target={}", target.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\="))
    }

    /// Finds an Operation's last change to this object, and returns its index and status.
    pub fn in_operation<'a>(&self, operation: &'a Operation) -> Option<(usize, &'a TargetStatus)> {
        let is_it = |(_, it): &(usize, &TargetStatus)| {
            (&it.kind, kinds::group_of(&it.api_version), &it.namespace, &it.name)
                == (&self.kind.kind, self.kind.group(), &self.namespace, &self.name)
        };
        let changes = operation.status.targets.iter().enumerate().filter(is_it);
        changes.max_by_key(|(index, it)| (!it.changed_fields.is_empty(), it.generation, *index))
    }

    /// Lists the Operations on this object that the cluster keeps, oldest first.
    async fn operations(&self, client: &Client) -> Result<Vec<Operation>> {
        let call = Call::get(client.collection()?)
            .query("limit", "500")
            .query("fieldSelector", &self.field_selector());
        let mut operations = client.list::<Operation>(&call).await?.items;
        self.sort(&mut operations);
        Ok(operations)
    }

    /// Puts Operations on this object in the order of their writes.
    pub fn sort(&self, operations: &mut [Operation]) {
        // The generation also decides the order, because times are whole seconds and the Operation of an
        // observed write may be created after that of a later write.
        let generation = |it: &Operation| self.in_operation(it).and_then(|(_, target)| target.generation);
        operations.sort_by_cached_key(|it| (it.status.start_time.clone(), generation(it)));
        for run in
            operations.chunk_by_mut(|a, b| self.uid_in(a).is_some() && self.uid_in(a) == self.uid_in(b))
        {
            run.sort_by_cached_key(generation);
        }
    }

    fn uid_in<'a>(&self, operation: &'a Operation) -> Option<&'a str> {
        self.in_operation(operation)?.1.uid.as_deref()
    }

    async fn read(&self, client: &Client) -> Result<Value> {
        let path = self.kind.path(&self.kind.api_version, client.namespace(), &self.name)?;
        Ok(client.send(&Call::get(path)).await?.1)
    }

    /// The command that gets a new verdict on this object. A custom kind is given with its group, since
    /// another group may have a kind of that name.
    fn track_command(&self, client: &Client, connection: &Connection) -> String {
        let (kind, group) = (self.kind.kind.to_lowercase(), self.kind.group());
        let kind = if is_built_in(group) { kind } else { format!("{kind}.{group}") };
        connection.command("track", &text::shell_word(&format!("{kind}/{}", self.name)), client.namespace())
    }

    /// Fails unless the object that the Succeeded `operation` judged is ready now. A verdict is final, so it
    /// says nothing of pods that have crashed since.
    pub async fn check_ready(
        &self,
        operation: &Operation,
        client: &Client,
        connection: &Connection,
    ) -> Result<()> {
        let object = self.read(client).await?;
        let change = self.in_operation(operation).and_then(|(index, _)| operation.spec.changes.get(index));
        // A condition or an expression defines what ready means, so it is reused. A milestone is not, because
        // it may be reached long before the object is ready.
        let until = change.and_then(|it| it.until.as_ref()).filter(|until| until.milestone.is_none());
        let assessment = assess(&object, until, client).await?;
        let state = match assessment.outcome {
            _ if object.is_terminating() || self.uid_in(operation) != Some(object.uid()) => {
                "it has been deleted"
            }
            Outcome::Succeeded(_) => return Ok(()),
            _ => &assessment.message,
        };
        bail!(
            "operation/{} succeeded, but {} is not ready now: {state}; wait for a new verdict with: {}",
            operation.name(),
            self.label(),
            self.track_command(client, connection)
        )
    }

    /// Finds the newest Operation for the spec that the object has now, and waits briefly for one to appear.
    pub async fn current_operation(&self, client: &Client, connection: &Connection) -> Result<Operation> {
        let (mut object, began) = (self.read(client).await?, Instant::now());
        let label = self.label();
        ensure!(
            object.generation().is_some(),
            "{label} has no generation to tell its specs apart; wait on an Operation by name"
        );
        loop {
            let (mut operations, has_waited) =
                (self.operations(client).await?, began.elapsed() >= OPERATION_TIMEOUT);
            if has_waited {
                // The object is read again for a fresher status. A newer generation is ignored, because its
                // Operation has had no time to appear.
                object = Some(self.read(client).await?)
                    .filter(|now| now.generation() == object.generation())
                    .unwrap_or(object);
            }
            operations.retain(|it| self.uid_in(it) == Some(object.uid()));
            let is_present =
                |(_, target): (usize, &TargetStatus)| describes_spec(target, &object, has_waited);
            if let Some(newest) = operations.pop().filter(|it| self.in_operation(it).is_some_and(is_present))
            {
                return Ok(newest);
            }
            ensure!(
                !has_waited,
                "no Operation stands for the present spec of {label}; get a verdict on it with: {}",
                self.track_command(client, connection)
            );
            tokio::time::sleep(Duration::from_millis(50) + began.elapsed() / 5).await;
        }
    }
}

/// Whether an Operation's target describes the object's current spec. A later generation with an equal spec
/// digest counts, since scaling raises the generation too. It counts only after the wait, because a spec that
/// was changed back gets an Operation of its own.
fn describes_spec(target: &TargetStatus, object: &Value, has_waited: bool) -> bool {
    let has_its_spec =
        has_waited && target.spec_digest == Some(spec_digest(object)) && !object.is_terminating();
    target.generation >= object.generation() || has_its_spec
}

/// Reads the cluster's ReadinessRules. Few users may list them, so after an error only the built-in rules are
/// used.
async fn rules_for(object: &Value, client: &Client) -> Rules {
    if is_built_in(GroupKind::of(object).group) {
        return Rules::new([]);
    }
    let list = client.send_once::<Value>(&Call::get(format!("/apis/rules.{GROUP}/v1/readinessrules"))).await;
    let list = list.map(|(_, list)| list).unwrap_or_default();
    let read =
        |rule: &Value| Some((rule.name().to_owned(), serde_json::from_value(rule["spec"].clone()).ok()?));
    Rules::new(list["items"].items().iter().filter_map(read))
}

/// Judges an object as it is now.
pub async fn assess(object: &Value, until: Option<&Until>, client: &Client) -> Result<Assessment> {
    let (goal, rules) = (Goal::compile(until, GroupKind::of(object))?, rules_for(object, client).await);
    let (baseline, related) = (&Baseline::of_live(object), &RelatedObjects::new());
    let case = Case { object, baseline, related, watched_for: Duration::ZERO };
    if is_built_in(GroupKind::of(object).group) {
        return Ok(verdict::assess(&case, &goal, &rules));
    }
    let related = &owned::read(&case, &goal, &rules, client).await?;
    Ok(verdict::assess(&Case { related, ..case }, &goal, &rules))
}
