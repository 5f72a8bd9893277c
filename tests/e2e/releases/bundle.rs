//! An operator's whole bundle in one request.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rand::{RngExt, SeedableRng, distr::Alphanumeric, rngs::StdRng};
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};

use super::*;

/// A validating webhook on loopback, which hangs up on everyone until it is started.
struct Webhook {
    url: String,
    ca_bundle: String,
    /// The names that it has admitted; `None` until it is started.
    admitted: Arc<Mutex<Option<Vec<String>>>>,
}

impl Webhook {
    #[expect(deprecated, reason = "ring is the provider that the server is built with")]
    fn listen() -> anyhow::Result<Self> {
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".into()])?;
        let key = PrivateKeyDer::Pkcs8(issued.signing_key.serialize_der().into());
        let tls = Arc::new(
            ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(vec![issued.cert.der().clone()], key)?,
        );
        let (listener, admitted) = (TcpListener::bind("127.0.0.1:0")?, Arc::new(Mutex::new(None)));
        let (url, ca_bundle) =
            (format!("https://{}/", listener.local_addr()?), BASE64_STANDARD.encode(issued.cert.pem()));
        let webhook = Self { url, ca_bundle, admitted: admitted.clone() };
        std::thread::spawn(move || {
            for socket in
                listener.incoming().flatten().filter(|_| admitted.lock().is_ok_and(|it| it.is_some()))
            {
                let (tls, admitted) = (tls.clone(), admitted.clone());
                std::thread::spawn(move || Self::admit(socket, tls, &admitted));
            }
        });
        Ok(webhook)
    }

    fn admit(
        socket: TcpStream,
        tls: Arc<ServerConfig>,
        admitted: &Mutex<Option<Vec<String>>>,
    ) -> anyhow::Result<()> {
        let mut stream = BufReader::new(StreamOwned::new(ServerConnection::new(tls)?, socket));
        while stream.by_ref().lines().next().transpose()?.is_some_and(|line| !line.is_empty()) {}
        let review: Value = serde_json::Deserializer::from_reader(&mut stream)
            .into_iter()
            .next()
            .transpose()?
            .unwrap_or_default();
        if let Ok(mut admitted) = admitted.lock() {
            admitted.get_or_insert_default().push(name_of(&review["request"]["object"]));
        }
        let response = json!({"uid": review["request"]["uid"], "allowed": true});
        let body =
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
                .to_string();
        let headers =
            format!("Content-Type: application/json\r\nConnection: close\r\nContent-Length: {}", body.len());
        write!(stream.get_mut(), "HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{body}")?;
        Ok(stream.get_mut().flush()?)
    }
}

#[test]
fn a_large_bundle_with_crds_and_a_late_webhook_installs_in_one_request() {
    let (ns, webhook, mut rng) = (Namespace::fresh(), Webhook::listen().unwrap(), StdRng::seed_from_u64(4));
    let group = format!("{}.example.com", ns.name);
    // Random, so that it stays large when it is compressed.
    let mut filler =
        |bytes| (&mut rng).sample_iter(Alphanumeric).take(bytes).map(char::from).collect::<String>();
    let mut manifests = Vec::new();
    for kind in ["Gear", "Lever"] {
        let plural = format!("{}s", kind.to_lowercase());
        let schema = json!({"type": "object", "description": filler(300_000), "properties": {"size": {"type": "integer"}}});
        manifests.push(json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": plural}, "size": 1}));
        manifests.push(json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("{plural}.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}]},
        }));
    }
    manifests.extend((0..5).map(|n| config_map(&format!("dashboard-{n}"), json!({"json": filler(800_000)}))));
    manifests.push(deployment("operator"));
    manifests.push(json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration", "metadata": {"name": group},
        "webhooks": [{"name": group, "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": webhook.url, "caBundle": webhook.ca_bundle},
            "rules": [{"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]}]}],
    }));
    assert!(yaml_stream(&manifests).len() > 4 << 20);

    // On a busy machine this much may not be stored within 20 s. The client then asks again.
    let answered = |send: &dyn Fn() -> Reply| {
        eventually_some("an answer", || Some(send()).filter(|reply| reply.code != 504)).ok()
    };
    let op = answered(&|| ns.post_manifests("name=bundle", &manifests));
    assert_eq!(ns.blocker(&op, "failed calling webhook")["reason"], "WriteRetrying");
    ns.wait_for("Deployment", "operator", |operator| operator["status"]["availableReplicas"] == 1);
    *webhook.admitted.lock().unwrap() = Some(Vec::new());
    let done = ns.succeeds(&op);
    assert_eq!(done["status"]["progress"], json!({"percent": 100, "done": 11, "total": 11}));
    let admitted = webhook.admitted.lock().unwrap().clone().unwrap();
    assert!(admitted.contains(&"gears".into()) && admitted.contains(&"levers".into()), "{admitted:?}");

    // The operator has to outlive the objects whose finalizers it removes.
    let gear = format!("Gear.{group}");
    ns.patch(&gear, "gears", json!({"metadata": {"finalizers": ["example.com/operator"]}}));
    let rollback = answered(&|| post(&ns, &op, "rollback", json!({"deleteData": true})));
    ns.blocker(&rollback, "example.com/operator");
    assert_eq!(ns.get("Deployment", "operator")["metadata"]["deletionTimestamp"], Value::Null);
    ns.patch(&gear, "gears", json!({"metadata": {"finalizers": null}}));
    ns.succeeds(&rollback);
    assert_eq!(
        (ns.find("CustomResourceDefinition", &format!("gears.{group}")), ns.find("ConfigMap", "dashboard-0")),
        (None, None)
    );
}
