//! Discovery and OpenAPI, as the cluster serves them with us installed.

use super::*;

const OPERATION: &str = "dev.kube-operations.v1.Operation";

fn assert_references_resolve(value: &Value, root: &Value) {
    if let Some(reference) = value["$ref"].as_str() {
        assert!(root.pointer(&reference[1..]).is_some(), "{reference} dangles");
    }
    let children = value
        .as_array()
        .into_iter()
        .flatten()
        .chain(value.as_object().into_iter().flat_map(|it| it.values()));
    children.for_each(|child| assert_references_resolve(child, root));
}

#[test]
fn the_merged_openapi_documents_load() {
    let ns = Namespace::fresh();
    let get = |path: &str| ns.request("GET", path).header("accept", "application/json").send();
    let v2 = eventually_some("v2 has Operations", || {
        let reply = get("/openapi/v2");
        reply.text.contains(OPERATION).then_some(reply.body)
    });
    assert_references_resolve(&v2, &v2);
    assert_eq!(v2["definitions"][OPERATION]["x-kubernetes-group-version-kind"][0]["kind"], "Operation");
    // This reads the protobuf form, and parses every definition in the cluster.
    let explained = ns.kubectl(&["explain", "op.spec", "--output", "plaintext-openapiv2"]).ok();
    assert!(explained.contains("forceConflicts"), "{explained}");

    let url = eventually_some("v3 has Operations", || {
        get("/openapi/v3").ok()["paths"][&ROOT[1..]]["serverRelativeURL"].as_str().map(str::to_owned)
    });
    let v3 = get(&url).ok();
    assert_references_resolve(&v3, &v3);
    assert!(v3["components"]["schemas"][OPERATION].is_object());
}

#[test]
fn both_forms_of_discovery_agree() {
    let ns = Namespace::fresh();
    let legacy = ns.call("GET", ROOT, &Value::Null).ok();
    let accept = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
    let all = ns.request("GET", "/apis").header("accept", accept).send().ok();
    let group =
        all["items"].as_array().unwrap().iter().find(|it| it["metadata"]["name"] == "kube-operations.dev");
    let aggregated = &group.unwrap()["versions"][0]["resources"][0];
    assert_eq!(aggregated["verbs"], legacy["resources"][0]["verbs"]);
    for (index, name) in
        ["approve", "cancel", "diff", "log", "longrunning", "rollback", "wait"].into_iter().enumerate()
    {
        assert_eq!(aggregated["subresources"][index]["subresource"], name);
        assert_eq!(legacy["resources"][index + 1]["name"], format!("operations/{name}"));
    }
}
