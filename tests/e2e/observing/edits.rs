//! The further writes that the label `all` gives handles.

use super::{create, label, observed, told};
use crate::harness::*;

#[test]
fn deletions_scaling_and_other_kinds_get_handles_that_name_their_writers() {
    let ns = Namespace::fresh();
    ns.create(&config_map("used", json!({"mode": "a"})));
    ns.create(&config_map("unused", json!({"mode": "a"})));
    ns.create(&deployment("web").container(json!({"envFrom": [{"configMapRef": {"name": "used"}}]})));
    label(&ns, "all");
    let bob = ns.user("bob");
    ns.grant_role(&bob, "edit");
    let run = |line: &str| bob.kubectl(&Vec::from_iter(line.split(' '))).exits(0).stderr;
    let handle = |line: &str, action: &str| {
        let op = ns.succeeds(&told(&run(line)));
        assert_eq!(
            [&op["status"]["requester"], &op["status"]["targets"][0]["action"]],
            ["bob", action],
            "{op:#}"
        );
        op
    };
    let diff = |op: &Value| ns.kubectl_op(&["diff", "--operation", &name_of(op)]).exits(1).stdout;

    ns.succeeds(&create(&bob, &service("web")));
    handle("create cronjob nightly --image=localhost/app:1 --schedule=@yearly", "Created");
    handle("set image deploy/web app=localhost/app:2", "Changed");
    let scaled = handle("scale deploy/web --replicas=2", "Changed");
    assert!(diff(&scaled).contains("spec.replicas\n  - 1\n  + 2"), "{}", diff(&scaled));
    let edited = handle(r#"patch configmap used -p {"data":{"mode":"b"}}"#, "Changed");
    assert!(diff(&edited).contains("data.mode\n  - a\n  + b"), "{}", diff(&edited));
    let deleted = handle("delete deploy/web", "Deleted");

    assert_eq!(run(r#"patch configmap unused -p {"data":{"mode":"b"}}"#), "");
    assert_eq!(run("label service web team=shop"), "");
    bob.kubectl_op(&["rollback", &name_of(&deleted)]).ok();
    assert_eq!(ns.get("Deployment", "web")["spec"]["replicas"], 2);
    bob.kubectl_op(&["scale", "deploy/web", "--replicas=1"]).ok();
    bob.kubectl_op(&["delete", "service/web"]).ok();
    std::thread::sleep(std::time::Duration::from_secs(4));
    assert_eq!(observed(&ns).len(), 6);
}
