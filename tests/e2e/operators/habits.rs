//! A small operator with bad habits that can be switched, beside the real Deployment controller and scheduler.
//!
//! The unit test `lifecycle::change_machine::tests::habits` plays every combination on a virtual clock.

use std::{thread, time::Duration};

use super::*;
use crate::faults::caller::Door;

const GROUP: &str = "habits.example.com";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Habit {
    /// It says ready for the new spec before it touches a workload.
    StampsEarly,
    NamesNoGeneration,
    /// It does nothing for longer than a success is held.
    ReactsLate,
    OwnsThroughAnother,
    /// It makes a workload for each image, and keeps one from long ago that is broken.
    KeepsBrokenRevision,
    RollsOwnPods,
    /// It starts only once the Operation has been seen to wait for it.
    IsDown,
}

use Habit::*;

/// The operator of one App.
struct Operator<'a> {
    ns: &'a Actor,
    name: String,
    habits: &'a [Habit],
}

fn custom(kind: &str, name: &str) -> Value {
    json!({"apiVersion": format!("{GROUP}/v1"), "kind": kind, "metadata": {"name": name}})
}

fn controlled_by(manifest: Value, owner: &Value) -> Value {
    let reference = reference(owner).with(json!({"uid": owner["metadata"]["uid"], "controller": true}));
    manifest.with(json!({"metadata": {"ownerReferences": [reference]}}))
}

fn namespace() -> Namespace {
    let ns = Namespace::fresh();
    for (kind, scope) in [("App", "Namespaced"), ("AppRevision", "Namespaced"), ("Platform", "Cluster")] {
        define(&ns, GROUP, kind, scope, &["v1"]);
    }
    ns
}

impl<'a> Operator<'a> {
    /// Creates an App, and waits until it runs its first image.
    fn start(ns: &'a Actor, name: &str, habits: &'a [Habit]) -> Self {
        let operator = Self { ns, name: name.into(), habits };
        let app = ns.apply(&operator.app(IMAGE_1));
        if operator.has(KeepsBrokenRevision) {
            operator.run(&app, "old", MISSING_IMAGE);
            ns.wait_for(operator.workload_kind(), &format!("{name}-old"), |it| {
                it["status"].to_string().contains("False")
            });
        }
        operator.await_rollout(&operator.run(&app, "a", IMAGE_1));
        operator.report(&app, true);
        // The cluster's times are in whole seconds, and all of this must be from before the update.
        thread::sleep(Duration::from_secs(2));
        operator
    }

    fn has(&self, habit: Habit) -> bool {
        self.habits.contains(&habit)
    }

    fn app(&self, image: &str) -> Value {
        custom("App", &self.name).spec(json!({"image": image}))
    }

    fn workload_kind(&self) -> &'static str {
        if self.has(RollsOwnPods) { "Pod" } else { "Deployment" }
    }

    fn report(&self, app: &Value, is_ready: bool) {
        let generation = (!self.has(NamesNoGeneration)).then_some(&app["metadata"]["generation"]);
        let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "False" }});
        let status =
            json!({"image": app["spec"]["image"], "observedGeneration": generation, "conditions": [ready]});
        self.ns.set_status("App", &self.name, status);
    }

    /// Gives a revision's workload this image, and returns the workload's name.
    fn run(&self, app: &Value, revision: &str, image: &str) -> String {
        let (ns, name) = (self.ns, format!("{}-{revision}", self.name));
        let between =
            self.has(OwnsThroughAnother).then(|| ns.apply(&controlled_by(custom("AppRevision", &name), app)));
        if self.has(RollsOwnPods) && ns.find("Pod", &name).is_some() {
            ns.delete("Pod", &name);
            ns.wait_until_gone("Pod", &name);
        }
        let workload = if self.has(RollsOwnPods) { pod(&name) } else { deployment(&name) };
        ns.apply(&controlled_by(workload.image(image), between.as_ref().unwrap_or(app)));
        name
    }

    fn is_rolled_out(&self, name: &str) -> bool {
        let workload = self.ns.get(self.workload_kind(), name);
        let status = &workload["status"];
        let counts = ["replicas", "updatedReplicas", "availableReplicas"].map(|it| &status[it]);
        status["containerStatuses"][0]["ready"] == true
            || status["observedGeneration"] == workload["metadata"]["generation"] && counts == [1; 3]
    }

    fn await_rollout(&self, name: &str) {
        eventually("the workload is rolled out", || self.is_rolled_out(name));
    }

    /// Submits an update, and reacts to it. Returns the Operation, and the name of the workload with the new image.
    fn update(&self, requester: &Actor, image: &str) -> (Value, String) {
        let op = requester.submit_change(json!({"apply": self.app(image)}));
        let waits = if self.has(ReactsLate) { 2 } else { usize::from(self.has(IsDown)) };
        (0..waits).for_each(|_| drop(self.ns.stays_running(&op)));
        let app = self.ns.get("App", &self.name);
        self.report(&app, self.has(StampsEarly));
        let workload = self.run(&app, if self.has(KeepsBrokenRevision) { "b" } else { "a" }, image);
        if image != MISSING_IMAGE && !self.has(StampsEarly) {
            self.await_rollout(&workload);
            self.report(&app, true);
        }
        (op, workload)
    }

    fn is_judged_by_what_it_runs(&self, image: &str) {
        let (op, workload) = self.update(self.ns, image);
        if image == MISSING_IMAGE {
            let blocker = self.ns.blocker(&op, "ImagePullBackOff");
            eventually("the blocker names the new pod", || {
                self.ns.blocker(&op, "ImagePullBackOff")["object"]["name"]
                    .as_str()
                    .unwrap()
                    .starts_with(&workload)
            });
            assert_eq!(blocker["object"]["kind"], "Pod", "{:?}", self.habits);
            // Twice, to outlast the hold.
            (0..2).for_each(|_| drop(self.ns.stays_running(&op)));
        } else {
            let target = &self.ns.succeeds(&op)["status"]["targets"][0];
            assert!(self.is_rolled_out(&workload), "{:?}", self.habits);
            assert_eq!(target["evidence"], if self.has(NamesNoGeneration) { "Status" } else { "Generation" });
        }
    }
}

#[test]
fn whatever_its_habits_a_bad_update_names_the_pods_cause_and_a_good_one_succeeds() {
    let ns = namespace();
    let combinations: [&[Habit]; 5] = [
        &[StampsEarly],
        &[StampsEarly, NamesNoGeneration, ReactsLate],
        &[StampsEarly, OwnsThroughAnother, KeepsBrokenRevision],
        &[StampsEarly, OwnsThroughAnother, RollsOwnPods, IsDown],
        &[NamesNoGeneration, KeepsBrokenRevision],
    ];
    thread::scope(|scope| {
        for (number, habits) in combinations.into_iter().enumerate() {
            for (word, image) in [("good", IMAGE_2), ("bad", MISSING_IMAGE)] {
                let ns: &Actor = &ns;
                scope.spawn(move || {
                    Operator::start(ns, &format!("{word}{number}"), habits).is_judged_by_what_it_runs(image)
                });
            }
        }
    });
}

#[test]
fn a_requester_who_may_not_list_the_workloads_learns_nothing_of_them_and_gets_no_strong_evidence() {
    let ns = namespace();
    let (requester, verbs) = (ns.user("tenant"), ["get", "list", "watch", "create", "patch"]);
    ns.grant(&requester, &verbs, &["operations.kube-operations.dev", &format!("apps.{GROUP}")]);
    let (op, workload) = Operator::start(&ns, "shop", &[]).update(&requester, MISSING_IMAGE);
    ns.blocker(&op, "Ready is False");
    let app = ns.get("App", "shop");
    Operator { ns: &ns, name: "shop".into(), habits: &[] }.report(&app, true);
    let status = &ns.succeeds(&op)["status"];
    assert_eq!(status["targets"][0]["evidence"], "Unconfirmed");
    let text = status.to_string();
    assert!(
        text.contains("may not list deployments") && !text.contains(&workload) && !text.contains("ImagePull"),
        "{text}"
    );
}

#[test]
fn a_cluster_scoped_object_is_judged_by_its_workloads_in_any_namespace() {
    let ns = namespace();
    let op = ns.submit_change(json!({"apply": custom("Platform", &ns.name)}));
    ns.apply(&controlled_by(deployment("agent").image(MISSING_IMAGE), &ns.get("Platform", &ns.name)));
    ns.set_status("Platform", &ns.name, json!({"observedGeneration": 1, "phase": "Ready"}));
    ns.blocker(&op, "ImagePullBackOff");
    ns.patch_strategic("Deployment", "agent", deployment("agent").image(IMAGE_1));
    ns.succeeds(&op);
    let op = ns
        .submit_change(json!({"apply": custom("Platform", &ns.name).with(json!({"spec": {"bare": true}}))}));
    ns.apply(&controlled_by(pod("bare").image(MISSING_IMAGE), &ns.get("Platform", &ns.name)));
    ns.set_status("Platform", &ns.name, json!({"observedGeneration": 2, "phase": "Ready"}));
    assert_eq!(ns.blocker(&op, "ImagePullBackOff")["object"]["name"], "bare");
    ns.delete("Platform", &ns.name);
}

#[test]
fn waiting_for_an_object_fails_once_a_workload_that_it_controls_has_broken() {
    let ns = namespace();
    let operator = Operator::start(&ns, "shop", &[OwnsThroughAnother]);
    ns.succeeds(&operator.update(&ns, IMAGE_2).0);
    let wait = || ns.kubectl_op(&["wait", &format!("--for=app.{GROUP}/shop")]);
    wait().ok();
    ns.patch_strategic("Deployment", "shop-a", deployment("shop-a").image(MISSING_IMAGE));
    assert!(wait().exits(2).stderr.contains("waiting for Deployment shop-a"));
}

#[test]
fn a_suspension_that_is_applied_again_is_unchanged_and_a_change_that_it_holds_back_keeps_waiting() {
    let ns = namespace();
    let app = |spec: Value| custom("App", "shop").with(json!({"spec": spec}));
    let submit =
        |image: &str| ns.submit_change(json!({"apply": app(json!({"image": image, "suspend": true}))}));
    let created = ns.submit_change(json!({"apply": app(json!({"image": "a"}))}));
    ns.set_status("App", "shop", json!({"observedGeneration": 1, "phase": "Ready"}));
    ns.succeeds(&created);
    ns.succeeds(&submit("a"));
    assert_eq!(ns.succeeds(&submit("a"))["status"]["targets"][0]["message"], "unchanged; suspended");
    ns.blocker(&submit("b"), "Paused");
    ns.blocker(&submit("b"), "Paused");
}

#[test]
fn a_thousand_running_targets_share_one_watch_for_each_kind() {
    let cluster = Cluster::private(Setup { replicas: 0, ..Setup::default() });
    let replica = cluster.server().start_replica(Setup::default().replica()).unwrap();
    cluster.server().wait_until_served().unwrap();
    let (ns, door) = (cluster.namespace(), Door::replica(&cluster, &replica));
    ["App", "AppRevision"].iter().for_each(|kind| define(&ns, GROUP, kind, "Namespaced", &["v1"]));

    let apps = (0..1000).map(|number| json!({"apply": custom("App", &format!("app-{number}"))}));
    let op = ns.submit(json!({"changes": Vec::from_iter(apps)}));
    let are_all_running = |op: &Value| {
        op["status"]["targets"].as_array().unwrap().iter().all(|it| it["message"] == "it has no status yet")
    };
    ns.until(&op, "all are watched", are_all_running);
    for (name, habits) in [("app-0", &[][..]), ("app-1", &[OwnsThroughAnother])] {
        let workload =
            Operator { ns: &ns, name: name.into(), habits }.run(&ns.get("App", name), "a", MISSING_IMAGE);
        ns.until(&op, "its pod is a blocker", |op| op["status"]["blockers"].to_string().contains(&workload));
    }
    // The kinds are App, AppRevision, Deployment, ReplicaSet, StatefulSet, DaemonSet, Pod and Event.
    eventually("each kind has one watch", || door.metric("watches") == 8.0);
}
