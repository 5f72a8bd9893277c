use std::fs::File;

use super::{Background, KUBECTL_OP, assert_has, op};
use crate::harness::*;

#[test]
fn it_waits_for_the_pods_and_prints_each_change_once() {
    let ns = Namespace::fresh();
    ns.manifest_file("app.yaml", &[deployment("web").gated(), service("web")]);
    let mut apply = Background::op(&ns, "apply -f app.yaml --name release");
    apply.prints("deployment/web Running");
    ns.open_gates("app=web", 1);
    let output = apply.exits(0);
    assert_eq!(output.matches("service/web Succeeded").count(), 1, "{output}");
    assert!(output.lines().last().unwrap().starts_with("operation/release Succeeded"), "{output}");
    assert!(!output.contains('\x1b'));

    let again = ns.kubectl(&["op", "apply", "-f", "app.yaml", "--name", "release"]).exits(0);
    assert_has(&again.stderr, "already exists");
    ns.manifest_file("app.yaml", &[deployment("web").image(IMAGE_2)]);
    assert_has(&op(&ns, "apply -f app.yaml --name release").exits(2).stderr, "new --name");
}

#[test]
fn a_failure_exits_1_and_names_its_cause() {
    let ns = Namespace::fresh();
    ns.manifest_file("app.yaml", &[deployment("web").image(MISSING_IMAGE)]);
    let run = op(&ns, "apply -f app.yaml --fail-after-blocked 1s").exits(1);
    let verdict = run.stdout.lines().last().unwrap();
    assert_has(verdict, ": Blocked: ");
    assert_has(verdict, MISSING_IMAGE);
    let (_, undo) = run.stderr.split_once("To undo what it wrote: kubectl op ").unwrap();
    op(&ns, undo).ok();
    assert!(ns.find("Deployment", "web").is_none());
}

#[test]
fn a_refusal_exits_2_names_the_file_and_writes_nothing() {
    let ns = Namespace::fresh();
    ns.manifest_file("app/a.yaml", &[config_map("good", json!({}))]);
    ns.manifest_file("app/b.yaml", &[service("fine"), deployment("bad").spec(json!({"replicas": -1}))]);
    let error = op(&ns, "apply -f app").exits(2).stderr;
    assert_has(&error, "app/b.yaml: document 2, line 6");
    assert_has(&error, "spec.replicas");
    ns.file("app/b.yaml", "kind: A\n---\nkind: B\n  password: hunter2\n");
    let error = op(&ns, "apply -f app").exits(2).stderr;
    assert_has(&error, "app/b.yaml: document 2, line 4");
    assert!(!error.contains("hunter2"));
    assert!(ns.find("ConfigMap", "good").is_none());
}

#[test]
fn a_timeout_or_an_interrupt_ends_only_the_waiting() {
    let ns = Namespace::fresh();
    ns.manifest_file("app.yaml", &[deployment("web").image(MISSING_IMAGE)]);
    let run = op(&ns, "apply -f app.yaml --name release --timeout 1s").exits(3);
    assert_has(&run.stderr, &format!("kubectl op wait release -n {}", ns.name));

    let mut wait = Background::op(&ns, "wait release");
    wait.prints(MISSING_IMAGE);
    wait.interrupt();
    let output = wait.exits(3);
    assert_has(output.split_once("is still Running").unwrap().1, "deployment/web blocked");
    assert_has(&op(&ns, "wait release --timeout 0 -o yaml").exits(3).stdout, "done: false");
}

#[test]
fn a_rollback_that_fails_too_exits_4() {
    let ns = Namespace::fresh();
    ns.apply(&deployment("web").image("localhost/missing:old"));
    ns.manifest_file("app.yaml", &[deployment("web").image(MISSING_IMAGE)]);
    let apply = Background::op(&ns, "apply -f app.yaml --on-failure rollback --fail-after-blocked 1s");
    let output = apply.exits(4);
    let (_, conclusion) = output.split_once("\n  rollback operation/").expect(&output);
    let (name, verdict) = conclusion.split_once(' ').unwrap();
    assert!(verdict.starts_with("Failed: deployment/web"), "{output}");
    assert_has(&output, &format!("kubectl op describe {name}"));
}

#[test]
fn manifests_come_from_folders_standard_input_and_kustomize() {
    let ns = Namespace::fresh();
    let targets = |run: Run| -> Vec<Value> {
        run.json()["status"]["targets"].as_array().unwrap().iter().map(|it| it["name"].clone()).collect()
    };
    let file = ns.manifest_file("app/a.yml", &[config_map("a", json!({}))]);
    ns.file("app/more/b.json", &config_map("b", json!({})).to_string());
    ns.file("app/README.md", "not a manifest");
    assert_eq!(targets(op(&ns, "apply -f app -o json")), ["a"]);
    assert_eq!(targets(op(&ns, "apply -R -f app -o json")), ["a", "b"]);
    let stdin = File::open(file).unwrap();
    assert_eq!(
        targets(Run::of(ns.command(KUBECTL_OP).args(["apply", "-f", "-", "-ojson"]).stdin(stdin))),
        ["a"]
    );
    ns.file("app/kustomization.yaml", "namePrefix: k-\nresources: [a.yml]\n");
    assert_eq!(targets(op(&ns, "apply -k app -o json")), ["k-a"]);
    assert_has(&op(&ns, "apply -f -").exits(2).stderr, "no objects");
}

#[test]
fn flags_set_the_spec() {
    let ns = Namespace::fresh();
    ns.manifest_file("app.yaml", &[deployment("web").replicas(3).image(MISSING_IMAGE)]);
    assert_has(&op(&ns, "apply -f app.yaml --dry-run").ok(), "deployment/web");
    assert!(ns.find("Deployment", "web").is_none());
    assert_eq!(op(&ns, "list").ok(), "");

    let flags = "--field-manager ci --force-conflicts --progress-deadline 5m --fail-after-blocked 4m \
                 --operation-timeout 1h --ttl 1d --on-failure rollback \
                 --until Observed --recreate if-immutable --ignore-field /spec/replicas";
    let spec = op(&ns, &format!("apply -f app.yaml -o json {flags}")).json()["spec"].clone();
    let expected = json!({
        "fieldManager": "ci", "forceConflicts": true, "progressDeadlineSeconds": 300, "failAfterBlockedSeconds": 240,
        "timeoutSeconds": 3600, "ttlSecondsAfterFinished": 86400, "onFailure": "Rollback",
    });
    assert_eq!(spec.clone().with(expected), spec);
    assert_eq!(spec["changes"][0]["until"], json!({"milestone": "Observed"}));
    assert_eq!(spec["changes"][0]["recreate"], "IfImmutable");
    assert_eq!(spec["changes"][0]["ignoreFields"], json!(["/spec/replicas"]));
    let web = ns.get("Deployment", "web");
    assert_eq!(web["spec"]["replicas"], 3, "a new object starts with the manifest's value");
    assert!(!web["metadata"]["annotations"].to_string().contains("kube-operations.dev"));
}

#[test]
fn a_file_may_hold_an_operation() {
    let ns = Namespace::fresh();
    let release = operation("release", json!({"changes": [{"apply": config_map("a", json!({}))}]}));
    ns.manifest_file("op.yaml", &[release.clone().spec(json!({"onFailur": "Rollback"}))]);
    assert_has(&op(&ns, "apply -f op.yaml").exits(2).stderr, "onFailur");
    ns.manifest_file("op.yaml", &[release]);
    assert_eq!(op(&ns, "apply -f op.yaml -o name").ok(), "operation.kube-operations.dev/release\n");
}

#[test]
fn a_manifest_is_not_written_outside_the_namespace_that_was_asked_for() {
    let (ns, other) = (Namespace::fresh(), Namespace::fresh());
    let elsewhere = config_map("a", json!({})).with(json!({"metadata": {"namespace": other.name}}));
    ns.manifest_file("a.yaml", &[elsewhere]);
    assert_has(&op(&ns, &format!("apply -f a.yaml -n {}", ns.name)).exits(2).stderr, "but -n says");
    assert!(other.find("ConfigMap", "a").is_none());
    assert_eq!(op(&ns, "apply -f a.yaml -o json").json()["metadata"]["namespace"], other.name);
}

#[test]
#[ignore = "needs real containers"]
fn a_failure_shows_the_last_lines_of_the_container() {
    let ns = Namespace::fresh();
    let script = r"printf 'no \033[31mdatabase\007\377\n'; exit 3";
    ns.manifest_file("job.yaml", &[job("migrate", script)]);
    let output = op(&ns, "apply -f job.yaml").exits(1).stdout;
    assert_has(&output, "Last lines of container app in pod/migrate-");
    assert_has(&output, r"| no database\u{7}");

    ns.manifest_file("web.yaml", &[deployment("web").script(script).never_ready()]);
    let output =
        Background::op(&ns, "apply -f web.yaml --fail-after-blocked 10s --on-failure rollback").exits(1);
    let places = ["| no database", ": Blocked: ", "kubectl op describe "].map(|part| {
        assert_eq!(output.matches(part).count(), 1, "{part:?} in:\n{output}");
        output.find(part)
    });
    assert!(places.is_sorted(), "{output}");
}

#[test]
fn the_hint_after_a_recreate_that_ran_out_of_time_brings_the_old_object_back() {
    let ns = Namespace::fresh();
    ns.apply(
        &config_map("held", json!({"a": "old"}))
            .with(json!({"metadata": {"finalizers": ["example.com/hold"]}})),
    );
    ns.manifest_file("app.yaml", &[config_map("held", json!({"a": "new"}))]);
    let run = op(&ns, "apply -f app.yaml --recreate always --fail-after-blocked 1s").exits(1);
    ns.patch("ConfigMap", "held", json!({"metadata": {"finalizers": null}}));
    op(&ns, run.stderr.split_once("To undo what it wrote: kubectl op ").expect(&run.stderr).1).ok();
    assert_eq!(ns.get("ConfigMap", "held")["data"]["a"], "old");
}

#[test]
fn no_undo_is_offered_that_would_bring_back_an_earlier_failure() {
    let ns = Namespace::fresh();
    let apply = |image: &str, flags: &str| {
        ns.manifest_file("app.yaml", &[deployment("web").image(image).ready_after(0)]);
        op(&ns, &format!("apply -f app.yaml{flags}"))
    };
    apply(IMAGE_1, "").ok();
    assert_has(&apply(MISSING_IMAGE, " --fail-after-blocked 1s").exits(1).stderr, "To undo what it wrote");
    let second = apply("localhost/missing:2", " --fail-after-blocked 1s").exits(1).stderr;
    assert_has(&second, "deployment/web was not ready before this change either");
    assert!(!second.contains("kubectl op rollback"), "{second}");
}
