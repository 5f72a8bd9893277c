//! The manifests of one release, and the commits that a team makes to them.

use super::dice::Dice;
use super::platform::STORAGE_CLASSES;
use super::snapshot::*;
use crate::harness::*;

const STAGE: &str = "kube-operations.dev/stage";
const MOST_OBJECTS: usize = 8;

/// The first manifest is a ConfigMap that stays, so that a release always has an object in its own namespace.
#[derive(Clone, Default)]
pub struct Repository(pub Vec<Value>);

/// A commit says what it did, or gives `None` if the manifests have nothing that it could change.
type Commit = fn(&mut Repository, &mut Dice) -> Option<String>;

const COMMITS: [(usize, Commit); 14] = [
    (5, Repository::new_image),
    (2, Repository::set_variable),
    (3, Repository::new_value),
    (3, Repository::set_replicas),
    (5, Repository::add),
    (5, Repository::remove),
    (3, Repository::rename),
    (3, Repository::require),
    (2, Repository::stop_requiring),
    (3, Repository::restage),
    (4, Repository::change_immutable_field),
    (2, Repository::grow_claim),
    (1, Repository::annotate),
    (1, Repository::autoscale),
];

impl Repository {
    pub fn new(release: &str, namespace: &str, dice: &mut Dice) -> Self {
        let first = |kind, name| manifest(&Key::new(namespace, kind, &format!("{release}-{name}")));
        let mut repository = Self(vec![first("ConfigMap", "settings")]);
        repository.0.push(varied(first("Deployment", "web"), dice));
        for _ in 0..3 {
            repository.add(dice);
        }
        repository.require(dice);
        repository
    }

    pub fn commit(&mut self, dice: &mut Dice) -> String {
        std::iter::repeat_with(|| dice.weighted(&COMMITS)(self, dice)).flatten().next().unwrap()
    }

    pub fn find(&self, key: &Key) -> Option<&Value> {
        self.0.iter().find(|manifest| Key::of(manifest) == *key)
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.0.iter().map(Key::of)
    }

    /// Changes one manifest of one of these kinds.
    pub fn edit(
        &mut self,
        dice: &mut Dice,
        kinds: &[&str],
        change: impl FnOnce(Value, &mut Dice) -> Value,
    ) -> Option<String> {
        let manifest = dice.pick(self.0.iter_mut().filter(|it| kinds.contains(&text(&it["kind"]))))?;
        let old = manifest.clone();
        *manifest = change(old.clone(), dice);
        let changes = json_patch::diff(&old, manifest);
        Some(format!("{}: {changes}", Key::of(&old)))
    }

    fn edit_workload(&mut self, dice: &mut Dice, change: fn(Value, &mut Dice) -> Value) -> Option<String> {
        self.edit(dice, &["Deployment", "StatefulSet"], change)
    }

    fn new_image(&mut self, dice: &mut Dice) -> Option<String> {
        self.edit_workload(dice, |it, dice| it.image(&dice.unique("example.com/app:build")))
    }

    pub fn has_web_server(&self) -> bool {
        self.keys().any(|key| key.kind == "Deployment")
    }

    /// Makes a revision that cannot succeed. It has an image that does not exist or, if it `is_checked`, pods that are
    /// ready and answer 500.
    pub fn spoil(&mut self, is_checked: bool, dice: &mut Dice) -> Option<String> {
        if is_checked {
            let env = json!([{"name": "HTTP_STATUS", "value": "500"}]);
            return self.edit(dice, &["Deployment"], |it, _| it.container(json!({"env": env})));
        }
        let kinds = ["Deployment", "StatefulSet", "Job"];
        self.edit(dice, &kinds, |it, dice| it.image(&dice.unique("localhost/missing:build")))
    }

    fn set_variable(&mut self, dice: &mut Dice) -> Option<String> {
        self.edit_workload(dice, |it, dice| {
            let variables = dice.percent(60).then(|| json!([{"name": "MODE", "value": dice.unique("mode")}]));
            it.container(json!({"env": variables}))
        })
    }

    fn new_value(&mut self, dice: &mut Dice) -> Option<String> {
        self.edit(dice, &["ConfigMap", "Secret", DATASTORE], |it, dice| {
            let value = dice.unique("value");
            let extra = dice.percent(40).then_some(&value);
            match text(&it["kind"]) {
                "ConfigMap" => it.with(json!({"data": {"level": value, "extra": extra}})),
                "Secret" => it.with(json!({"stringData": {"password": value, "extra": extra}})),
                _ => it.spec(json!({"plan": value})),
            }
        })
    }

    fn set_replicas(&mut self, dice: &mut Dice) -> Option<String> {
        self.edit_workload(dice, |it, dice| it.spec(json!({"replicas": dice.pick([None, Some(1), Some(2)])})))
    }

    /// A manifest for an object that the week has not seen.
    pub fn invent(&self, dice: &mut Dice) -> Value {
        let (kind, name) = dice.weighted(&[
            (3, ("Deployment", "worker")),
            (2, ("StatefulSet", "db")),
            (1, ("Job", "migrate")),
            (1, ("Service", "front")),
            (2, ("ConfigMap", "config")),
            (3, ("Secret", "login")),
            (2, ("ServiceAccount", "account")),
            (3, (CLAIM, "disk")),
            (3, (DATASTORE, "store")),
        ]);
        varied(manifest(&Key::new(&Key::of(&self.0[0]).namespace, kind, &dice.unique(name))), dice)
    }

    fn add(&mut self, dice: &mut Dice) -> Option<String> {
        (self.0.len() < MOST_OBJECTS).then(|| self.push(self.invent(dice)))
    }

    pub fn push(&mut self, manifest: Value) -> String {
        let said = format!("add {manifest}");
        self.0.retain(|it| Key::of(it) != Key::of(&manifest));
        self.0.push(manifest);
        said
    }

    /// Takes out any manifest but the first.
    pub fn take(&mut self, dice: &mut Dice) -> Option<Value> {
        Some(self.0.remove(dice.pick(1..self.0.len())?))
    }

    fn remove(&mut self, dice: &mut Dice) -> Option<String> {
        Some(format!("remove {}", Key::of(&self.take(dice)?)))
    }

    /// Every mention of the name changes with it: labels, selectors and references.
    fn rename(&mut self, dice: &mut Dice) -> Option<String> {
        let old = dice.pick(self.keys().skip(1))?.name;
        let new = dice.unique(old.split('-').next()?);
        let renamed = json!(self.0).to_string().replace(&format!("{old:?}"), &format!("{new:?}"));
        self.0 = serde_json::from_str(&renamed).unwrap();
        Some(format!("rename {old} to {new}"))
    }

    fn require(&mut self, dice: &mut Dice) -> Option<String> {
        let needed = dice.pick(self.keys().filter(|it| ["Secret", "ServiceAccount"].contains(&&*it.kind)))?;
        self.edit(dice, &["Deployment"], |it, _| with_requirement(it, &needed.kind, Some(&needed.name)))
    }

    fn stop_requiring(&mut self, dice: &mut Dice) -> Option<String> {
        let needed = dice.pick(self.0.iter().flat_map(requirements))?;
        for workload in self.0.iter_mut().filter(|it| requirements(it).contains(&needed)) {
            *workload = with_requirement(workload.take(), &needed.kind, None);
        }
        Some(format!("stop using {needed}"))
    }

    fn restage(&mut self, dice: &mut Dice) -> Option<String> {
        let kinds = ["Deployment", "StatefulSet", "Secret", "ConfigMap"];
        self.edit(dice, &kinds, |it, dice| it.annotation(STAGE, dice.pick(["0", "1", "2"]).unwrap()))
    }

    fn change_immutable_field(&mut self, dice: &mut Dice) -> Option<String> {
        self.edit(dice, &[CLAIM, DATASTORE, "Job", "Deployment", "StatefulSet"], |it, dice| {
            let value = dice.unique("generation");
            match text(&it["kind"]) {
                CLAIM => {
                    let other =
                        STORAGE_CLASSES.iter().find(|class| it["spec"]["storageClassName"] != **class);
                    it.spec(json!({"storageClassName": other}))
                }
                DATASTORE => it.spec(json!({"engine": value})),
                "Job" => it.image(&format!("example.com/app:{value}")),
                "StatefulSet" => it.spec(json!({"serviceName": value})),
                _ => it.spec(json!({
                    "selector": {"matchLabels": {"track": value}},
                    "template": {"metadata": {"labels": {"track": value}}},
                })),
            }
        })
    }

    fn grow_claim(&mut self, dice: &mut Dice) -> Option<String> {
        self.edit(dice, &[CLAIM], |it, _| {
            let size = gibibytes(&it["spec"]["resources"]["requests"]["storage"]) + 1;
            it.spec(json!({"resources": {"requests": {"storage": format!("{size}Gi")}}}))
        })
    }

    /// A template whose value is not set leaves an empty annotation.
    fn annotate(&mut self, dice: &mut Dice) -> Option<String> {
        self.edit(dice, &["ConfigMap", "Deployment", "Service"], |it, dice| match dice.percent(60) {
            true => it.annotation("example.com/ticket", &dice.unique("ticket")),
            false => it.annotation(dice.pick(["example.com/ticket", "helm.sh/hook"]).unwrap(), ""),
        })
    }

    fn autoscale(&mut self, dice: &mut Dice) -> Option<String> {
        let workload = dice.pick(self.keys().filter(|it| it.kind == "Deployment"))?;
        // The sandbox has no metrics, so an autoscaler never turns ready there.
        Some(
            self.push(
                autoscaler(&workload, &workload.name).annotation("kube-operations.dev/until", "Accepted"),
            ),
        )
    }

    /// Does what a reviewer would ask for: no workload needs an object that is absent, or in a later stage.
    /// Now and then a reference is overlooked whose object has left the manifests, and is still live.
    pub fn review(&mut self, live: &Snapshot, dice: &mut Dice) -> Vec<String> {
        let mut said = Vec::new();
        for index in 0..self.0.len() {
            for needed in requirements(&self.0[index]) {
                if let Some(manifest) = self.0.iter_mut().find(|it| Key::of(it) == needed) {
                    if !live.has(&needed) {
                        *manifest = manifest.take().with(json!({"metadata": {"annotations": {STAGE: null}}}));
                    }
                } else if !live.has(&needed) || dice.percent(75) {
                    self.0[index] = with_requirement(self.0[index].take(), &needed.kind, None);
                    said.push(format!("stop using {needed}"));
                }
            }
        }
        said
    }
}

pub fn gibibytes(size: &Value) -> u32 {
    text(size).trim_end_matches("Gi").parse().unwrap_or_default()
}

fn with_requirement(workload: Value, kind: &str, name: Option<&str>) -> Value {
    match kind {
        "Secret" => {
            workload.container(json!({"envFrom": name.map(|it| json!([{"secretRef": {"name": it}}]))}))
        }
        _ => workload.pod_spec(json!({"serviceAccountName": name})),
    }
}

/// The bounds hold every count that the team sets, so Kubernetes' own controller never writes one.
pub fn autoscaler(workload: &Key, name: &str) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": workload.kind, "name": workload.name});
    let spec = json!({"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 9});
    Key::new(&workload.namespace, AUTOSCALER, name).manifest().spec(spec)
}

/// The plainest manifest of a kind. Workloads have a readiness probe, which spares them probation.
pub fn manifest(key: &Key) -> Value {
    let name = &key.name;
    let body = match key.kind.as_str() {
        "Deployment" => {
            deployment(name).ready_after(0).container(json!({"ports": [{"containerPort": 8080}]}))
        }
        "StatefulSet" => stateful_set(name).ready_after(0),
        "Job" => job(name, "exit 0").annotation(STAGE, "-1"),
        "Service" => service(name),
        "ConfigMap" => config_map(name, json!({"level": "first"})),
        "Secret" => secret(name, json!({"password": "first"})),
        CLAIM => json!({"spec": claim_spec()}),
        DATASTORE => json!({"spec": {"engine": "first", "plan": "first"}}),
        _ => json!({}),
    };
    body.with(key.manifest())
}

fn claim_spec() -> Value {
    let resources = json!({"requests": {"storage": "1Gi"}});
    json!({"accessModes": ["ReadWriteOnce"], "storageClassName": STORAGE_CLASSES[0], "resources": resources})
}

/// Makes the choices in which teams differ.
fn varied(manifest: Value, dice: &mut Dice) -> Value {
    match text(&manifest["kind"]) {
        "Deployment" | "Secret" if dice.percent(40) => manifest.annotation(STAGE, "1"),
        "Job" if dice.percent(60) => manifest.annotation("kube-operations.dev/recreate", "IfImmutable"),
        "StatefulSet" if dice.percent(70) => {
            let [scaled, deleted] = [(); 2].map(|()| dice.pick(["Retain", "Delete"]));
            let metadata = json!({"name": "data", "labels": {GENERATED: "true"}});
            manifest.spec(json!({
                "volumeClaimTemplates": [{"metadata": metadata, "spec": claim_spec()}],
                "persistentVolumeClaimRetentionPolicy": {"whenScaled": scaled, "whenDeleted": deleted},
            }))
        }
        _ => manifest,
    }
}
