//! Notifications, as `notifications/receiver.py` gets them. It notes only what the public packages accept.

mod statuses;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use sandbox::{Authority, Process};
use tempfile::TempDir;

use super::caller::Door;
use crate::harness::*;

const KEY: &str = "whsec_c2lnbmluZyBrZXkgb2YgdGhlIHRlc3Rz";

struct Receiver {
    folder: TempDir,
    url: String,
    _process: Process,
}

impl Receiver {
    /// With a certificate and its key, it speaks TLS.
    fn start(cluster: &Cluster, tls: &[&Path]) -> Self {
        let (folder, mut command) = (TempDir::new().unwrap(), Command::new(python()));
        command
            .args(["-B", concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/faults/notifications/receiver.py")]);
        command.arg(folder.path()).arg(KEY).args(tls);
        let mut process = cluster.sandbox().run(&format!("receiver-{}", tls.len()), command).unwrap();
        let port: u16 = eventually_some("the receiver listens", || {
            assert!(process.is_running(), "{}", process.last_lines());
            fs::read_to_string(folder.path().join("port")).ok()?.parse().ok()
        });
        Self {
            folder,
            url: format!("{}://127.0.0.1:{port}", if tls.is_empty() { "http" } else { "https" }),
            _process: process,
        }
    }

    /// `None` is to accept.
    fn answer(&self, sink: &str, answer: Option<&str>) {
        let (orders, draft) = (self.folder.path().join(sink), self.folder.path().join("draft"));
        match answer {
            Some(answer) => fs::write(&draft, answer).and_then(|()| fs::rename(draft, orders)).unwrap(),
            None => fs::remove_file(orders).unwrap(),
        }
    }

    fn requests(&self, sink: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.folder.path().join("requests")).unwrap_or_default();
        text.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|it| it["path"] == format!("/{sink}"))
            .collect()
    }

    /// Waits for a request about this Operation that got this answer.
    #[track_caller]
    fn gets(&self, sink: &str, op: &Value, answer: &str) -> Value {
        let is_it = |it: &Value| it["id"] == op["metadata"]["uid"] && it["answer"] == answer;
        eventually_some(&format!("{sink} answers {answer} for {}", name_of(op)), || {
            self.requests(sink).into_iter().find(is_it)
        })
    }

    /// Makes a sink for this namespace, which sends to the path of its name.
    fn sink(&self, ns: &Actor, name: &str, spec: Value) {
        set_secret(
            ns,
            name,
            json!({"url": format!("{}/{name}\n", self.url), "signingKey": KEY, "token": "the-token"}),
        );
        add_sink(ns, name, spec);
    }
}

fn set_secret(ns: &Actor, name: &str, data: Value) {
    ns.within("kube-operations").apply(&secret(name, data));
}

fn add_sink(ns: &Actor, name: &str, spec: Value) {
    let spec = json!({"secretName": name, "namespaces": [ns.namespace]}).with(spec);
    ns.apply(&json!({"apiVersion": "rules.kube-operations.dev/v1", "kind": "NotificationSink", "metadata": {"name": name}, "spec": spec}));
}

#[track_caller]
fn complains(ns: &Actor, sink: &str, text: &str) {
    let says = |it: &Value| it["status"]["lastError"].as_str().is_some_and(|error| error.contains(text));
    let status = ns.wait_for("NotificationSink", sink, says)["status"].take();
    assert!(
        status["conditions"][0]["status"] == "False" && !status.to_string().contains("127.0.0.1"),
        "{status:#}"
    );
}

fn succeed(ns: &Actor, name: &str, labels: Value) -> Value {
    let spec = json!({"changes": [{"apply": config_map(name, json!({"secret": "canary"}))}]});
    let op = operation(name, spec)
        .with(json!({"metadata": {"labels": labels, "annotations": {"private": "canary"}}}));
    ns.succeeds(&ns.call("POST", &ns.operations(), &op).expect(201))
}

/// For other kinds of install.
pub fn a_sink_delivers(cluster: &Cluster, admin: &Actor, submitter: &Actor) {
    let receiver = Receiver::start(cluster, &[]);
    receiver.sink(admin, "all", json!({}));
    receiver.gets("all", &succeed(submitter, "told", json!({})), "204");
}

#[test]
fn no_notification_is_lost_and_a_bad_sink_says_why() {
    let cluster = Cluster::private(Setup { replicas: 2, ..Setup::default() });
    let receiver = Receiver::start(&cluster, &[]);
    sinks_get_what_they_select(&cluster.namespace(), &cluster.namespace(), &receiver);
    a_bad_sink_says_why_and_delivers_once_it_is_mended(&cluster.namespace(), &receiver);
    events_come_once_and_before_the_verdict(&cluster.namespace(), &receiver);
    a_receiver_that_is_gone_gets_nothing_until_the_secret_is_edited(&cluster.namespace(), &receiver);
    statuses::a_commit_shows_its_latest_deploy(&cluster.namespace(), &cluster.namespace(), &receiver);
    nothing_is_lost(&cluster, &receiver);
}

fn sinks_get_what_they_select(ns: &Namespace, elsewhere: &Namespace, receiver: &Receiver) {
    let earlier = succeed(ns, "earlier", json!({}));
    std::thread::sleep(std::time::Duration::from_secs(1));
    receiver.sink(ns, "all", json!({}));
    receiver.sink(ns, "team", json!({"selector": {"matchLabels": {"team": "shop"}}}));
    receiver.sink(ns, "chat", json!({"phases": ["Failed"], "format": "Slack"}));
    succeed(elsewhere, "elsewhere", json!({}));
    let good = succeed(ns, "good", json!({"team": "shop"}));
    let loud = ns.user("<!channel> @here");
    ns.grant_role(&loud, "edit");
    let bad = loud.submit_change(json!({"apply": deployment("web").gated()}));
    let bad = loud.call("POST", &format!("{}/cancel", ns.path_of(&bad)), &Value::Null).ok();

    let event = receiver.gets("all", &good, "204");
    assert_eq!([&event["type"], &event["subject"]], ["dev.kube-operations.operation.succeeded.v1", "good"]);
    assert_eq!(event["event"], event["id"]);
    assert_eq!(
        event["data"],
        json!({"name": "good", "namespace": ns.name, "labels": {"team": "shop"}, "status": good["status"]})
    );
    assert_eq!(receiver.gets("all", &bad, "204")["type"], "dev.kube-operations.operation.failed.v1");
    receiver.gets("team", &good, "204");
    let text = receiver.gets("chat", &bad, "204")["slack"]["text"].as_str().unwrap().to_owned();
    assert!(
        text.starts_with("Failed (Cancelled)")
            && text.contains("&lt;!channel&gt;")
            && !text.contains('<')
            && !text.contains("@here"),
        "{text}"
    );

    // Neither an edit of an Operation nor a wider selection sends an old verdict.
    ns.patch("Operation", &name_of(&earlier), json!({"metadata": {"labels": {"team": "shop"}}}));
    ns.patch("Operation", "good", json!({"metadata": {"labels": {"edited": "yes"}}}));
    std::thread::sleep(std::time::Duration::from_secs(1));
    ns.patch("NotificationSink", "chat", json!({"spec": {"phases": null}}));
    ns.wait_for("NotificationSink", "chat", |it| it["status"]["observedGeneration"] == 2);
    let last = succeed(ns, "last", json!({"team": "shop"}));
    assert_eq!(
        ["all", "team", "chat"].map(|sink| (
            receiver.gets(sink, &last, "204"),
            receiver.requests(sink).len()
        )
            .1),
        [3, 2, 2]
    );
    ns.wait_for("NotificationSink", "all", |it| it["status"]["lastDeliveryTime"].is_string());
}

fn a_bad_sink_says_why_and_delivers_once_it_is_mended(ns: &Namespace, receiver: &Receiver) {
    add_sink(ns, "bad", json!({}));
    complains(ns, "bad", "the Secret bad does not exist");
    let op = succeed(ns, "owed", json!({}));
    let authority = Authority::create(receiver.folder.path(), "receivers").unwrap();
    let certificate = authority.server(&["127.0.0.1"]).unwrap();
    let secure = Receiver::start(&ns.cluster, &[&certificate.cert, &certificate.key]);
    let (url, secure_url) = (format!("{}/bad", receiver.url), format!("{}/bad", secure.url));
    let [right, wrong] =
        [&authority, ns.cluster.sandbox().client_ca()].map(|it| fs::read_to_string(it.cert()).unwrap());
    receiver.answer("bad", Some("307"));
    for (data, complaint) in [
        (json!({"address": url}), "has no key url"),
        (json!({"url": "ftp://127.0.0.1/"}), "no http or https URL"),
        (json!({"url": url, "signingKey": "plain"}), "signingKey"),
        (json!({"url": url, "signingKey": KEY}), "307 Temporary Redirect, and no redirect is followed"),
        (json!({"url": secure_url, "signingKey": KEY, "ca.crt": wrong}), "certificate"),
    ] {
        set_secret(ns, "bad", data);
        complains(ns, "bad", complaint);
    }
    set_secret(ns, "bad", json!({"url": secure_url, "signingKey": KEY, "ca.crt": right}));
    secure.gets("bad", &op, "204");
    ns.wait_for("NotificationSink", "bad", |it| it["status"]["conditions"][0]["status"] == "True");
    assert_eq!(receiver.requests("redirected"), [""; 0]);
    assert!(!ns.cluster.server_log().contains(&url));

    drop(secure);
    succeed(ns, "refused", json!({}));
    complains(ns, "bad", "connection refused");
}

fn events_come_once_and_before_the_verdict(ns: &Namespace, receiver: &Receiver) {
    let events = json!(["Started", "Blocked", "AwaitingApproval"]);
    receiver.sink(ns, "events", json!({"events": events, "excludeReasons": ["Cancelled"]}));
    ns.wait_for("NotificationSink", "events", |it| it["status"]["since"].is_string());
    let told = |count: usize| {
        let requests = eventually_some("the events come", || {
            Some(receiver.requests("events")).filter(|it| it.len() >= count)
        });
        Vec::from_iter(
            requests.iter().map(|it| it["type"].as_str().unwrap().split('.').nth(3).unwrap().to_owned()),
        )
    };
    let held = ns.submit(json!({"changes": [{"apply": config_map("held", json!({}))}], "approval": {}}));
    assert_eq!(told(2), ["started", "awaitingapproval"]);
    ns.call("POST", &format!("{}/cancel", ns.path_of(&held)), &Value::Null).ok();
    let slow = ns.submit_change(json!({"apply": deployment("web").gated()}));
    told(3);
    ns.open_gates("app=web", 1);
    ns.succeeds(&slow);
    assert_eq!(told(4), ["started", "awaitingapproval", "started", "succeeded"]);
}

fn a_receiver_that_is_gone_gets_nothing_until_the_secret_is_edited(ns: &Namespace, receiver: &Receiver) {
    receiver.answer("gone", Some("410"));
    receiver.sink(ns, "gone", json!({}));
    let first = succeed(ns, "first", json!({}));
    complains(ns, "gone", "nothing more is sent");
    let second = succeed(ns, "second", json!({}));
    std::thread::sleep(std::time::Duration::from_secs(2));
    assert_eq!(receiver.requests("gone").len(), 1);
    set_secret(ns, "gone", json!({"url": format!("{}/moved", receiver.url), "signingKey": KEY}));
    for op in [&first, &second] {
        receiver.gets("moved", op, "204");
    }
}

fn nothing_is_lost(cluster: &Arc<Cluster>, receiver: &Receiver) {
    let (ns, replicas) = (cluster.namespace(), cluster.server().replicas());
    receiver.answer("failing", Some("500"));
    receiver.answer("hanging", Some("hang"));
    ["failing", "hanging", "sound"].iter().for_each(|sink| receiver.sink(&ns, sink, json!({})));
    let spec = json!({"changes": [{"apply": config_map("brief", json!({}))}], "ttlSecondsAfterFinished": 0});
    let (brief, deleted) = (ns.submit(spec), succeed(&ns, "deleted", json!({})));
    for op in [&brief, &deleted] {
        receiver.gets("sound", op, "204");
        receiver.gets("failing", op, "500");
        receiver.gets("hanging", op, "hang");
    }
    complains(&ns, "failing", "500 Internal Server Error");
    complains(&ns, "hanging", "did not answer within 20 s");
    let total =
        |series: &str| replicas.iter().map(|it| Door::replica(cluster, it).metric(series)).sum::<f64>();
    assert_eq!(total(r#"notifications_pending{sink="hanging"}"#), 2.0);
    assert_eq!(total(r#"notifications_total{sink="sound",result="delivered"}"#), 2.0);
    assert!(total(r#"notifications_total{sink="failing",result="failed"}"#) >= 2.0);

    ns.call("DELETE", &ns.path_of(&deleted), &Value::Null).ok();
    receiver.answer("failing", None);
    receiver.gets("failing", &deleted, "204");
    receiver.gets("failing", &brief, "204");

    let is_sender = |it: &&Arc<sandbox::Replica>| {
        Door::replica(cluster, it).metric(r#"notifications_pending{sink="hanging"}"#) > 0.0
    };
    replicas.iter().find(is_sender).unwrap().kill();
    receiver.answer("hanging", None);
    receiver.gets("hanging", &brief, "204");
    eventually("it expires once it is delivered", || {
        ns.call("GET", &ns.path_of(&brief), &Value::Null).code == 404
    });
    assert_eq!(receiver.requests("sound").len(), 2);
}
