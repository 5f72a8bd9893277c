//! `releases` as a resource like any other.

use super::*;

#[test]
fn kubectl_alone_makes_lists_watches_and_explains_a_release() {
    let ns = Namespace::fresh();
    let mut watch = ns.watch("Release", "");
    let file = ns.manifest_file("app.yaml", &[settings("a", "1"), secret("b", json!({"key": "1"}))]);
    let path = format!("{}?release=shop&label=team%3Dweb", ns.operations());
    let op = ns.succeeds(&ns.kubectl(&["create", "--raw", &path, "-f", &file]).json());
    assert_eq!((&op["status"]["revision"], &op["metadata"]["labels"]["team"]), (&json!(1), &json!("web")));

    let table = ns.kubectl(&["get", "releases"]).ok();
    let cells = Vec::from_iter(table.lines().nth(1).unwrap().split_whitespace().take(6));
    assert_eq!(cells, ["shop", "1", "Succeeded", "1", "2", &name_of(&op)], "{table}");
    let release = ns.kubectl(&["get", "release", "shop", "-o", "json"]).json();
    assert_eq!(release["status"]["objects"][0]["uid"], ns.get("ConfigMap", "a")["metadata"]["uid"]);
    assert_eq!(release["status"]["history"][0]["action"], "Install");
    eventually("kubectl explains it", || {
        ns.kubectl(&["explain", "release.status"]).stdout.contains("lastSucceededRevision")
    });
    let failed = format!("{}?fieldSelector=status.phase%3DFailed", ns.collection("Release"));
    assert_eq!(ns.call("GET", &failed, &Value::Null).ok()["items"], json!([]));

    ns.kubectl(&["delete", "release", "shop"]).ok();
    let events = [(); 3].map(|()| watch.next().unwrap());
    let seen = events
        .each_ref()
        .map(|it| format!("{} {}", it["type"], it["object"]["status"]["phase"]).replace('"', ""));
    assert_eq!(seen, ["ADDED Running", "MODIFIED Succeeded", "DELETED Succeeded"]);
    assert!(ns.find("Release", "shop").is_none() && ns.find("ConfigMap", "a").is_some());
}

#[test]
fn the_built_in_roles_cover_releases() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "1")]);
    let [nobody, viewer, editor] = ["nobody", "viewer", "editor"].map(|name| ns.user(name));
    ns.grant_role(&viewer, "view");
    ns.grant_role(&editor, "edit");
    let code = |who: &Actor, method| who.call(method, &ns.path("Release", "shop"), &Value::Null).code;
    assert_eq!([code(&nobody, "GET"), code(&viewer, "GET"), code(&viewer, "DELETE")], [403, 200, 403]);
    assert_eq!([code(&ns, "PATCH"), code(&editor, "DELETE"), code(&viewer, "GET")], [405, 200, 404]);
}

#[test]
fn a_namespace_takes_its_releases_along() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "1")]);
    revise(&ns, "", &[deployment("web").gated()]).expect(201);
    ns.delete("Namespace", &ns.name);
    ns.wait_until_gone("Namespace", &ns.name);
    let records = ns.within("kube-operations").list("Record", "");
    assert!(!records.iter().any(|record| name_of(record).contains(&ns.name)));
}

#[test]
fn options_that_make_no_sense_are_refused() {
    let ns = Namespace::fresh();
    let manifests = [settings("a", "1")];
    assert_refused(ns.post_manifests("release=", &manifests), 422, "spec.release.name");
    assert_refused(ns.post_manifests("adopt=true", &manifests), 400, "adopt needs release");
    assert_refused(revise(&ns, "ifBusy=Later", &manifests), 400, "Supersede, Wait or Refuse");
    assert_refused(ask(&ns, json!({"remove": true, "toRevision": 1})), 422, "exclude each other");
    assert_refused(ask(&ns, json!({"remove": true})), 404, "\"shop\" not found");
    assert_refused(
        ns.try_submit(json!({"changes": [{"delete": reference(&manifests[0]), "pruned": true}]})),
        422,
        "only the server",
    );
    assert_eq!(ns.list("Release", ""), [] as [Value; 0]);
}
