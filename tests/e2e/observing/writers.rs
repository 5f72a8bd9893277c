//! The real kubectl and the real Helm, and the writes that do not count.

use super::*;

fn editor(ns: &Namespace, name: &str) -> Actor {
    let user = ns.user(name);
    ns.grant_role(&user, "edit");
    user
}

#[test]
fn each_write_by_kubectl_has_one_handle_with_its_author() {
    let ns = Namespace::fresh();
    let alice = editor(&ns, "alice");
    observe(&ns);
    let file = ns.manifest_file("web.yaml", &[deployment("web")]);
    let edit = format!("sed -i s,{IMAGE_2},{IMAGE_3},");
    let commands: [(&[&str], &str); 4] = [
        (&["apply", "-f", &file], "kubectl-client-side-apply"),
        (&["set", "image", "deploy/web", &format!("app={IMAGE_2}")], "kubectl-set"),
        (&["edit", "deploy/web"], "kubectl-edit"),
        (&["rollout", "undo", "deploy/web"], "kubectl"),
    ];
    let handles = commands.map(|(args, manager)| {
        let op =
            told(&Run::of(alice.command("kubectl").env("KUBE_EDITOR", &edit).args(args)).exits(0).stderr);
        alice
            .kubectl(&[
                "wait",
                &format!("operation/{}", name_of(&op)),
                "--for=condition=Done",
                "--timeout=3m",
            ])
            .ok();
        let op = ns.succeeds(&op);
        assert_eq!([&op["status"]["requester"], &op["spec"]["fieldManager"]], ["alice", manager]);
        op
    });
    assert_eq!(
        handles[3]["status"]["targets"][0]["images"],
        json!([{"container": "app", "from": IMAGE_3, "to": IMAGE_2}])
    );
    assert_only(&ns, &handles);
}

#[test]
fn each_write_by_helm_has_one_handle_with_its_author() {
    let ns = Namespace::fresh();
    let bob = editor(&ns, "bob");
    observe(&ns);
    ns.file("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    ns.manifest_file("chart/templates/web.yaml", &[deployment("web").image("{{ .Values.image }}")]);
    let [first, second] = [IMAGE_1, IMAGE_2].map(|image| format!("--set=image={image}"));
    let commands: [&[&str]; 3] = [
        &["install", "shop", "chart", &first],
        &["upgrade", "shop", "chart", &second],
        &["rollback", "shop", "1"],
    ];
    let handles = commands.map(|args| {
        let run = bob.helm(args).exits(0);
        let op = ns.succeeds(&told(&(run.stdout + &run.stderr)));
        assert_eq!([&op["status"]["requester"], &op["spec"]["fieldManager"]], ["bob", "helm"]);
        op
    });
    bob.helm(&["upgrade", "shop", "chart", &first]).ok();
    assert_only(&ns, &handles);
}

#[test]
fn a_write_that_does_not_count_has_no_handle_and_no_warning() {
    let (ns, elsewhere) = (Namespace::fresh(), Namespace::fresh());
    let owner = ns.apply(&deployment("web"));
    elsewhere.apply(&deployment("web"));
    observe(&ns);
    let merge = |patch: Value| {
        ns.request("PATCH", &ns.path("Deployment", "web")).body(MERGE, patch.to_string()).send()
    };
    let controller = json!([{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "uid": owner["metadata"]["uid"], "controller": true}]);
    let controlled = job("made", "exit 0").with(json!({"metadata": {"ownerReferences": controller}}));
    for (reply, code) in [
        (try_revise(&ns, "web", "dry", "dryRun=All"), 200),
        (try_revise(&elsewhere, "web", "elsewhere", ""), 200),
        (merge(json!({"spec": {"minReadySeconds": -1}})), 422),
        (merge(json!({"metadata": {"annotations": {"a": "b"}, "labels": {"a": "b"}}})), 200),
        (merge(json!({"spec": {"replicas": 2}})), 200),
        (ns.call("POST", &ns.collection("Job"), &controlled), 201),
    ] {
        assert_eq!((reply.code, &*warnings(&reply)), (code, ""), "{}", reply.text);
    }
    ns.kubectl(&["scale", "deploy/web", "--replicas=1"]).ok();
    let own = [
        json!({"apply": deployment("web").image(IMAGE_2)}),
        json!({"apply": job("own", "exit 0")}),
        json!({"apply": job("own", "sleep 0"), "recreate": "Always"}),
    ];
    for change in own {
        let op = ns.succeeds(&ns.submit(json!({"changes": [change], "forceConflicts": true})));
        assert!(!op["status"]["warnings"].to_string().contains("tracked as"), "{op:#}");
    }
    assert_only(&ns, &[]);
    assert_eq!(observed(&elsewhere), [""; 0]);
}
