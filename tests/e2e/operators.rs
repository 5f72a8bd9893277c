//! Verdicts on objects whose status a real operator writes.
//!
//! Each operator is a local process in a private sandbox, and ends with it.
//!
//! - Traefik 3.7.1, as the controller of Gateways and HTTPRoutes: Conditions that name their generation. The same
//!   sources as the sandbox's programs.
//! - `tests/e2e/operators/sites.py`, written with kopf: A phase and the handlers' results, with no generation.
//!   `python3` and pip, which install the pinned `tests/e2e/requirements.txt` into the cache on first use.
//!
//! Neither calls a failure final, so a bad update sets `failAfterBlockedSeconds` and must fail with the operator's
//! own words.
//!
//! `tests/e2e/operators/habits.rs` is a third operator, whose bad habits can be switched. It runs a few
//! combinations side by side, and a unit test plays all of them on a virtual clock.

mod habits;
mod kopf;
mod traefik;

use std::process::Command;

use sandbox::Process;

use crate::harness::*;

/// A running operator. It prints its log and its objects if the test fails.
struct Operator {
    process: Process,
    actor: Actor,
    kinds: &'static [&'static str],
}

impl Operator {
    fn start(actor: &Actor, command: Command, kinds: &'static [&'static str]) -> Self {
        let process = actor.cluster.sandbox().run("operator", command).expect("the operator starts");
        Self { process, actor: actor.clone(), kinds }
    }

    /// Submits a change that the operator accepts, and waits for success.
    #[track_caller]
    fn realizes(&self, change: Value) -> Value {
        let op = self.actor.succeeds(&self.actor.submit_change(change));
        op["status"]["targets"][0].clone()
    }

    /// Applies a manifest that the operator refuses without calling that final. The error must
    /// give one of the operator's reasons. Returns the Operation's status.
    #[track_caller]
    fn refuses(&self, manifest: Value, reasons: &[&str]) -> Value {
        let op = self.actor.submit(json!({"changes": [{"apply": manifest}], "failAfterBlockedSeconds": 3}));
        let status = &self.actor.verdict(&op)["status"];
        assert_eq!(status["phase"], "Failed", "{status:#}");
        let message = status["error"]["message"].as_str().unwrap_or_default();
        assert!(
            reasons.iter().any(|it| message.contains(it)),
            "none of {reasons:?} is in the error of {status:#}"
        );
        status.clone()
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("---- operator log ----\n{}", self.process.last_lines());
            for kind in self.kinds {
                eprintln!("{}", self.actor.request("GET", &self.actor.collection(kind)).send().text);
            }
        }
    }
}

/// Defines a kind that takes any fields and has a status subresource. The first version is stored.
fn define(actor: &Actor, group: &str, kind: &str, scope: &str, versions: &[&str]) {
    let singular = kind.to_lowercase();
    let plural = match singular.strip_suffix("cy") {
        Some(stem) => format!("{stem}cies"),
        None if singular.ends_with('s') => format!("{singular}es"),
        None => format!("{singular}s"),
    };
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name: &&str| {
        let storage = *name == versions[0];
        json!({"name": name, "served": true, "storage": storage, "schema": schema, "subresources": {"status": {}}})
    };
    let versions: Vec<_> = versions.iter().map(version).collect();
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions},
    });
    let definition = definition.annotation("api-approved.kubernetes.io", "unapproved, for a test");
    actor.succeeds(&actor.submit_change(json!({"apply": definition})));
}
