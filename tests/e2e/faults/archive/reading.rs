//! Who sees what of the archive, through the API, kubectl and the plugin.

use sandbox::Postgres;

use super::{deploy, forget, point_at, wait_until_archived};
use crate::harness::*;

fn archived(ns: &Actor, rest: &str) -> String {
    format!("/apis/kube-operations.dev/v1/namespaces/{}/archivedoperations{rest}", ns.namespace)
}

fn read(reader: &Actor, rest: &str) -> Reply {
    reader.request("GET", &archived(reader, rest)).send()
}

fn sorted_names(list: &Value) -> Vec<String> {
    let mut names = Vec::from_iter(list["items"].as_array().unwrap().iter().map(name_of));
    names.sort();
    names
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

fn create_namespace(ns: &Actor, name: &str) -> Actor {
    ns.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    ns.within(name)
}

pub fn the_plugin_reads_what_has_left_the_cluster(ns: &Namespace, postgres: &Postgres) {
    let login = secret("login", json!({"password": "canary-value"}));
    let revision =
        ns.succeeds(&ns.post_manifests("release=shop&name=install&label=team=a", &[login]).expect(201));
    ns.delete("Release", "shop");
    let (gone, kept) = (deploy(ns, "gone"), deploy(ns, "kept"));
    [&revision, &gone].iter().for_each(|op| forget(ns, op));
    [&revision, &gone, &kept].iter().for_each(|op| wait_until_archived(postgres, op));
    assert!(
        !postgres.sql("SELECT document FROM archived_operations").unwrap().concat().contains("canary-value")
    );

    let listed =
        |flags: &[&str]| sorted_names(&ns.kubectl_op(&[&["list", "-o=json"], flags].concat()).json());
    assert_eq!(listed(&[]), ["gone", "install", "kept"]);
    assert_eq!(listed(&["--no-archive"]), ["kept"]);
    assert_eq!(listed(&["--since=1h", "--for=configmap/settings"]), ["gone", "kept"]);
    assert_eq!(listed(&["-l=team=a"]), ["install"]);
    assert_eq!(listed(&["-l=team!=a"]), ["gone", "kept"]);
    assert_eq!(listed(&["--field-selector=release=shop"]), ["install"]);
    assert_has(&ns.kubectl_op(&["describe", "gone"]).ok(), &["Archived from:", "eu-1", "configmap/settings"]);
    let name = ns.kubectl_op(&["list", "-o=name", "--field-selector=metadata.name=gone"]).ok();
    assert_eq!(name, "archivedoperation.kube-operations.dev/gone\n");
    assert_has(&ns.kubectl_op(&["describe", name.trim()]).ok(), &["Archived from:"]);
    assert_has(&ns.kubectl_op(&["describe", "never"]).exits(2).stderr, &["\"never\" not found"]);
    let history = ns.kubectl_op(&["history", "configmap/settings"]).ok();
    let operations = Vec::from_iter(history.lines().filter_map(|line| line.split(' ').next_back()));
    assert_eq!(operations, ["OPERATION", "gone", "kept"]);
    assert_has(&ns.kubectl_op(&["history", "-A"]).ok(), &["NAMESPACE", "secret/login", "after-the-kill"]);
    assert_has(&ns.kubectl_op(&["history", "--release=shop"]).ok(), &["Install", "install"]);
    assert_has(&ns.kubectl_op(&["stats", "--by=release"]).ok(), &[&format!("{}/shop   1 ", ns.name)]);

    let table = ns.kubectl(&["get", "archivedoperations", "--chunk-size=1"]).ok();
    assert_has(&table, &["PHASE", "gone", "install", "kept"]);
    eventually("kubectl explains the kind", || {
        ns.kubectl(&["explain", "archivedoperations.status"]).stdout.contains("completionTime")
    });
    assert_eq!(read(ns, "/gone").ok()["status"], gone["status"]);
    for method in ["DELETE", "PUT", "PATCH"] {
        ns.call(method, &archived(ns, "/gone"), &gone).expect(405);
    }
    for query in ["?continue=x", "?fieldSelector=since%3Dsoon", "?stats=team"] {
        read(ns, query).expect(400);
    }
}

pub fn a_namespace_that_is_made_again_sees_no_earlier_row(ns: &Namespace, postgres: &Postgres) {
    wait_until_archived(postgres, &deploy(ns, "earlier"));
    ns.delete("Namespace", &ns.name);
    ns.wait_until_gone("Namespace", &ns.name);
    create_namespace(ns, &ns.name);
    wait_until_archived(postgres, &deploy(ns, "later"));
    assert_eq!(sorted_names(&read(ns, "").ok()), ["later"]);
    read(ns, "/earlier").expect(404);
    assert_eq!(ns.kubectl_op(&["stats", "-o=json"]).json()["groups"][0]["deploys"], 1);
    // Whoever may list across the cluster still sees what a deleted namespace did.
    assert_has(&ns.kubectl_op(&["list", "-A"]).ok(), &["earlier"]);
}

pub fn a_viewer_sees_nothing_of_another_cluster(eu: &Namespace, us: &Namespace, postgres: &Postgres) {
    point_at(us, &postgres.url(), postgres);
    wait_until_archived(postgres, &deploy(eu, "in-europe"));
    wait_until_archived(postgres, &deploy(&create_namespace(us, &eu.name), "in-america"));
    let bind_everywhere = |user: &str, role: &str| {
        eu.kubectl(&["create", "clusterrolebinding", user, "--clusterrole", role, "--user", user]).ok();
        eventually("the right is in force", || read(&eu.user(user), "").code == 200);
        eu.user(user)
    };

    let viewer = bind_everywhere("viewer", "view");
    eu.grant_role(&viewer, "kube-operations:fleet");
    assert_eq!(sorted_names(&read(&viewer, "").ok()), ["in-europe"]);
    assert!(!viewer.kubectl_op(&["list", "-A", "-o=json"]).ok().contains("in-america"));
    read(&viewer, "/in-america").expect(404);
    for rest in ["?", "?stats=cluster&", "/in-america?"] {
        for selector in ["cluster%3D*", "cluster%3Dus-1", "cluster!%3Deu-1"] {
            read(&viewer, &format!("{rest}fieldSelector={selector}")).expect(403);
        }
    }
    assert_has(&viewer.kubectl_op(&["list", "--all-clusters"]).exits(2).stderr, &["kube-operations:fleet"]);
    read(&eu.user("stranger"), "").expect(403);

    let auditor = bind_everywhere("auditor", "kube-operations:fleet");
    let table = auditor.kubectl_op(&["list", "--since=30d", "--all-clusters", "-n", &eu.name]).ok();
    let rows =
        Vec::from_iter(table.lines().map(|line| Vec::from_iter(line.split_whitespace().take(2)).join(" ")));
    assert_eq!(rows, ["CLUSTER NAME", "eu-1 in-europe", "us-1 in-america"]);
    assert_has(&auditor.kubectl_op(&["describe", "in-america", "--all-clusters"]).ok(), &["us-1"]);
    assert_has(&auditor.kubectl_op(&["stats", "--all-clusters", "--by=cluster"]).ok(), &["eu-1", "us-1"]);
}
