use super::{Background, assert_has, op};
use crate::harness::*;

#[test]
fn a_deployment_is_scaled_patched_restarted_and_deleted() {
    let ns = Namespace::fresh();
    ns.apply(&deployment("web").replicas(0));
    let template = || ns.get("Deployment", "web")["spec"]["template"].clone();

    op(&ns, "set-image deploy/web app=localhost/app:2").ok();
    assert_eq!(template()["spec"]["containers"][0]["image"], IMAGE_2);
    assert_has(&op(&ns, "set-image deploy web ap=localhost/app:3").exits(2).stderr, "there are: app");

    op(&ns, r#"patch deployment.apps/web -p {"spec":{"template":{"metadata":{"labels":{"a":"1"}}}}}"#).ok();
    ns.file("patch.yaml", "- {op: add, path: /spec/template/metadata/labels/b, value: '2'}");
    op(&ns, "patch deploy/web --type json --patch-file patch.yaml").ok();
    assert_eq!(template()["metadata"]["labels"], json!({"app": "web", "a": "1", "b": "2"}));

    op(&ns, "scale deploy/web --replicas 1").ok();
    assert_eq!(ns.get("Deployment", "web")["status"]["availableReplicas"], 1);

    let before = name_of(&ns.list("Pod", "app=web")[0]);
    op(&ns, "restart deploy/web --until OldPodsGone").ok();
    let pods = ns.list("Pod", "app=web");
    assert!(pods.len() == 1 && name_of(&pods[0]) != before);

    op(&ns, "delete deploy/web").ok();
    assert!(ns.find("Deployment", "web").is_none() && ns.list("Pod", "app=web").is_empty());
}

#[test]
fn uncommon_kinds_are_found_by_discovery() {
    let ns = Namespace::fresh();
    ns.service_account("robot");
    op(&ns, "delete sa robot").ok();
    assert!(ns.find("ServiceAccount", "robot").is_none());
    assert_has(&op(&ns, &format!("track ns/{}", ns.name)).ok(), "Succeeded");
    assert_has(&op(&ns, &format!("list --for ns/{}", ns.name)).ok(), "track-");
    assert_has(&op(&ns, "track nonesuch/a").exits(2).stderr, r#"no resource type "nonesuch""#);
}

#[test]
fn track_judges_what_another_tool_writes() {
    let ns = Namespace::fresh();
    let settings = config_map("settings", json!({"release": "1"}));
    ns.apply(&settings);
    ns.manifest_file("release.yaml", &[settings]);
    assert_has(&op(&ns, "track -f release.yaml").ok(), "configmap/settings Succeeded");

    let mut track = Background::op(&ns, r#"track cm/settings --expect {"data":{"release":"2"}}"#);
    track.prints("Running");
    ns.patch("ConfigMap", "settings", json!({"data": {"release": "2"}}));
    track.exits(0);

    op(&ns, "delete -f release.yaml").ok();
    assert!(ns.find("ConfigMap", "settings").is_none());
}

#[test]
fn control_characters_never_reach_the_terminal() {
    let ns = Namespace::fresh();
    ns.apply(&deployment("web").pod_spec(json!({"nodeSelector": {"no": "node"}})));
    let hostile = "\x1b]0;title\x07\u{9b}2J\rforged";
    let handle = ns.submit_change(json!({"track": reference(&deployment("web"))}));
    let pod = eventually_some("the pod exists", || ns.list("Pod", "app=web").pop());
    ns.blocker(&handle, "Unschedulable");
    let condition =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": hostile});
    // The scheduler may write its own message over ours, so this is set until it is seen.
    eventually("the message is shown", || {
        ns.set_status("Pod", &name_of(&pod), json!({"conditions": [condition]}));
        op(&ns, &format!("describe {}", name_of(&handle))).ok().contains("forged")
    });
    for command in
        ["wait NAME --timeout 0", "describe NAME", "describe NAME -o json", "list -o yaml", "list -o wide"]
    {
        let run = op(&ns, &command.replace("NAME", &name_of(&handle)));
        let printed = run.stdout + &run.stderr;
        assert_has(&printed, &name_of(&handle));
        assert!(!printed.contains(|c: char| c.is_control() && c != '\n'), "{command}: {printed:?}");
    }
}
