//! The shortcuts that watching takes, and that none of them costs a verdict its truth.

use super::*;
use crate::faults::records::RECORDS;

#[test]
fn a_change_that_its_controller_answers_at_once_takes_two_store_writes() {
    let ns = Namespace::alone();
    let web = deployment("web").replicas(0);
    ns.settle(web.clone());
    let round = std::cell::Cell::new(0);
    let op = eventually_some("the answer to a POST holds its verdict", || {
        round.set(round.get() + 1);
        let op = ns.send(web.clone().image(&format!("localhost/unused:{}", round.get())));
        ns.succeeds(&op);
        Some(op).filter(|op| op["status"]["done"] == true)
    });
    let target = &op["status"]["targets"][0];
    assert_eq!(target["generation"], ns.get("Deployment", "web")["metadata"]["generation"]);
    assert_eq!(target["observedGeneration"], target["generation"]);
    assert_eq!(ns.refresh(&op), op);
    let record = ns.request("GET", &format!("{RECORDS}/{}.{}", ns.name, name_of(&op))).send().ok();
    assert_eq!(record["metadata"]["generation"], 2);
}

#[test]
fn a_controller_that_has_gone_silent_does_not_keep_the_handle_back() {
    let ns = Namespace::fresh();
    let group = format!("{}.example.com", ns.name);
    let (kind, gadget) = (format!("Gadget.{group}"), manifest(&format!("{group}/v1"), "Gadget", "a"));
    ns.define(definition(&group, "Gadget"));
    ns.apply(&gadget.clone().spec(json!({"size": 1})));
    ns.set_status(&kind, "a", condition("Ready", "True", 1));

    let op = ns.send(gadget.spec(json!({"size": 2})));
    let target = &op["status"]["targets"][0];
    assert_eq!(
        [&target["phase"], &target["generation"], &target["observedGeneration"]],
        [&json!("Running"), &json!(2), &json!(1)]
    );
    ns.stays_running(&op);
    ns.set_status(&kind, "a", condition("Ready", "True", 2));
    ns.succeeds(&op);
}

#[test]
fn a_target_past_the_first_page_of_a_list_is_not_taken_for_gone() {
    let ns = Namespace::fresh();
    let lease = |name: &str| manifest("coordination.k8s.io/v1", "Lease", name);
    for index in 0..510 {
        ns.create(&lease(&format!("a-{index}")).annotation("note", r#"}]"[{\"#));
    }
    let last = ns.create(&lease("z").with(json!({"metadata": {"finalizers": ["example.com/held"]}})));
    let op = ns.submit_change(json!({"delete": reference(&last)}));
    ns.blocker(&op, "example.com/held");
    ns.stays_running(&op);
    ns.patch("Lease", "z", json!({"metadata": {"finalizers": null}}));
    ns.succeeds(&op);
}
