//! `sites.py`, an operator written with kopf. Its status has a phase, and names no generation.

use super::*;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/operators");

fn start() -> (Namespace, Operator) {
    let python = python();
    let ns = Cluster::private(Setup::default()).namespace();
    define(&ns, "example.com", "Site", "Namespaced", &["v1"]);
    let mut command = ns.command(python);
    command.args(["-B", "-m", "kopf", "run", "--standalone", "--namespace", &ns.name]);
    command.arg(format!("{FOLDER}/sites.py"));
    let operator = Operator::start(&ns, command, &["Site"]);
    (ns, operator)
}

fn site(pages: &Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Site", "metadata": {"name": "docs"}, "spec": {"pages": pages}})
}

#[test]
fn a_site_is_created_updated_refused_repaired_and_deleted() {
    let (ns, mut operator) = start();
    let one = json!({"index.html": "Hello"});
    let two = json!({"index.html": "Hello", "about.html": "Us"});
    let publishes = |operator: &Operator, pages: &Value, evidence: &str| {
        assert_eq!(operator.realizes(json!({"apply": site(pages)}))["evidence"], evidence);
        assert_eq!(&ns.get("ConfigMap", "docs")["data"], pages);
    };
    publishes(&operator, &one, "Status");
    // Only a count changes in the status, and a count may tick for any reason.
    publishes(&operator, &two, "Unconfirmed");

    operator.refuses(site(&json!({"about.html": "Them"})), &["a site needs an index.html"]);
    assert_eq!(ns.get("ConfigMap", "docs")["data"], two);
    publishes(&operator, &one, "Status");

    // While the operator is down, nothing removes its finalizer.
    operator.process.kill();
    let deletion = ns.submit_change(json!({"delete": reference(&site(&one))}));
    ns.blocker(&deletion, "KopfFinalizerMarker");
    ns.stays_running(&deletion);
    operator.process.restart().unwrap();
    ns.succeeds(&deletion);
    assert!(ns.find("Site", "docs").is_none() && ns.find("ConfigMap", "docs").is_none());
}

/// kopf keeps the error of a handler that it will try again in an annotation, and leaves the status alone.
#[test]
fn an_update_that_kopf_keeps_retrying_does_not_succeed() {
    let (_ns, operator) = start();
    let site = site(&json!({"index.html": "Hello"}));
    operator.realizes(json!({"apply": site}));
    operator.refuses(site.spec(json!({"theme": "dark"})), &["the theme dark does not exist"]);
}
