//! `kubectl op check`, which needs no cluster.

use std::{fs, process::Command};

use super::*;

/// Runs it in a folder that holds `objects.yaml` and `rules.yaml`.
fn check(objects: &[Value], rules: &[Value], args: &[&str]) -> Run {
    let folder = tempfile::tempdir().expect("a temporary folder");
    for (name, manifests) in [("objects.yaml", objects), ("rules.yaml", rules)] {
        fs::write(folder.path().join(name), yaml_stream(manifests)).expect("the file is written");
    }
    let input = fs::File::open(folder.path().join("objects.yaml")).expect("the file opens");
    let mut command = Command::new(env!("CARGO_BIN_EXE_kubectl-op"));
    Run::of(command.current_dir(&folder).env("KUBECONFIG", "absent").stdin(input).arg("check").args(args))
}

fn oven(status: Value) -> Value {
    manifest("example.com/v1", "Oven", "a").with(json!({"status": status}))
}

#[test]
fn it_prints_a_line_for_each_object_and_exits_as_the_worst() {
    let objects = [config_map("a", json!({})), oven(json!({})), oven(condition("Stalled", "True", 1))];
    let run = check(&objects, &[], &["-f", "-", "-o", "json"]).exits(1);
    let lines: Vec<Value> = run.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let verdicts: Vec<_> = lines.iter().map(|line| json!([line["phase"], line["evidence"]])).collect();
    assert_eq!(json!(verdicts), json!([["Succeeded", "Write"], ["Running", null], ["Failed", null]]));
    assert_mentions(&lines[1]["message"], "no status");
    assert_eq!(json!([lines[0]["rule"], lines[1]["rule"]]), json!(["Kubernetes", "generic"]));
    assert!(check(&objects[..2], &[], &["-f", "objects.yaml"]).exits(3).stdout.contains("[rule: generic]"));
    check(&objects[..1], &[], &["-f", "objects.yaml"]).exits(0);
    check(&[], &[], &["-f", "objects.yaml"]).exits(2);
}

#[test]
fn it_tries_a_rule_and_refuses_a_faulty_one() {
    let with_rule = |spec: Value| {
        let rule = manifest("rules.kube-operations.dev/v1", "ReadinessRule", "ovens")
            .spec(json!({"group": "example.com"}));
        check(&[oven(json!({"degrees": 200}))], &[rule.spec(spec)], &["-f", "-", "--rules", "rules.yaml"])
    };
    let hot = with_rule(json!({"current": "status.degrees >= 180"})).exits(0);
    assert!(hot.stdout.contains("[rule: ReadinessRule ovens]"));
    with_rule(json!({"current": "status.degrees >= 220"})).exits(3);
    assert!(with_rule(json!({"current": "status.degrees >="})).exits(2).stderr.contains("line 1"));
    assert!(with_rule(json!({"current": "true", "fail": "true"})).exits(2).stderr.contains("no field fail"));
}

#[test]
fn saved_pods_explain_a_saved_deployment() {
    let ns = Namespace::without_server();
    ns.create(&deployment("web").image(MISSING_IMAGE));
    ns.wait_for("Deployment", "web", |it| it["status"]["updatedReplicas"] == 1);
    eventually("the pull has failed", || json!(ns.list("Pod", "")).to_string().contains("ImagePull"));
    let saved =
        ns.file("saved.json", &ns.kubectl(&["get", "deployments,replicasets,pods", "-o", "json"]).ok());
    let run = ns.kubectl_op(&["check", "-f", &saved, "-o", "json"]).exits(3);
    let first: Value = serde_json::from_str(run.stdout.lines().next().unwrap()).unwrap();
    assert_eq!(
        (&first["kind"], &first["blockers"][0]["reason"]),
        (&json!("Deployment"), &json!("ImagePullBackOff"))
    );
}
