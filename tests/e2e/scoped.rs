//! A scoped install: what works in it, what it refuses at once, and what its own token cannot do.

use std::sync::Arc;

use crate::faults::notifications;
use crate::harness::*;
use crate::observing;

const SERVER_ACCOUNT: &str = "system:serviceaccount:kube-operations:operations-apiserver";
const RBAC: &str = "rbac.authorization.k8s.io";

/// A sandbox with the manifests that the plugin prints for these flags, and the namespaces `shop` and `ci`.
fn installed(flags: &str) -> (Arc<Cluster>, Namespace) {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let mut plugin = std::process::Command::new(env!("CARGO_BIN_EXE_kubectl-op"));
    let printed = Run::of(plugin.args(["install", "--dry-run"]).args(flags.split(' '))).ok();
    let namespaces = ["shop", "ci"]
        .map(|name| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    for (name, text) in [
        ("install.yaml", printed.clone()),
        ("namespaces.yaml", yaml_stream(&namespaces)),
        ("kustomization.yaml", "resources: [namespaces.yaml, install.yaml]".into()),
    ] {
        std::fs::write(folder.path().join(name), text).expect("the folder is writable");
    }
    let manifests = folder.path().display().to_string().leak();
    let cluster = Cluster::private(Setup { manifests, ..Setup::default() });
    let outside = cluster.namespace();
    // The sandbox leaves the Deployment out, and `doctor` reads the install from it.
    let objects: Vec<Value> = serde_saphyr::from_multiple(&printed).expect("YAML");
    let server = outside.within("kube-operations");
    server.apply(objects.iter().find(|it| it["kind"] == "Deployment").expect("a Deployment"));
    server.wait_for("Deployment", "operations-apiserver", |it| it["status"]["availableReplicas"] == 2);
    outside.within("shop").wait_for("ServiceAccount", "default", |_| true);
    (cluster, outside)
}

#[track_caller]
fn is_refused(reply: Reply, why: &str) {
    let message = reply.expect(403)["message"].to_string();
    assert!(message.contains("install") && message.contains(why), "{message}");
}

fn settings(value: &str) -> Value {
    json!({"changes": [{"apply": config_map("settings", json!({"value": value}))}]})
}

#[test]
fn a_scoped_install_serves_its_namespaces_and_has_no_right_beyond() {
    let (cluster, outside) = installed(
        "--namespaces shop --allow-user alice --allow-user system:serviceaccount:ci:deployer --allow-group devs",
    );
    let shop = outside.within("shop");
    let robot = shop.service_account("robot");
    shop.grant_role(&robot, "edit");
    releases_and_observing_work(&shop, &robot);
    notifications::a_sink_delivers(&cluster, &shop, &robot);
    only_those_named_are_acted_for(&shop);
    what_lies_outside_is_refused_at_once(&shop, &robot, &outside);
    its_own_token_is_confined(&cluster, &outside);
    assert!(!cluster.server_log().contains("was denied"), "{}", cluster.server_log());
    the_doctor_names_what_is_wrong(&shop, &robot, &outside);
}

fn releases_and_observing_work(shop: &Actor, robot: &Actor) {
    let revise = |manifests: &[Value]| shop.succeeds(&robot.post_manifests("release=app", manifests).ok());
    revise(&[deployment("web"), secret("token", json!({"key": "1"}))]);
    revise(&[deployment("web").replicas(2)]);
    assert!(shop.find("Secret", "token").is_none());
    robot.kubectl_op(&["rollback", "--release", "app"]).ok();
    assert_eq!(shop.get("Secret", "token")["data"]["key"], "MQ==");

    observing::observe(shop);
    let handle = shop.succeeds(&observing::create(robot, &deployment("observed")));
    assert_eq!(handle["status"]["requester"], json!(robot.user));
}

fn only_those_named_are_acted_for(shop: &Actor) {
    let deployer = shop.within("ci").service_account("deployer").within("shop");
    let stranger = shop.within("ci").service_account("stranger").within("shop");
    let [alice, bob] = ["alice", "bob"].map(|name| shop.user(name));
    for who in [&deployer, &stranger, &bob] {
        shop.grant_role(who, "edit");
    }
    shop.succeeds(&deployer.submit(settings("1")));
    is_refused(stranger.try_submit(settings("2")), "--allow-user");
    is_refused(bob.try_submit(settings("2")), "--allow-user");
    // A track writes nothing, so it needs no one's name.
    for who in [&bob, &stranger] {
        shop.succeeds(&who.submit_change(json!({"track": reference(&deployment("web"))})));
    }

    shop.kubectl(&["create", "rolebinding", "devs", "--clusterrole=edit", "--group=devs"]).ok();
    let send = |group: &str, extra: &str, value: &str| {
        let request = alice.request("POST", &shop.operations()).header("impersonate-group", group);
        request
            .header(&format!("impersonate-extra-{extra}"), "x")
            .json(&operation(value, settings(value)))
            .send()
    };
    let credential = "authentication.kubernetes.io%2fcredential-id";
    eventually("the group's right is in force", || send("devs", credential, "by-devs").code == 201);
    is_refused(send("devs", "scopes", "restricted"), "the extra");
    let refusal = send("system:masters", credential, "by-masters").expect(403);
    assert!(refusal["message"].to_string().contains("cannot patch resource"), "{refusal}");
    let report =
        shop.kubectl_op(&["doctor", "-n", "shop", "--as=alice", "--as-group=system:masters"]).exits(1);
    assert!(report.stdout.contains("PROBLEM Writes: you may write directly"), "{report:?}");
    let track = operation("by-another-group", json!({"changes": [{"track": reference(&deployment("web"))}]}));
    let request = alice.request("POST", &shop.operations()).header("impersonate-group", "system:masters");
    shop.succeeds(&request.json(&track).send().expect(201));
    assert_eq!(shop.get("ConfigMap", "settings")["data"]["value"], "by-devs");
}

fn what_lies_outside_is_refused_at_once(shop: &Actor, robot: &Actor, outside: &Namespace) {
    let subject = "--serviceaccount=shop:robot";
    shop.kubectl(&["create", "clusterrolebinding", "robot", "--clusterrole=cluster-admin", subject]).ok();
    eventually("the right is in force", || robot.call("GET", "/api/v1/nodes", &Value::Null).code == 200);
    let before = shop.list("Operation", "").len();
    is_refused(robot.within(&outside.name).try_submit(settings("1")), "--namespaces");
    let first = config_map("first", json!({}));
    let own_namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop"}});
    for (target, why) in [
        (first.clone().with(json!({"metadata": {"namespace": outside.name}})), "--namespaces"),
        (own_namespace.clone().with(json!({"metadata": {"name": "new"}})), "--namespaces"),
        (
            json!({"apiVersion": format!("{RBAC}/v1"), "kind": "ClusterRole", "metadata": {"name": "x"}}),
            "cluster-scoped",
        ),
    ] {
        is_refused(robot.try_submit(json!({"changes": [{"apply": target}]})), why);
        let staged = json!([{"apply": own_namespace}, {"apply": first}, {"apply": target, "stage": 1}]);
        is_refused(robot.try_submit(json!({"changes": staged})), why);
    }
    assert!(shop.find("ConfigMap", "first").is_none());
    assert_eq!(shop.list("Operation", "").len(), before);
    shop.succeeds(&robot.submit(json!({"changes": [{"apply": own_namespace}, {"apply": first}]})));
    shop.kubectl(&["delete", "clusterrolebinding", "robot"]).ok();
}

fn its_own_token_is_confined(cluster: &Cluster, outside: &Namespace) {
    outside.create(&secret("theirs", json!({"key": "1"})));
    let kubeconfig =
        kube::config::Kubeconfig::read_from(cluster.server().kubeconfig()).expect("a kubeconfig");
    let server = Client::new(kubeconfig).expect("a client");
    for path in [
        &outside.path("Secret", "theirs"),
        "/api/v1/secrets",
        "/api/v1/namespaces/kube-system/configmaps",
        "/api/v1/nodes",
    ] {
        assert_eq!(server.get(path).code, 403, "{path}");
    }
    let act_as = |user: &str, further: Option<(&str, &str)>| {
        let request = server.request("GET", "/version").header("impersonate-user", user);
        further.into_iter().fold(request, |request, (name, value)| request.header(name, value)).send().code
    };
    assert_eq!(act_as("alice", Some(("impersonate-group", "devs"))), 200);
    assert_eq!(act_as("system:serviceaccount:shop:robot", None), 200);
    for user in ["alice", "system:serviceaccount:shop:robot"] {
        for further in [
            ("impersonate-group", "system:masters"),
            ("impersonate-uid", "7"),
            ("impersonate-extra-scopes", "all"),
        ] {
            assert_eq!(act_as(user, Some(further)), 403, "{user} with {further:?}");
        }
    }
    let elsewhere = format!("system:serviceaccount:{}:default", outside.name);
    for user in ["bob", "system:kube-controller-manager", "system:serviceaccount:ci:stranger", &elsewhere] {
        assert_eq!(act_as(user, None), 403, "{user}");
    }
    let binding = json!({
        "metadata": {"name": "more"}, "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": SERVER_ACCOUNT}],
    });
    for collection in
        ["clusterrolebindings", "namespaces/shop/rolebindings", "namespaces/kube-operations/rolebindings"]
    {
        server.request("POST", &format!("/apis/{RBAC}/v1/{collection}")).json(&binding).send().expect(403);
    }
    let widen = json!({"rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]}).to_string();
    let own_role = format!("/apis/{RBAC}/v1/clusterroles/kube-operations:cluster");
    server.request("PATCH", &own_role).body("application/merge-patch+json", widen).send().expect(403);
}

fn the_doctor_names_what_is_wrong(shop: &Actor, robot: &Actor, outside: &Namespace) {
    let report = robot.kubectl_op(&["doctor"]).ok();
    assert!(report.contains("skipped Install") && report.contains("ok      Writes"), "{report}");
    let report = outside.kubectl_op(&["doctor"]).ok();
    assert!(report.contains("This is a scoped install") && report.contains("ok      Verdicts"), "{report}");
    let same = format!("ok      Version: the plugin and the server are both {}", env!("CARGO_PKG_VERSION"));
    eventually("the versions are compared", || robot.kubectl_op(&["doctor"]).stdout.contains(&same));

    observing::observe(outside);
    shop.delete("RoleBinding", "kube-operations:account-impersonator");
    eventually("the right is gone", || robot.try_submit(settings("3")).code == 403);
    is_refused(robot.try_submit(settings("4")), "kubectl op doctor");
    let report = robot.kubectl_op(&["doctor"]).exits(1).stdout;
    assert!(report.contains("PROBLEM Writes"), "{report}");
    let report = outside.kubectl_op(&["doctor"]).exits(1).stdout;
    assert!(
        report.contains("rolebinding/kube-operations:account-impersonator in shop is missing"),
        "{report}"
    );
    assert!(report.contains(&format!("outside this scoped install: {}", outside.name)), "{report}");

    let alice = shop.user("alice");
    shop.grant_role(&alice, "edit");
    shop.delete("RoleBinding", "kube-operations:server");
    let review = json!({"spec": {"user": SERVER_ACCOUNT, "resourceAttributes": {
        "namespace": "shop", "verb": "list", "group": "apps", "resource": "statefulsets",
    }}});
    eventually("the server may not read", || {
        shop.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review).ok()["status"]["allowed"]
            != true
    });
    shop.blocker(&alice.submit_change(json!({"apply": stateful_set("unseen")})), "WatchFailing");

    outside.cluster.server().replicas().iter().for_each(|replica| replica.kill());
    eventually("the doctor names the port", || {
        outside.kubectl_op(&["doctor"]).stdout.contains("on port 8443")
    });
}

#[test]
fn a_scoped_track_only_install_reads_its_namespaces_alone() {
    let (_cluster, outside) = installed("--namespaces shop --track-only");
    let shop = outside.within("shop");
    let track = |actor: &Actor| json!({"changes": [{"track": reference(&actor.apply(&deployment("web")))}]});
    shop.succeeds(&shop.submit(track(&shop)));
    is_refused(outside.try_submit(track(&outside)), "--namespaces");
    is_refused(shop.try_submit(settings("1")), "track-only");
    is_refused(shop.post_manifests("release=app&adopt=true", &[deployment("web")]), "track-only");
}
