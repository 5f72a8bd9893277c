//! Certificates rotate and replicas restart while requests go on.

use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use sandbox::{Authority, Client};

use super::*;

const API_SERVICE: &str = "v1.kube-operations.dev";
const AUTHENTICATION: &str = "extension-apiserver-authentication";

fn bundle(ns: &Actor) -> String {
    let encoded = ns.get("APIService", API_SERVICE)["spec"]["caBundle"].clone();
    String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap_or_default()).unwrap()).unwrap()
}

fn read(path: impl AsRef<std::path::Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

/// Runs `disturb` while another thread creates, reads and deletes Operations. None of that may fail.
fn under_load(ns: &Actor, disturb: impl FnOnce() + Send) {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                let path = ns.path_of(&post(ns, &quick("load")));
                ns.call("GET", &format!("{path}/wait?timeoutSeconds=1"), &Value::Null).expect(200);
                ns.call("DELETE", &path, &Value::Null).expect(200);
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
        });
        let disturbed = scope.spawn(disturb).join();
        done.store(true, Ordering::Relaxed);
        assert!(load.join().is_ok() && disturbed.is_ok());
    });
}

#[test]
fn rotations_and_a_rolling_restart_fail_no_request() {
    let args = vec!["--tls-lifetime-seconds=100", "--shutdown-delay-seconds=2"];
    let cluster = Cluster::private(Setup { replicas: 2, args, ..Setup::default() });
    let (ns, replicas) = (cluster.namespace(), cluster.server().replicas());
    under_load(&ns, || {
        let old = bundle(&ns);
        ns.within("kube-operations").delete("Secret", "operations-apiserver-tls");
        eventually("the old CA is no longer trusted", || !bundle(&ns).contains(&old));

        rotate_front_proxy_ca(&ns, replicas[0].port());

        post(&ns, &held("waited-for"));
        for replica in &replicas {
            let certificate = cluster.sandbox().front_proxy_ca().client("front-proxy-client").unwrap();
            let direct = Client::loopback(replica.port(), Some(&certificate)).unwrap();
            let get = |rest: &str| {
                let request = direct.request("GET", &format!("{}{rest}", ns.operations()));
                request.header("x-remote-user", "admin").header("x-remote-group", "system:masters")
            };
            let watch = get("?watch=true&allowWatchBookmarks=true").watch().unwrap();
            replica.terminate();
            assert_eq!(watch.last().unwrap()["type"], "BOOKMARK");
            eventually("the replica has ended", || !replica.is_running());
            assert!(read(replica.log()).contains(r#""message":"stopped""#));
            replica.restart().unwrap();
        }
        release(&ns, "waited-for");
        ns.succeeds(&held("waited-for"));
    });
}

/// A CA counts from when the cluster lists it until it no longer does, also on an open connection.
fn rotate_front_proxy_ca(ns: &Actor, port: u16) {
    let authority = Authority::create(ns.cluster.sandbox().dir(), "next-front-proxy-ca").unwrap();
    let client = Client::loopback(port, Some(&authority.client("front-proxy-client").unwrap())).unwrap();
    let code = || client.request("GET", ROOT).header("x-remote-user", "someone").send().code;
    let (system, key) = (ns.within("kube-system"), "requestheader-client-ca-file");
    let before = system.get("ConfigMap", AUTHENTICATION)["data"][key].as_str().unwrap().to_owned();
    assert_eq!(code(), 401);
    system.patch(
        "ConfigMap",
        AUTHENTICATION,
        json!({"data": {key: before.clone() + &read(authority.cert())}}),
    );
    eventually("the new CA is trusted", || code() == 200);
    system.patch("ConfigMap", AUTHENTICATION, json!({"data": {key: before}}));
    eventually("the new CA is no longer trusted", || code() == 401);
}

#[test]
fn certificate_files_are_read_again_when_they_change() {
    let setup = Setup { replicas: 0, ..Setup::default() };
    let cluster = Cluster::private(setup.clone());
    let (ns, dir) = (cluster.namespace(), cluster.sandbox().dir());
    let [old, new] = ["old-ca", "new-ca"].map(|name| Authority::create(dir, name).unwrap());
    let write = |name: &str, text: String| {
        std::fs::write(dir.join("partial"), text).unwrap();
        std::fs::rename(dir.join("partial"), dir.join(name)).unwrap();
    };
    let issue = |authority: &Authority| {
        let issued = authority.server(&["operations-apiserver.kube-operations.svc"]).unwrap();
        write("own.crt", read(issued.cert));
        write("own.key", read(issued.key));
    };
    issue(&old);
    write("own-ca.crt", read(old.cert()));
    let mut options = setup.replica();
    for (flag, name) in [("cert", "own.crt"), ("private-key", "own.key"), ("ca", "own-ca.crt")] {
        options.args.push(format!("--tls-{flag}-file={}", dir.join(name).display()));
    }
    cluster.server().start_replica(options).unwrap();
    cluster.server().wait_until_served().unwrap();

    under_load(&ns, || {
        write("own-ca.crt", read(old.cert()) + &read(new.cert()));
        eventually("both CAs are trusted", || bundle(&ns).contains(&read(new.cert())));
        issue(&new);
        let loads = || cluster.server_log().matches("loaded the serving certificate").count();
        eventually("the new certificate is served", || loads() == 2);
        write("own-ca.crt", read(new.cert()));
        ns.patch(
            "APIService",
            API_SERVICE,
            json!({"spec": {"caBundle": BASE64_STANDARD.encode(read(new.cert()))}}),
        );
        // Once the change has reached the aggregator, it dials anew and trusts only the new CA.
        ns.stays_running(&post(&ns, &held("after")));
    });
    assert_eq!(ns.within("kube-operations").find("Secret", "operations-apiserver-tls"), None);
}

#[test]
fn the_certificate_overlays_mount_what_their_flags_name() {
    let ns = Namespace::without_server();
    for overlay in ["cert-manager", "bring-your-own"] {
        let path = format!("{}/certs/{overlay}", env!("CARGO_MANIFEST_DIR"));
        let objects: Vec<Value> =
            serde_saphyr::from_multiple(&ns.kubectl(&["kustomize", &path]).ok()).unwrap();
        let pod = &objects.iter().find(|it| it["kind"] == "Deployment").unwrap()["spec"]["template"]["spec"];
        let (container, secret) = (&pod["containers"][0], &pod["volumes"][0]["secret"]["secretName"]);
        let flag = format!(
            "--tls-cert-file={}/tls.crt",
            container["volumeMounts"][0]["mountPath"].as_str().unwrap()
        );
        assert!(container["args"].as_array().unwrap().contains(&flag.into()), "{container}");
        assert_eq!(objects.iter().any(|it| it["spec"]["secretName"] == *secret), overlay == "cert-manager");
    }
}

pub fn the_log_explains_a_client_certificate_of_version_1(ns: &Actor) {
    let issued = ns.cluster.sandbox().front_proxy_ca().client("front-proxy-client").unwrap();
    let text: String = read(&issued.cert).lines().filter(|line| !line.starts_with('-')).collect();
    let mut der = BASE64_STANDARD.decode(text).unwrap();
    let version = der.windows(5).position(|it| it == [0xa0, 3, 2, 1, 2]).unwrap();
    der[version + 4] = 0;
    let pem =
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64_STANDARD.encode(der));
    let server = format!("--server=https://127.0.0.1:{}", ns.cluster.server().replicas()[0].port());
    let certificate = format!("--client-certificate={}", ns.file("old.crt", &pem));
    let key = format!("--client-key={}", issued.key.display());
    let flags = ["--kubeconfig=/dev/null", "--insecure-skip-tls-verify", &server, &certificate, &key];
    ns.kubectl(&[&["get", "--raw", "/healthz"][..], &flags].concat()).exits(1);
    eventually("it is logged", || ns.cluster.server_log().contains("must be X.509 v3"));
}
