//! A Secret's value, sent in every way that we can think of, must come back in none.

use std::cell::RefCell;

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbox::Replica;

use super::caller::Door;
use super::records::{RECORDS, blob_secrets, items, unpack};
use crate::harness::*;

/// Every value holds it.
const CANARY: &str = "canary~7f3a9c1e5b";

fn value(suffix: &str) -> String {
    format!("{CANARY}-{suffix}")
}

fn encoded(suffix: &str) -> String {
    BASE64_STANDARD.encode(value(suffix))
}

/// Whether it is there as text, as base64 at any alignment, or as a list of bytes as Go prints one.
fn shows_canary(text: &str) -> bool {
    let in_base64 = (0..3).map(|skip| BASE64_STANDARD.encode(&CANARY[skip..skip + 15]));
    let bytes = |show: fn(u8) -> String, between| CANARY.bytes().map(show).collect::<Vec<_>>().join(between);
    let forms = [CANARY.into(), bytes(|it| it.to_string(), " "), bytes(|it| format!("{it:#x}"), ", ")];
    in_base64.chain(forms).any(|form| text.contains(&form))
}

#[track_caller]
fn assert_clean(place: &str, text: &str) {
    let line = text.lines().find(|line| shows_canary(line));
    assert!(line.is_none(), "the canary is in {place}: {line:?}");
}

fn patch(name: &str, patch_type: &str, body: Value) -> Value {
    json!({"patch": {"apiVersion": "v1", "kind": "Secret", "name": name, "type": patch_type, "body": body}})
}

fn accepted() -> Vec<Value> {
    let last_applied = secret("vault", json!({"key": value("annotated")})).to_string();
    vec![
        json!({"apply": secret("vault", json!({"key": value("created")}))}),
        json!({"apply": secret("vault", Value::Null).with(json!({"data": {"key": encoded("applied")}}))}),
        json!({"apply": secret("vault", json!({"key": value("recreated")})), "recreate": "Always"}),
        patch("vault", "Merge", json!({"stringData": {"key": value("merged")}})),
        patch(
            "vault",
            "Merge",
            json!({}).annotation("kubectl.kubernetes.io/last-applied-configuration", &last_applied),
        ),
        patch("vault", "JSON", json!([{"op": "replace", "path": "/data/key", "value": encoded("replaced")}])),
        json!({"track": reference(&secret("vault", Value::Null)), "until": {"milestone": "Ready"}}),
        patch("vault", "Strategic", json!({"data": {"key": encoded("strategic")}})),
    ]
}

/// The API server quotes the value, or the whole Secret, in many of its answers to these.
fn rejected() -> Vec<Value> {
    let fresh = |more: Value| json!({"apply": secret("fresh", json!({"key": value("rejected")})).with(more)});
    vec![
        fresh(json!({"data": {"other": value("not base64")}})),
        fresh(json!({"data": {"other": [value("in a list")]}})),
        fresh(json!({"data": value("not a map")})),
        fresh(json!({"stringData": {"key": {"nested": value("nested")}}})),
        fresh(json!({"stringData": value("not a map")})),
        fresh(json!({"stringDate": {"key": value("misspelt")}})),
        fresh(json!({"type": "kubernetes.io/tls"})),
        fresh(
            json!({"type": "kubernetes.io/dockerconfigjson", "stringData": {".dockerconfigjson": value("json")}}),
        ),
        fresh(json!({"metadata": {"labels": {"policy": "deny"}}})),
        json!({"apply": secret("sealed", json!({"key": value("conflict")}))}),
        patch("sealed", "Merge", json!({"stringData": {"key": value("immutable")}})),
        patch("vault", "Merge", json!({"data": {"key": value("not base64")}})),
        patch("vault", "Merge", json!({"data": {"other": 7}})),
        patch("vault", "Strategic", json!({"data": {"$patch": value("directive")}})),
        patch("vault", "Strategic", json!({"data": [value("in a list")]})),
        patch("vault", "JSON", json!([{"op": "test", "path": "/data/key", "value": encoded("guess")}])),
        patch("vault", "JSON", json!([{"op": "add", "path": "/data/a/b", "value": encoded("no path")}])),
        patch("vault", "JSON", json!([{"op": "copy", "from": "/data/key", "path": "/immutable"}])),
        patch("vault", "JSON", json!({"data": {"key": encoded("not a list")}})),
        patch("vault", "JSON", json!([value("not a step")])),
    ]
}

/// Admission that quotes the Secret, in a denial or a warning.
fn install_indiscreet_policies(ns: &Namespace) {
    for (label, action) in [("deny", "Deny"), ("warn", "Warn")] {
        let object = |kind: &str, spec: Value| {
            let version = "admissionregistration.k8s.io/v1";
            ns.create(
                &json!({"apiVersion": version, "kind": kind, "metadata": {"name": label}, "spec": spec}),
            );
        };
        let rule =
            json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["secrets"]});
        object(
            "ValidatingAdmissionPolicy",
            json!({
                "matchConstraints": {"resourceRules": [rule], "objectSelector": {"matchLabels": {"policy": label}}},
                "validations": [{"expression": "false", "messageExpression": "'weak: ' + string(object.data.key)"}],
            }),
        );
        object(
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": label, "validationActions": [action]}),
        );
        let probe = secret("probe", json!({"key": value("probe")})).label("policy", label);
        eventually("the policy quotes the Secret", || {
            let reply = ns.call("POST", &format!("{}?dryRun=All", ns.collection("Secret")), &probe);
            shows_canary(&format!("{:?} {}", reply.headers, reply.body["message"]))
        });
    }
}

pub fn a_secret_value_shows_nowhere(ns: &Namespace, replica: &Replica) {
    install_indiscreet_policies(ns);
    ns.create(&secret("sealed", json!({"key": value("sealed")})).with(json!({"immutable": true})));
    let version = ns.call("GET", RECORDS, &Value::Null).ok()["metadata"]["resourceVersion"].clone();
    let from = format!("watch=true&resourceVersion={}", version.as_str().unwrap());
    let watch = |path: &str| ns.request("GET", &format!("{path}?{from}")).watch().unwrap();
    let (operations, records) = (watch(&ns.operations()), watch(RECORDS));

    let heard = RefCell::new(String::new());
    let hear = |reply: Reply| {
        heard.borrow_mut().push_str(&format!("{:?} {}\n", reply.headers, reply.text));
        reply
    };
    let post = |query: &str, op: &Value| hear(ns.call("POST", &format!("{}{query}", ns.operations()), op));
    let submit = |spec: Value| post("", &operation("op-", spec));
    let roll_back = |op: &Value| hear(ns.call("POST", &format!("{}/rollback", ns.path_of(op)), &Value::Null));
    let stored = || ns.get("Secret", "vault")["data"]["key"].clone();

    let written: Vec<_> =
        accepted().into_iter().map(|it| ns.succeeds(&submit(json!({"changes": [it]})).ok())).collect();
    assert_eq!(stored(), encoded("strategic"));
    assert_eq!(roll_back(&written[3]).code, 409);
    ns.succeeds(&roll_back(&written[7]).ok());
    assert_eq!(stored(), encoded("replaced"));
    let deleted =
        ns.succeeds(&submit(json!({"changes": [{"delete": reference(&secret("vault", Value::Null))}]})).ok());
    ns.succeeds(&roll_back(&deleted).ok());
    assert_eq!(stored(), encoded("replaced"));

    // As `kubectl apply` sends it, with the bodies in an annotation as well.
    let warned = secret("warned", json!({"key": value("warned")})).label("policy", "warn");
    let op = operation("applied", json!({"changes": [{"apply": warned}]}));
    let op = op.clone().annotation("kubectl.kubernetes.io/last-applied-configuration", &op.to_string());
    post("?dryRun=All", &op).ok();
    assert!(ns.succeeds(&post("", &op).ok())["status"]["warnings"][0].is_string());
    ns.succeeds(&hear(ns.post_manifests("", &[secret("plain", json!({"key": value("plain")}))])).ok());
    let broken = format!("apiVersion: v1\nkind: Secret\nstringData:\n  key: {}: [\n", value("yaml"));
    assert_eq!(
        hear(ns.request("POST", &ns.operations()).body("application/yaml", broken).send()).code / 100,
        4
    );

    // An answer that blames the API server is retried, and shown as a blocker until the deadline.
    let is_turned_down = |changes: Value| {
        let reply = submit(json!({"changes": changes, "progressDeadlineSeconds": 2}));
        reply.code / 100 == 4 || ns.verdict(&reply.ok())["status"]["phase"] == "Failed"
    };
    for change in rejected() {
        assert!(is_turned_down(json!([change])), "{change}");
        // After another change on the same target, it is refused only once the handle is out.
        let name = change["patch"]["name"].as_str().or(change["apply"]["metadata"]["name"].as_str()).unwrap();
        let gate = json!({"track": reference(&secret(name, Value::Null))});
        let first = if name == "fresh" { json!({"delete": gate["track"]}) } else { gate };
        assert!(is_turned_down(json!([first, change.clone().with(json!({"stage": 1}))])), "{change}");
    }
    let expect = json!({"expect": {"data": {"key": encoded("awaited")}}});
    let expecting = json!({"track": reference(&secret("vault", Value::Null)).with(expect)});
    ns.fails(&submit(json!({"changes": [expecting], "timeoutSeconds": 1})).ok(), "Timeout");
    let revise = |version: &str| {
        let hook = secret("hooked", json!({"key": value("hook")}))
            .annotation("helm.sh/hook", "pre-upgrade,pre-rollback,pre-delete");
        let manifests = [hook, secret(version, json!({"key": value(version)}))];
        let file = ns.manifest_file("app.yaml", &manifests);
        let diff = ns.kubectl_op(&["diff", "--release=shop", "-f", &file]).exits(1);
        assert_clean("a diff", &(diff.stdout + &diff.stderr));
        ns.succeeds(&hear(ns.post_manifests("release=shop", &manifests)).ok());
    };
    ["one", "two"].into_iter().for_each(revise);
    for options in [json!({"toRevision": 1}), json!({"remove": true})] {
        hear(ns.call("GET", &ns.collection("Release"), &Value::Null)).ok();
        ns.succeeds(&submit(json!({"release": options.with(json!({"name": "shop"}))})).ok());
    }
    let last = json!({"apply": secret("last", json!({"key": value("last")}))});
    let last = ns.succeeds(&post("", &operation("last", json!({"changes": [last]}))).ok());

    hear(ns.call("GET", &format!("{}/longrunning", ns.path_of(&last)), &Value::Null)).ok();
    hear(ns.call("GET", &ns.operations(), &Value::Null)).ok();
    assert_clean("a response", &heard.borrow());
    // The watches show every state that was ever stored, those of withdrawn records too.
    let until_last = |watch: Watch| {
        let version = &last["metadata"]["resourceVersion"];
        watch
            .map(|event| event["object"].clone())
            .take_while(move |it| it["metadata"]["resourceVersion"] != *version)
    };
    until_last(operations).for_each(|op| assert_clean("a watch event", &op.to_string()));
    let records: Vec<_> = until_last(records).filter(|record| name_of(record) != "barrier").collect();
    assert!(records.len() > 50);
    for record in records {
        assert_clean("a record", &record.to_string());
        let blobs = record["blobs"].as_object().into_iter().flat_map(|blobs| blobs.values());
        blobs.chain([&record["state"]]).for_each(|packed| assert_clean("a record", &unpack(packed)));
    }
    let events = json!(items(&ns.cluster, "/api/v1/events")).to_string();
    assert!(events.contains("WriteRejected"));
    assert_clean("an Event", &events.replace("},{", "\n"));
    assert_clean("a metric", &Door::replica(&ns.cluster, replica).metrics());
    assert_clean("the log", &ns.cluster.server_log());
    // The search works: it finds the values where they belong.
    let secrets = blob_secrets(&ns.cluster, &ns.name);
    assert!(
        secrets
            .iter()
            .flat_map(|it| it["data"].as_object().unwrap().values())
            .any(|it| shows_canary(&unpack(it)))
    );
}
