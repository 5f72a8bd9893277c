//! The ServiceMonitor, the alerts and the dashboard, against what a server really exports.

use std::collections::BTreeSet;

use k8s_openapi::api::core::v1::Secret;
use sandbox::Port;

use super::rendered;
use crate::harness::*;

fn metric_names(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words
        .filter(|it| it.starts_with("kube_operations_") || it.starts_with("aggregator_"))
        .map(Into::into)
        .collect()
}

/// Reads a key of a Secret as the Prometheus operator would, once it is filled in.
fn secret_key(server: &Actor, selector: &Value) -> String {
    let [name, key] = ["name", "key"].map(|field| selector[field].as_str().unwrap());
    let secret = server.wait_for("Secret", name, |it| it["data"][key].is_string());
    let secret: Secret = serde_json::from_value(secret).unwrap();
    String::from_utf8(secret.data.unwrap()[key].0.clone()).unwrap()
}

#[test]
fn the_monitors_credentials_scrape_every_metric_of_the_alerts_and_the_dashboard() {
    let cluster = Cluster::private(Setup { args: vec!["--archive-secret=absent"], ..Setup::default() });
    let ns = cluster.namespace();
    let server = ns.within("kube-operations");
    let on = json!({"enabled": true});
    let mut extras =
        rendered(&json!({"serviceMonitor": on, "alerts": on, "dashboard": on, "networkPolicy": on}));
    let plain = rendered(&json!({}));
    extras.retain(|key, _| !plain.contains_key(key));
    // The sandbox has no Prometheus operator, so it lacks these two kinds.
    let monitor = extras.remove("ServiceMonitor/kube-operations/operations-apiserver").unwrap();
    let alerts = extras.remove("PrometheusRule/kube-operations/kube-operations").unwrap();
    // In reverse, since the token of an account that does not exist yet would be deleted.
    let file = ns.manifest_file("extras.yaml", &Vec::from_iter(extras.into_values().rev()));
    server.kubectl(&["apply", "-f", &file]).ok();
    let dashboard = &server.get("ConfigMap", "kube-operations-dashboard")["data"]["kube-operations.json"];
    let dashboard: Value = serde_json::from_str(dashboard.as_str().unwrap()).unwrap();

    // A series with labels exists only once it has counted something.
    let closed = Port::reserve().unwrap();
    server.create(&secret("sink", json!({"url": format!("http://127.0.0.1:{}/", closed.number)})));
    let sink = json!({
        "apiVersion": "rules.kube-operations.dev/v1", "kind": "NotificationSink",
        "metadata": {"name": "closed"}, "spec": {"secretName": "sink"},
    });
    ns.call("POST", "/apis/rules.kube-operations.dev/v1/notificationsinks", &sink).ok();

    let endpoint = &monitor["spec"]["endpoints"][0];
    assert!(secret_key(&server, &endpoint["tlsConfig"]["ca"]["secret"]).contains("BEGIN CERTIFICATE"));
    let bearer = format!("Bearer {}", secret_key(&server, &endpoint["authorization"]["credentials"]));
    let replica = Client::loopback(cluster.server().replicas()[0].port(), None).unwrap();
    let scrape = || replica.request("GET", "/metrics").header("authorization", &bearer).send().text;
    eventually("a notification is counted", || {
        ns.succeeds(&ns.submit_change(json!({"apply": config_map("settings", json!({}))})));
        scrape().contains("result=\"failed\"")
    });

    let exported = scrape() + &cluster.admin.get("/metrics").text;
    let samples: String = exported.split_inclusive('\n').filter(|line| !line.starts_with('#')).collect();
    let exported = metric_names(&samples);
    for queries in [&alerts["spec"]["groups"], &dashboard["panels"]] {
        let used = metric_names(&queries.to_string().replace("\\n", " "));
        assert!(!used.is_empty(), "{queries}");
        assert_eq!(Vec::from_iter(used.difference(&exported)), Vec::<&String>::new());
    }
}
