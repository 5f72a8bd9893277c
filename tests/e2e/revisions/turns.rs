//! One revision runs at a time.

use super::*;

#[test]
fn a_newer_revision_supersedes_the_older_and_prunes_what_that_made() {
    let ns = Namespace::fresh();
    let older = revise(&ns, "onFailure=Rollback", &[settings("a", "1"), deployment("web").gated()]).ok();
    assert_refused(revise(&ns, "ifBusy=Refuse", &[settings("a", "2")]), 409, "release shop is busy");
    assert!(
        ns.kubectl_op(&["delete", "--release=shop", "--if-busy=refuse"]).exits(2).stderr.contains("is busy")
    );
    revise(&ns, "", &[settings("a", "2").label("not", "a label")]).expect(422);
    ns.stays_running(&older);

    let newer = ship(&ns, &[settings("a", "2")]);
    let status = ns.fails(&older, "Superseded")["status"].take();
    assert_eq!(
        (&status["error"]["supersededBy"]["operation"], &status["rollback"]),
        (&newer["metadata"]["name"], &Value::Null)
    );
    assert_eq!((ns.find("Deployment", "web"), &newer["status"]["revision"]), (None, &json!(2)));
}

#[test]
fn revisions_that_wait_run_in_order_and_only_the_first_is_an_install() {
    let ns = Namespace::fresh();
    let manifests = |version| {
        let hooks = [
            hook(settings("installed", version), "pre-install"),
            hook(settings("upgraded", version), "pre-upgrade"),
        ];
        [&hooks[..], &[settings("a", version), settings(&format!("only-{version}"), "")]].concat()
    };
    let first = revise(&ns, "", &[manifests("1"), vec![deployment("web").gated()]].concat()).ok();
    let waiting = ["2", "3"].map(|version| revise(&ns, "ifBusy=Wait", &manifests(version)).ok());
    assert!(ns.blocker(&waiting[1], "ReleaseBusy")["message"].as_str().unwrap().contains(&name_of(&first)));
    ns.open_gates("app=web", 1);
    let numbers = [&first, &waiting[0], &waiting[1]].map(|op| ns.succeeds(op)["status"]["revision"].take());
    assert_eq!(numbers, [1, 2, 3]);
    assert_eq!(["installed", "upgraded", "a"].map(|name| value_of(&ns, name)), ["1", "3", "3"]);
    assert_eq!(held(&ns), ["a", "only-3"]);
}

#[test]
fn of_many_at_once_the_last_stands() {
    let ns = Namespace::fresh();
    let submit = |version: usize| {
        revise(&ns, "", &[settings("a", &version.to_string()), settings(&format!("only-{version}"), "")]).ok()
    };
    let ops = std::thread::scope(|scope| {
        [0, 1, 2].map(|it| scope.spawn(move || submit(it))).map(|it| it.join().unwrap())
    });
    ops.iter().for_each(|op| drop(ns.verdict(op)));
    let last = ops.iter().position(|op| op["metadata"]["name"] == status(&ns)["operation"]).unwrap();
    ns.succeeds(&ops[last]);
    assert_eq!(
        (value_of(&ns, "a"), held(&ns)),
        (json!(last.to_string()), vec!["a".into(), format!("only-{last}")])
    );
    assert_eq!(ns.list("ConfigMap", "").iter().filter(|it| name_of(it).starts_with("only-")).count(), 1);
}

#[test]
fn a_bad_revision_that_is_retried_while_it_runs_ends_on_the_last_good_one() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "good"), deployment("web")]);
    let bad = [settings("a", "bad"), settings("extra", ""), deployment("web").image(MISSING_IMAGE)];
    let first = revise(&ns, "onFailure=Rollback", &bad).ok();
    let second = revise(&ns, "onFailure=Rollback&failAfterBlockedSeconds=2", &bad).ok();
    ns.fails(&first, "Superseded");
    assert_eq!(ns.fails(&second, "Blocked")["status"]["rollback"]["phase"], "Succeeded");
    assert_eq!(ns.get("Deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"], IMAGE_1);
    assert_eq!((value_of(&ns, "a"), ns.find("ConfigMap", "extra")), (json!("good"), None));
    let last = status(&ns)["history"][3].take();
    assert_eq!(
        json!([last["action"], last["sourceRevision"], last["phase"]]),
        json!(["Undo", 3, "Succeeded"])
    );
}

#[test]
fn a_revision_that_waits_can_time_out_and_then_rolls_nothing_back() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "1")]);
    let running = revise(&ns, "", &[settings("a", "2"), deployment("web").gated()]).ok();
    let waiting = revise(&ns, "ifBusy=Wait&timeoutSeconds=2&onFailure=Rollback", &[settings("a", "3")]).ok();
    assert_eq!(ns.fails(&waiting, "Timeout")["status"]["rollback"], Value::Null);
    assert_eq!((value_of(&ns, "a"), &ns.refresh(&running)["status"]["done"]), (json!("2"), &json!(false)));
}

#[test]
fn a_large_prune_is_refused_before_the_running_revision_is_superseded() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("a", "1")]);
    let many = Vec::from_iter(
        ["a", "b", "c", "d"].map(|name| settings(name, "2")).into_iter().chain([deployment("web").gated()]),
    );
    let running = revise(&ns, "", &many).ok();
    assert_refused(revise(&ns, "", &many[..1]), 422, "4 of the 5 objects");
    assert_eq!(ns.refresh(&running)["status"]["done"], false);
}

#[test]
fn a_patch_that_has_waited_does_not_undo_a_hotfix() {
    let ns = Namespace::fresh();
    let patched = ns.apply(&settings("patched", "1"));
    let running = revise(&ns, "", &[deployment("web").gated()]).ok();
    let patch = reference(&patched).with(json!({"type": "Merge", "body": {"data": {"value": "2"}}}));
    let changes = json!([{"apply": settings("a", "1")}, {"patch": patch}]);
    let release = json!({"name": "shop", "ifBusy": "Wait", "allowLargePrune": true});
    let waiting = ns.submit(json!({"release": release, "changes": changes}));
    ns.patch("ConfigMap", "patched", json!({"data": {"value": "hotfix"}}));
    ns.open_gates("app=web", 1);
    ns.succeeds(&running);
    ns.fails(&waiting, "Superseded");
    assert_eq!(value_of(&ns, "patched"), "hotfix");
}

#[test]
fn a_migration_does_not_start_beside_the_one_of_the_revision_that_it_supersedes() {
    let ns = Namespace::fresh();
    let older = revise(&ns, "", &[settings("a", "1"), job("migrate-1", "sleep 999")]).ok();
    ns.wait_for("Job", "migrate-1", |job| job["status"]["ready"] == 1);
    let newer = revise(&ns, "", &[settings("a", "2"), job("migrate-2", "exit 0")]).ok();
    ns.fails(&older, "Superseded");
    let blocker = ns.blocker(&newer, "JobRunning");
    assert_eq!((ns.find("Job", "migrate-2"), value_of(&ns, "a")), (None, json!("1")));
    let command = blocker["message"].as_str().unwrap().split_once("kubectl ").unwrap().1;
    ns.kubectl(&Vec::from_iter(command.split(' '))).ok();
    ns.succeeds(&newer);
}
