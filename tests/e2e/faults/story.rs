//! What a client does with one Operation, and what must be true afterwards whatever broke meanwhile.
//!
//! The main target is a Ledger. Each change appends to it, so a write that is made twice shows, and
//! its generation counts the writes. Every step may be repeated.

use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};

use super::caller::Caller;
use crate::harness::*;

const PREFIX: &str = "story-";
const DIGITS: usize = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Plot {
    /// An append, a `generateName` create and a delete.
    Submit,
    /// Three stages: one that waits for status, one with a Secret, and a recreate.
    Stages,
    /// A cancel that races with the second stage.
    Cancel,
    /// An append, a create and a delete, and then their rollback.
    Rollback,
    /// A rejected second stage, with `onFailure: Rollback`.
    RollbackOnFailure,
    /// Two revisions of a release, of which the second prunes, and the way back to the first.
    Release,
}

pub const PLOTS: [Plot; 6] =
    [Plot::Submit, Plot::Stages, Plot::Cancel, Plot::Rollback, Plot::RollbackOnFailure, Plot::Release];

#[derive(Debug)]
pub struct Story {
    pub plot: Plot,
    /// Of its Operation and its Ledger. Its other objects' names begin with it.
    pub name: String,
}

pub fn new_name() -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1000);
    name(NEXT.fetch_add(1, Ordering::Relaxed))
}

pub fn name(number: usize) -> String {
    format!("{PREFIX}{number:0DIGITS$}")
}

pub fn named_in(text: &str) -> Option<&str> {
    text[text.find(PREFIX)?..].get(..PREFIX.len() + DIGITS)
}

pub fn define_ledgers(cluster: &Cluster) {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let definition = json!({"metadata": {"name": "ledgers.faults.example.com"}, "spec": {
        "group": "faults.example.com", "scope": "Namespaced", "names": {"kind": "Ledger", "plural": "ledgers"},
        "versions": [{"name": "v1", "served": true, "storage": true,
            "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}}],
    }});
    let path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    cluster.admin.request("POST", path).json(&definition).send().ok();
    // The previous release refuses such a rule, and has no hold that it could lift.
    let rule = trusted_at_once("faults.example.com");
    cluster.admin.request("POST", "/apis/rules.kube-operations.dev/v1/readinessrules").json(&rule).send();
    eventually("Ledgers are served", || {
        ["", "/ledgers"]
            .iter()
            .all(|it| cluster.admin.get(&format!("/apis/faults.example.com/v1{it}")).code == 200)
    });
}

pub fn ledger(name: &str) -> Value {
    json!({"apiVersion": "faults.example.com/v1", "kind": "Ledger", "metadata": {"name": name}, "spec": {"entries": []}})
}

fn json_patch(name: &str, step: Value) -> Value {
    json!({"patch": reference(&ledger(name)).with(json!({"type": "JSON", "body": [step]}))})
}

/// A change that is done once [`acknowledge`] has been called for it.
pub fn append_and_wait(name: &str, entry: &str) -> Value {
    json_patch(name, json!({"op": "add", "path": "/spec/entries/-", "value": entry}))
}

/// A change that is done once it is written.
pub fn append(name: &str, entry: &str) -> Value {
    append_and_wait(name, entry).with(json!({"until": {"milestone": "Accepted"}}))
}

/// A change that the API server refuses. After another on the same Ledger, no dry run can tell.
pub fn rejected(name: &str) -> Value {
    json_patch(name, json!({"op": "test", "path": "/spec/entries", "value": "never"}))
}

pub fn in_stage(stage: i64, change: Value) -> Value {
    change.with(json!({"stage": stage}))
}

/// Reports a generation as realized, as a controller would.
pub fn acknowledge(caller: &Caller, name: &str, generation: i64) -> Result<()> {
    let status =
        json!({"observedGeneration": generation, "conditions": [{"type": "Ready", "status": "True"}]});
    caller.objects("PATCH", &format!("ledgers/{name}/status"), &json!({"status": status})).success().map(drop)
}

/// Fails unless the Ledger has these entries, after this many writes.
pub fn check_ledger(caller: &Caller, name: &str, entries: &[&str], writes: usize) -> Result<()> {
    let ledger = caller.find(&format!("ledgers/{name}"))?.context("the Ledger is gone")?;
    let (found, generation) = (&ledger["spec"]["entries"], &ledger["metadata"]["generation"]);
    ensure!(
        *found == json!(entries) && *generation == writes + 1,
        "expected {entries:?} after {writes} writes, found {found} at generation {generation}"
    );
    Ok(())
}

/// What may never change once an Operation is done.
pub fn verdict_of(op: &Value) -> Value {
    let status = &op["status"];
    json!([
        op["metadata"]["uid"],
        status["phase"],
        status["error"],
        status["completionTime"],
        status["targets"]
    ])
}

impl Story {
    pub fn new(plot: Plot) -> Self {
        Self { plot, name: new_name() }
    }

    fn config_map(&self, suffix: &str, value: &str) -> Value {
        config_map(&format!("{}-{suffix}", self.name), json!({"value": value})).label("story", &self.name)
    }

    pub fn prepare(&self, caller: &Caller) -> Result<()> {
        if matches!(self.plot, Plot::Submit | Plot::Stages | Plot::Rollback) {
            caller.create(&self.config_map("old", "before"))?;
        }
        caller.create(&ledger(&self.name))
    }

    pub fn submit(&self, caller: &Caller) -> Result<Value> {
        let name = &self.name;
        let (new, old) = (self.config_map("new", "after"), self.config_map("old", "after"));
        let changes = match self.plot {
            Plot::Release => {
                return self.revise(
                    caller,
                    "",
                    json!({"changes": [{"apply": self.config_map("old", "before")}]}),
                );
            }
            Plot::Submit => {
                let generated =
                    new.with(json!({"metadata": {"name": null, "generateName": format!("{name}-new-")}}));
                json!([append(name, "a"), {"apply": generated}, {"delete": reference(&old)}])
            }
            Plot::Stages => json!([
                append_and_wait(name, "a"),
                in_stage(1, append(name, "b")),
                {"stage": 1, "apply": secret(name, json!({"value": "after"}))},
                {"stage": 2, "apply": old, "recreate": "Always"},
            ]),
            Plot::Cancel => {
                json!([
                    append(name, "a"),
                    in_stage(1, append_and_wait(name, "b")),
                    in_stage(2, append(name, "c"))
                ])
            }
            Plot::Rollback => json!([append(name, "a"), {"apply": new}, {"delete": reference(&old)}]),
            Plot::RollbackOnFailure => json!([append(name, "a"), in_stage(1, rejected(name))]),
        };
        let on_failure = if self.plot == Plot::RollbackOnFailure { "Rollback" } else { "Keep" };
        caller.submit(name, json!({"changes": changes, "onFailure": on_failure}))
    }

    fn revise(&self, caller: &Caller, suffix: &str, spec: Value) -> Result<Value> {
        caller.submit(&format!("{}{suffix}", self.name), spec.with(json!({"release": {"name": self.name}})))
    }

    /// Returns the finished Operation, and after it the rollback that it asked for, if any.
    pub fn follow_up(&self, caller: &Caller, handle: &Value) -> Result<Vec<Value>> {
        let act = |verb: &str| caller.operations("POST", &format!("/{}/{verb}", self.name), &Value::Null);
        let mut ended = Vec::new();
        match self.plot {
            Plot::Stages => {
                let ledger = caller.find(&format!("ledgers/{}", self.name))?.unwrap_or_default();
                ensure!(
                    ledger["spec"]["entries"][1].is_null() || !ledger["status"].is_null(),
                    "the second stage was written before the first had succeeded"
                );
                acknowledge(caller, &self.name, 2)?;
            }
            Plot::Cancel => ensure!(act("cancel")?["status"]["done"] == true, "cancel left it Running"),
            _ => {}
        }
        ended.push(caller.verdict(handle)?);
        if self.plot == Plot::Rollback {
            ended.push(caller.verdict(&act("rollback")?)?);
        }
        if self.plot == Plot::Release {
            let second = json!({"changes": [{"apply": self.config_map("new", "after")}]});
            for (suffix, spec) in [("-second", second), ("-back", json!({"release": {"toRevision": 1}}))] {
                ended.push(caller.verdict(&self.revise(caller, suffix, spec)?)?);
            }
        }
        Ok(ended)
    }

    pub fn play(&self, caller: &Caller) -> Result<Vec<Value>> {
        self.follow_up(caller, &self.submit(caller)?)
    }

    /// Compares the verdicts that a client got with those stored now, and with the targets.
    pub fn check(&self, caller: &Caller, ended: &[Value]) -> Result<()> {
        for op in ended {
            let now = caller.operations("GET", &format!("/{}", name_of(op)), &Value::Null)?;
            ensure!(verdict_of(&now) == verdict_of(op), "the verdict changed from {op} to {now}");
            let reason = match self.plot {
                Plot::Cancel => json!("Cancelled"),
                Plot::RollbackOnFailure => json!("WriteRejected"),
                _ => Value::Null,
            };
            ensure!(op["status"]["error"]["reason"] == reason, "the wrong verdict: {}", op["status"]);
        }
        self.check_targets(caller, &ended[0]["status"])
            .with_context(|| format!("with {}", ended[0]["status"]))
    }

    fn check_targets(&self, caller: &Caller, status: &Value) -> Result<()> {
        let (name, target) = (&self.name, |index: usize| &status["targets"][index]);
        let only_config_map = || {
            let list = caller.find(&format!("configmaps?labelSelector=story%3D{name}"))?.unwrap_or_default();
            ensure!(list["items"].as_array().map(Vec::len) == Some(1), "not one ConfigMap: {list}");
            Ok(list["items"][0].clone())
        };
        match self.plot {
            Plot::Submit => {
                ensure!(only_config_map()?["metadata"]["uid"] == target(1)["uid"], "another ConfigMap");
                check_ledger(caller, name, &["a"], 1)
            }
            Plot::Stages => {
                let secret = caller.find(&format!("secrets/{name}"))?.unwrap_or_default();
                ensure!(secret["metadata"]["uid"] == target(2)["uid"], "another Secret");
                let recreated = only_config_map()?;
                ensure!(recreated["metadata"]["uid"] == target(3)["uid"], "another ConfigMap");
                ensure!(recreated["data"]["value"] == "after", "the ConfigMap was not recreated");
                check_ledger(caller, name, &["a", "b"], 2)
            }
            Plot::Cancel => {
                let written = (0..3).filter(|index| !target(*index)["generation"].is_null()).count();
                ensure!(written < 3, "a stage was written too early");
                check_ledger(caller, name, &["a", "b"][..written], written)
            }
            Plot::Rollback => {
                ensure!(only_config_map()?["data"]["value"] == "before", "the ConfigMap is not back");
                check_ledger(caller, name, &[], 2)
            }
            Plot::Release => {
                let (release, back) = (caller.release(name)?["status"].take(), only_config_map()?);
                ensure!(back["data"]["value"] == "before", "the ConfigMap is not back");
                let holds_it = release["objects"][0]["uid"] == back["metadata"]["uid"]
                    && release["objects"][1].is_null();
                ensure!(holds_it && release["lastSucceededRevision"] == 3, "the release is wrong: {release}");
                Ok(())
            }
            Plot::RollbackOnFailure => {
                ensure!(status["rollback"]["phase"] == "Succeeded", "it was not rolled back");
                check_ledger(caller, name, &[], 2)
            }
        }
    }
}
