use super::*;

/// A class, named after the namespace, for which nothing provisions volumes.
fn add_class(ns: &Namespace, binding: &str) {
    let fields = json!({"provisioner": "example.com/none", "volumeBindingMode": binding, "allowVolumeExpansion": true});
    ns.create(&ns.owning(manifest("storage.k8s.io/v1", "StorageClass", &ns.name).with(fields)));
}

fn claim(ns: &Namespace, size: &str) -> Value {
    let spec = json!({"storageClassName": ns.name, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
    manifest("v1", "PersistentVolumeClaim", "data").spec(spec)
}

/// No test mounts it.
fn volume(ns: &Namespace) -> Value {
    ns.owning(manifest("v1", "PersistentVolume", &ns.name).spec(json!({
        "storageClassName": ns.name, "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
        "nfs": {"server": "storage.invalid", "path": "/"},
    })))
}

#[test]
fn a_claim_is_bound_at_the_size_asked_for() {
    let ns = Namespace::fresh();
    add_class(&ns, "Immediate");
    let op = ns.send(claim(&ns, "1Gi"));
    ns.stays_running(&op);
    ns.settle(volume(&ns));
    ns.succeeds(&op);

    let resize = ns.send(claim(&ns, "2Gi"));
    assert_mentions(&ns.stays_running(&resize)["status"]["message"], "waiting for 2Gi");
    ns.succeeds(&ns.send_until(claim(&ns, "2Gi"), milestone("Bound")));
    ns.set_status("PersistentVolumeClaim", "data", json!({"capacity": {"storage": "2Gi"}}));
    ns.succeeds(&resize);
}

#[test]
fn a_late_binding_claim_succeeds_with_a_warning_only_while_nothing_uses_it() {
    let ns = Namespace::fresh();
    add_class(&ns, "WaitForFirstConsumer");
    assert_mentions(&ns.settle(claim(&ns, "1Gi"))["status"]["warnings"], "not bound");
    ns.stays_running(&ns.send_until(claim(&ns, "1Gi"), milestone("Bound")));

    ns.create(
        &pod("user")
            .pod_spec(json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]})),
    );
    ns.wait_for("PersistentVolumeClaim", "data", |it| it.to_string().contains("selected-node"));
    ns.stays_running(&ns.track(&claim(&ns, "1Gi")));
}

#[test]
fn a_claim_that_cannot_be_provisioned_blocks_its_pod() {
    let ns = Namespace::fresh();
    ns.create(&claim(&ns, "1Gi"));
    let volumes = json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]});
    let blocker = ns.blocker(&ns.send(deployment("web").pod_spec(volumes)), "ProvisioningFailed");
    assert_eq!(blocker["object"], json!({"kind": "PersistentVolumeClaim", "name": "data"}));
}

#[test]
fn a_lost_claim_fails() {
    let ns = Namespace::fresh();
    ns.settle(volume(&ns));
    ns.settle(claim(&ns, "1Gi"));
    ns.delete("PersistentVolume", &ns.name);
    ns.patch("PersistentVolume", &ns.name, json!({"metadata": {"finalizers": null}}));
    ns.wait_for("PersistentVolumeClaim", "data", |it| it["status"]["phase"] == "Lost");
    ns.fails(&ns.track(&claim(&ns, "1Gi")), "TargetFailed");
}

#[test]
fn a_volume_that_cannot_be_reclaimed_fails() {
    let ns = Namespace::fresh();
    let gone = json!({"namespace": ns.name, "name": "gone", "uid": "0"});
    let orphan = volume(&ns).spec(json!({"persistentVolumeReclaimPolicy": "Delete", "claimRef": gone}));
    ns.fails(&ns.send(orphan), "TargetFailed");
}
