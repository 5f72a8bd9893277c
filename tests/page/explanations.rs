//! What the page says when it has nothing to show.

use std::fs;

use serde_json::{Value, json};

use crate::cluster::{self, CLUSTER, Namespace, applying, config_map, page_behind_proxy};
use crate::tab::{ENTER, Tab};

#[test]
#[ignore = "needs Chromium"]
fn a_user_gets_the_namespace_that_they_may_read() {
    let namespace = Namespace::create("mine");
    namespace.run("mine", applying(config_map("mine")), "Succeeded");
    namespace.kubectl(&["create", "rolebinding", "bob", "--clusterrole=kube-operations:view", "--user=bob"]);
    Namespace::create("theirs").run("theirs", applying(config_map("theirs")), "Succeeded");

    let page = cluster::page(&["--user", "bob"]);
    let tab = Tab::open(&page.address);
    tab.sees("h1", &["You may not read Operations in namespace default"]);
    tab.click("[name=namespace]");
    tab.press(&format!("mine{ENTER}"));
    tab.lists(&["mine"]);
    tab.go(&format!("{}?namespace=mine&q=nothing", page.address));
    tab.click(".explanation .actions a:last-child");
    tab.lists(&["mine"]);
    tab.go(&format!("{}operation?namespace=theirs&name=theirs", page.address));
    tab.sees("h1", &["You may not read Operations in namespace theirs"]);
    tab.wait("!document.querySelector('.command').textContent.includes('bob')");

    // Where the context names that namespace, nothing needs to be typed.
    let mut config: Value = serde_json::from_slice(&fs::read(CLUSTER.sandbox.kubeconfig()).unwrap()).unwrap();
    config["contexts"][0]["context"] = json!({"cluster": "sandbox", "user": "bob", "namespace": "mine"});
    let file = CLUSTER.sandbox.dir().join("bob.kubeconfig");
    fs::write(&file, config.to_string()).unwrap();
    let page = cluster::page(&["--kubeconfig", file.to_str().unwrap()]);
    tab.go(&page.address);
    tab.sees("h1", &["namespace mine"]);
    tab.lists(&["mine"]);
}

#[test]
#[ignore = "needs Chromium"]
fn no_cluster_no_server_and_no_operations_are_each_explained() {
    Namespace::create("empty");
    let (page, proxy) = page_behind_proxy();
    proxy.cut();
    let tab = Tab::open(&format!("{}?namespace=empty", page.address));
    tab.sees("h1", &["The cluster cannot be reached"]);

    // The other tests need the server, so the proxy says what kube-apiserver says without it.
    proxy.mend();
    proxy.answer("/apis/kube-operations.dev/", 404, "404 page not found");
    tab.sees("main", &["kube-operations is not installed", "kubectl op install"]);
    proxy.mend();
    tab.sees("main", &["There are no Operations in namespace empty yet", "observe=true"]);

    proxy.answer("/apis/kube-operations.dev/", 503, "service unavailable");
    tab.go(&format!("{}releases?namespace=empty", page.address));
    tab.sees("main", &["The kube-operations server does not answer", "kubectl op doctor"]);
    proxy.mend();
    tab.sees("main", &["No release matches"]);

    tab.go(&format!("{}operation?namespace=empty&name=gone", page.address));
    tab.sees("h1", &["There is no Operation gone in namespace empty"]);
}
