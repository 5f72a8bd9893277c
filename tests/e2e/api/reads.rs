//! List, watch, wait and the shapes of an answer.

use super::*;

fn get(ns: &Actor, rest: &str) -> Reply {
    ns.request("GET", &format!("{}{rest}", ns.operations())).send()
}

fn watch(ns: &Actor, query: &str) -> Watch {
    ns.request("GET", &format!("{}?watch=true&{query}", ns.operations())).watch().unwrap()
}

#[track_caller]
fn next(watch: &mut Watch) -> String {
    let event = watch.next_event();
    format!("{} {}", event["type"].as_str().unwrap(), name_of(&event["object"]))
}

#[test]
fn selectors_choose_by_label_phase_requester_and_target() {
    let ns = Namespace::fresh();
    let done = ns.succeeds(&post(&ns, &quick("a").label("tier", "web")));
    post(&ns, &held("b").label("tier", "db"));
    let requester = done["status"]["requester"].as_str().unwrap();
    for (query, expected) in [
        ("labelSelector=tier+in+(web,x)", &["a"][..]),
        ("labelSelector=!tier", &[]),
        ("fieldSelector=status.phase%3DRunning", &["b"]),
        ("fieldSelector=metadata.name!%3Db", &["a"]),
        (&format!("fieldSelector=status.requester%3D{requester}"), &["a", "b"]),
        (&format!("fieldSelector=target%3DConfigMap/{}/b", ns.name), &["b"]),
    ] {
        assert_eq!(names(&get(&ns, &format!("?{query}")).ok()), expected, "{query}");
    }
    refused(get(&ns, "?fieldSelector=spec.x%3D1"), 400, "field label not supported");
    refused(get(&ns, "?labelSelector=a+in"), 400, "labelSelector");
    refused(get(&ns, "?continue=nonsense"), 400, "continue");
    refused(get(&ns, "?resourceVersionMatch=Exact"), 422, "resourceVersion");
    refused(get(&ns, "?resourceVersion=999999999999"), 504, "Too large resource version");
    refused(get(&ns, "/absent"), 404, "not found");
}

#[test]
fn pages_show_one_moment() {
    let ns = Namespace::fresh();
    for name in ["a", "b", "d"] {
        post(&ns, &quick(name));
    }
    // Other tests' writes can push the first page's moment out of the history.
    let (first, second) = eventually_some("a second page is served", || {
        let first = get(&ns, "?limit=2").ok();
        let late = post(&ns, &quick("c"));
        let second =
            get(&ns, &format!("?limit=2&continue={}", first["metadata"]["continue"].as_str().unwrap()));
        ns.call("DELETE", &ns.path_of(&late), &Value::Null).ok();
        (second.code != 410).then(|| (first, second.ok()))
    });
    assert_eq!((names(&first), names(&second)), (vec!["a".into(), "b".into()], vec!["d".to_owned()]));
    assert_eq!(first["metadata"]["remainingItemCount"], 1);
    assert_eq!(second["metadata"], json!({"resourceVersion": version(&first)}));

    let expired = get(&ns, &format!("?continue=v1_1_{}_a", ns.name)).expect(410);
    let rest = get(&ns, &format!("?continue={}", expired["metadata"]["continue"].as_str().unwrap()));
    assert_eq!(names(&rest.ok()), ["b", "d"]);
}

#[test]
fn a_watch_sees_objects_enter_and_leave_its_selector() {
    let ns = Namespace::fresh();
    let op = ns.succeeds(&post(&ns, &quick("a").label("on", "yes")));
    let mut live = watch(&ns, "labelSelector=on%3Dyes");
    assert_eq!(next(&mut live), "ADDED a");
    for labels in [json!({"other": "x"}), json!({"on": "no"}), json!({"other": "y"}), json!({"on": "yes"})] {
        ns.patch("Operation", "a", json!({"metadata": {"labels": labels}}));
    }
    ns.delete("Operation", "a");
    let mut resumed = watch(&ns, &format!("labelSelector=on%3Dyes&resourceVersion={}", version(&op)));
    for expected in ["MODIFIED a", "DELETED a", "ADDED a", "DELETED a"] {
        assert_eq!([next(&mut live), next(&mut resumed)], [expected; 2]);
    }
}

#[test]
fn initial_events_end_with_a_bookmark_and_so_does_the_watch() {
    let ns = Namespace::fresh();
    ns.succeeds(&post(&ns, &quick("a")));
    let query =
        "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true&timeoutSeconds=1";
    let events: Vec<_> = watch(&ns, query).collect();
    assert_eq!(
        events.iter().map(|event| &event["type"]).collect::<Vec<_>>(),
        ["ADDED", "BOOKMARK", "BOOKMARK"]
    );
    assert_eq!(events[1]["object"]["metadata"]["annotations"]["k8s.io/initial-events-end"], "true");
    assert_eq!(events[2]["object"]["kind"], "Operation");
    refused(get(&ns, "?watch=true&sendInitialEvents=true"), 422, "NotOlderThan");
}

#[test]
fn a_version_that_is_too_old_is_an_error_within_the_stream() {
    let ns = Namespace::fresh();
    let events: Vec<_> = watch(&ns, "resourceVersion=1").collect();
    assert_eq!(events.len(), 1, "{events:?}");
    assert_eq!((&events[0]["type"], &events[0]["object"]["code"]), (&json!("ERROR"), &json!(410)));
}

#[test]
fn metadata_clients_get_metadata_alone() {
    let ns = Namespace::fresh();
    post(&ns, &quick("a"));
    let accepting = |rest: &str, accept: &str| {
        ns.request("GET", &format!("{}{rest}", ns.operations())).header("accept", accept)
    };
    let shape =
        |kind| format!("application/vnd.kubernetes.protobuf,application/json;as={kind};g=meta.k8s.io;v=v1");
    let list = accepting("", &shape("PartialObjectMetadataList")).send().ok();
    let one = accepting("/a", &shape("PartialObjectMetadata")).send().ok();
    let event = accepting("?watch=1", &shape("PartialObjectMetadata")).watch().unwrap().next_event();
    for object in [&list["items"][0], &one, &event["object"]] {
        assert_eq!((&object["kind"], name_of(object)), (&json!("PartialObjectMetadata"), "a".into()));
        assert_eq!(object["spec"], Value::Null);
    }
    refused(accepting("/a", "application/vnd.kubernetes.protobuf").send(), 406, "application/json");
}

#[test]
fn wait_answers_when_time_is_up_and_when_it_is_done() {
    let ns = Namespace::fresh();
    let op = post(&ns, &held("a"));
    assert_eq!(get(&ns, "/a/wait?timeoutSeconds=0").ok()["status"]["phase"], "Running");
    std::thread::scope(|scope| {
        let started = std::time::Instant::now();
        let waiter = scope.spawn(|| get(&ns, "/a/wait?timeoutSeconds=9999").ok());
        ns.stays_running(&op);
        release(&ns, "a");
        let phase = &waiter.join().unwrap()["status"]["phase"];
        assert!(phase == "Succeeded" || started.elapsed().as_secs() >= 50, "{phase}");
    });
    refused(get(&ns, "/a/wait?timeoutSeconds=soon"), 400, "timeoutSeconds");
    refused(get(&ns, "/absent/wait"), 404, "not found");
}

#[test]
fn longrunning_has_only_the_fields_of_googles_message() {
    let ns = Namespace::fresh();
    let keys = |handle: &Value| handle.as_object().unwrap().keys().cloned().collect::<Vec<_>>().join(" ");
    ns.succeeds(&post(&ns, &quick("good")));
    let good = get(&ns, "/good/longrunning").ok();
    assert_eq!(keys(&good), "done metadata name response");
    assert_eq!(good["name"], format!("namespaces/{}/operations/good", ns.name));
    assert_eq!(good["response"]["@type"], "type.googleapis.com/google.protobuf.Struct");
    assert_eq!(good["response"]["value"]["targets"][0]["name"], "good");

    let op = post(&ns, &held("bad"));
    let running = get(&ns, "/bad/longrunning").ok();
    assert_eq!((keys(&running).as_str(), &running["done"]), ("done metadata name", &json!(false)));
    ns.call("POST", &format!("{}/cancel", ns.path_of(&op)), &json!({"name": running["name"]})).expect(200);
    let bad = get(&ns, "/bad/longrunning").ok();
    assert_eq!(keys(&bad), "done error metadata name");
    assert_eq!(
        (&bad["error"]["code"], &bad["error"]["details"][0]["reason"]),
        (&json!(1), &json!("Cancelled"))
    );
}
