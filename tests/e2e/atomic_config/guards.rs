//! Rights, planted copies, direct calls and memory.

use super::*;

const WEBHOOK: &str = "/apis/kube-operations.dev/v1/configreviews";

fn mounting_secret(workload: &str, name: &str) -> Value {
    mounting(workload, "snapshot", json!({"secret": {"secretName": name}}))
}

/// What kube-apiserver would send if an administrator created a workload that mounts this Secret.
fn review(ns: &Actor, name: &str) -> Value {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "kind": {"group": "apps", "version": "v1", "kind": "Deployment"}, "operation": "CREATE",
        "resource": {"group": "apps", "version": "v1", "resource": "deployments"},
        "namespace": ns.namespace, "userInfo": {"username": "admin", "groups": ["system:masters"]},
        "object": mounting_secret("web", name),
    }})
}

#[test]
fn a_user_who_may_not_read_a_secret_cannot_have_it_pinned() {
    let ns = Namespace::fresh();
    let bob = ns.user("bob");
    ns.grant(&bob, &["get", "create", "patch"], &["deployments.apps", "operations.kube-operations.dev"]);
    let web = mounting_secret("web", "token");
    let while_absent = try_create(&bob, &web).expect(403);
    set_sources(&ns, "v1");
    assert_eq!(try_create(&bob, &web).expect(403), while_absent);
    assert!(while_absent["message"].as_str().unwrap().contains("may not get secret/token"), "{while_absent}");
    bob.try_submit(json!({"changes": [{"apply": web}]})).expect(403);
    assert_eq!(copies(&ns).len(), 0);

    // Reading is enough: the server writes the copy.
    ns.grant(&bob, &["get"], &["secrets"]);
    let created = eventually_some("bob may pin", || try_create(&bob, &web).success().ok());
    assert_eq!(value_of(&ns, "Secret", &mounted(&created)), "v1");
}

#[test]
fn a_planted_copy_is_refused() {
    let ns = Namespace::fresh();
    set_sources(&ns, "v1");
    let web = mounting_secret("web", "token");
    let expected =
        mounted(&ns.call("POST", &format!("{}?dryRun=All", ns.collection("Deployment")), &web).ok());
    for (value, immutable) in [("planted", true), ("v1", false)] {
        ns.create(&secret(&expected, json!({"value": value})).with(json!({"immutable": immutable})));
        let refusal = try_create(&ns, &web).expect(403);
        assert!(refusal["message"].as_str().unwrap().contains("is not an immutable copy"), "{refusal}");
        if !immutable {
            try_create(&ns, &mounting_secret("named", &expected)).expect(403);
        }
        ns.delete("Secret", &expected);
    }
    assert_eq!(mounted(&ns.create(&web)), expected);
}

#[test]
fn a_direct_call_reveals_nothing_and_stores_nothing() {
    let ns = Namespace::fresh();
    set_sources(&ns, "v1");
    let mut callers = vec![(ns.cluster.admin.clone(), 403), (ns.cluster.admin.impersonating("bob"), 403)];
    if ns.cluster.is_sandbox() {
        callers.push((Client::loopback(ns.cluster.server().replicas()[0].port(), None).unwrap(), 401));
    }
    for (caller, code) in callers {
        let call = |name| caller.request("POST", WEBHOOK).json(&review(&ns, name)).send().expect(code);
        assert_eq!(call("token"), call("absent"));
    }
    assert_eq!(copies(&ns).len(), 0);
}

#[test]
fn a_mistyped_label_is_refused() {
    let refusal = try_create(&Namespace::fresh(), &deployment("web").label(LABEL, "true")).expect(400);
    assert!(refusal["message"].as_str().unwrap().contains("must be snapshot or follow"), "{refusal}");
}

#[test]
fn the_server_does_not_hold_config_in_memory() {
    const MIB: usize = 1 << 20;
    let cluster = Cluster::private(Setup::default());
    let ns = cluster.namespace();
    let memory_after_following = |version: &str| {
        set_sources(&ns, version);
        let pinned = || mounted(&ns.get("Deployment", "web"));
        eventually("the edit is followed", || value_of(&ns, "Secret", &pinned()) == version);
        let pid = cluster.server().replicas()[0].pid().to_string();
        let kib = Run::of(ns.command("ps").args(["-o", "rss=", "-p", &pid])).ok();
        kib.trim().parse::<usize>().unwrap() << 10
    };
    set_sources(&ns, "v1");
    ns.apply(&mounting("web", "follow", json!({"secret": {"secretName": "token"}})));
    let before = memory_after_following("v2");

    // 20 MiB of data and 20 MiB of metadata, of each kind half, and all of it pinned.
    let bulk = "x".repeat(MIB / 4 - 1024);
    let mut volumes = Vec::new();
    for number in 0..40 {
        let name = format!("bulk-{number}");
        for source in [config_map(&name, json!({"value": bulk})), secret(&name, json!({"value": bulk}))] {
            ns.create(&source.annotation("example.com/last-applied", &bulk));
        }
        volumes.push(json!({"name": format!("c{number}"), "configMap": {"name": name}}));
        volumes.push(json!({"name": format!("s{number}"), "secret": {"secretName": name}}));
    }
    for (number, volumes) in volumes.chunks(10).enumerate() {
        let workload = deployment(&format!("bulk-{number}")).replicas(0).label(LABEL, "snapshot");
        ns.create(&workload.pod_spec(json!({"volumes": volumes})));
    }
    // The allocator gives freed memory back only after a pause, and while it has work.
    let version = std::cell::Cell::new(2);
    eventually("the memory that the copying took is free again", || {
        version.set(version.get() + 1);
        let after = memory_after_following(&format!("v{}", version.get()));
        println!("from {} MiB to {} MiB", before / MIB, after / MIB);
        after < before + 15 * MIB
    });
}

#[test]
fn without_the_component_the_label_does_nothing() {
    let cluster = Cluster::private(Setup { manifests: "apiservice/track-only", ..Setup::default() });
    let ns = cluster.namespace();
    assert_eq!(mounted(&ns.create(&mounting_secret("web", "token"))), "token");
    ns.succeeds(&ns.submit_change(json!({"track": reference(&deployment("web"))})));
    ns.call("POST", WEBHOOK, &review(&ns, "token")).expect(404);
    let log = cluster.server_log();
    assert!(!log.contains("ERROR") && !log.contains("atomic config"), "{log}");
}
