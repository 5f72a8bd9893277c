//! Handles survive the server.

use crate::harness::*;

#[test]
fn a_restart_resumes_what_was_running_and_writes_nothing_twice() {
    let ns = Namespace::alone();
    let finished =
        ns.succeeds(&ns.submit_change(json!({"apply": config_map("settings", json!({"a": "1"}))})));
    let web = ns.apply(&deployment("web").gated().container(json!({"env": [{"name": "A"}]})));
    ns.open_gates("app=web", 1);
    let append =
        json!([{"op": "add", "path": "/spec/template/spec/containers/0/env/-", "value": {"name": "B"}}]);
    let running = ns.submit(json!({"changes": [
        {"patch": reference(&web).with(json!({"type": "JSON", "body": append}))},
        {"stage": 1, "apply": config_map("later", json!({"a": "2"}))},
    ]}));
    ns.until(&running, "the patch is written", |op| op["status"]["targets"][0]["generation"] == 2);

    ns.cluster.restart_server();

    assert_eq!(ns.refresh(&finished), finished);
    assert_eq!(ns.stays_running(&running)["metadata"]["uid"], running["metadata"]["uid"]);
    assert_eq!(ns.find("ConfigMap", "later"), None);
    ns.open_gates("app=web", 1);
    ns.succeeds(&running);
    assert_eq!(ns.get("Deployment", "web")["metadata"]["generation"], 2);
    assert_eq!(ns.get("ConfigMap", "later")["data"]["a"], "2");
}
