use std::io::{BufRead, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{fs, io, thread};

use super::{Background, KUBECTL_OP, assert_has, offline, op};
use crate::harness::*;

fn kubeconfig_of(actor: &Actor) -> Value {
    serde_json::from_slice(&fs::read(actor.kubeconfig()).expect("a kubeconfig")).expect("JSON")
}

/// Passes connections on to the test's cluster, and can cut them.
struct Relay {
    flags: String,
    connections: Arc<Mutex<Vec<TcpStream>>>,
}

impl Relay {
    fn start(actor: &Actor) -> io::Result<Self> {
        let server = kubeconfig_of(actor)["clusters"][0]["cluster"]["server"].clone();
        let upstream = server.as_str().unwrap_or_default().trim_start_matches("https://").to_owned();
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let host = upstream.rsplit_once(':').map_or("", |(host, _)| host);
        let flags = format!("--server https://{} --tls-server-name {host}", listener.local_addr()?);
        let connections = Arc::new(Mutex::new(Vec::new()));
        let accepted = connections.clone();
        thread::spawn(move || -> io::Result<()> {
            loop {
                let (client, server) = (listener.accept()?.0, TcpStream::connect(&upstream)?);
                accepted.lock().expect("no panic under this lock").push(client.try_clone()?);
                for (mut from, mut to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
                    thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
                }
            }
        });
        Ok(Self { flags, connections })
    }

    fn cut(&self) {
        for connection in self.connections.lock().expect("no panic under this lock").drain(..) {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }
}

#[test]
fn waiting_survives_a_dropped_connection() {
    let ns = Namespace::fresh();
    let relay = Relay::start(&ns).unwrap();
    ns.manifest_file("web.yaml", &[deployment("web").gated()]);
    let mut apply = Background::op(&ns, &format!("apply -f web.yaml {}", relay.flags));
    apply.prints("deployment/web Running");
    for _ in 0..2 {
        relay.cut();
        eventually("the plugin connects again", || !relay.connections.lock().unwrap().is_empty());
    }
    ns.open_gates("app=web", 1);
    apply.exits(0);
}

#[test]
fn waiting_survives_a_restart_of_the_server() {
    let ns = Namespace::alone();
    ns.manifest_file("web.yaml", &[deployment("web").gated()]);
    let mut apply = Background::op(&ns, "apply -f web.yaml");
    apply.prints("deployment/web Running");
    ns.cluster.restart_server();
    ns.open_gates("app=web", 1);
    apply.exits(0);
}

#[test]
fn a_credential_plugin_is_run_once() {
    let ns = Namespace::fresh();
    ns.grant_role(&ns.service_account("robot"), "edit");
    let token = ns.call("POST", &(ns.path("ServiceAccount", "robot") + "/token"), &json!({"spec": {}})).ok();
    let api_version = "client.authentication.k8s.io/v1";
    let status = json!({"token": token["status"]["token"], "expirationTimestamp": token["status"]["expirationTimestamp"]});
    ns.file(
        "credential",
        &json!({"apiVersion": api_version, "kind": "ExecCredential", "status": status}).to_string(),
    );
    let runs = ns.file("runs", "");
    let mut config = kubeconfig_of(&ns);
    let exec = json!({"apiVersion": api_version, "command": "sh", "args": ["-c", "echo run >>runs; cat credential"]});
    config["users"].as_array_mut().unwrap().push(json!({"name": "robot", "user": {"exec": exec}}));
    ns.file("config", &config.to_string());
    ns.manifest_file("a.yaml", &[config_map("a", json!({}))]);

    let done = op(&ns, "--kubeconfig config apply -f a.yaml --user robot -o json").json();
    assert_eq!(done["status"]["requester"], format!("system:serviceaccount:{}:robot", ns.name));
    assert_eq!(fs::read_to_string(runs).unwrap(), "run\n");
}

#[test]
fn connection_flags_choose_the_user_and_the_cluster() {
    let ns = Namespace::fresh();
    assert_has(&op(&ns, "list --as nobody").exits(2).stderr, r#"User "nobody" cannot list"#);
    op(&ns, "list --as nobody --as-group system:masters").ok();
    assert_has(&op(&ns, "list --context nonesuch").exits(2).stderr, r#"no context "nonesuch""#);
    assert_has(&op(&ns, "list --user nonesuch").exits(2).stderr, r#"no user "nonesuch""#);
    ns.file("broken", "users:\n- name: a\n  user: {token: hunter2\n");
    let error = op(&ns, "list --kubeconfig broken").exits(2).stderr;
    assert!(error.contains("broken is not a valid kubeconfig") && !error.contains("hunter2"), "{error}");
    assert_has(&offline(&["list"]).exits(2).stderr, "--server");
}

#[test]
fn no_token_is_sent_without_tls() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let mut stream = listener.accept().unwrap().0;
        let lines = io::BufReader::new(&stream).lines().map(Result::unwrap);
        let head: String = lines.take_while(|line| !line.is_empty()).collect();
        stream.write_all(b"HTTP/1.1 401 Unauthorized\r\ncontent-length: 0\r\n\r\n").unwrap();
        head
    });
    assert_has(&offline(&["list", "--server", &url, "--token", "hunter2"]).exits(2).stderr, "401");
    assert!(!server.join().unwrap().contains("hunter2"));
}

#[test]
fn a_context_that_is_asked_for_is_not_replaced_by_the_pods_own() {
    let mut command = Command::new(KUBECTL_OP);
    command.env("KUBECONFIG", "/nonexistent").env("KUBERNETES_SERVICE_HOST", "127.0.0.1");
    assert_has(&Run::of(command.args(["list", "--context", "prod"])).exits(2).stderr, r#"no context "prod""#);
}

#[test]
fn someone_who_may_not_watch_can_still_wait() {
    let ns = Namespace::fresh();
    let reader = ns.user("reader");
    ns.grant(&reader, &["get"], &["operations.kube-operations.dev"]);
    let handle = ns.submit_change(json!({"apply": deployment("web").gated()}));
    let mut wait = Background::op(&reader, &format!("wait {}", name_of(&handle)));
    wait.prints("Running");
    ns.open_gates("app=web", 1);
    wait.exits(0);
}

#[test]
fn a_socks_proxy_in_the_kubeconfig_is_used() {
    let ns = Namespace::fresh();
    let mut config = kubeconfig_of(&ns);
    let cluster = &mut config["clusters"][0]["cluster"];
    let upstream = cluster["server"].as_str().unwrap().trim_start_matches("https://").to_owned();
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    cluster["proxy-url"] = format!("socks5://{}", proxy.local_addr().unwrap()).into();
    let (used, uses) = std::sync::mpsc::channel();
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (mut client, server) = (proxy.accept()?.0, TcpStream::connect(&upstream)?);
            // The greeting, with no authentication, and then a CONNECT, whose address is not looked at.
            for answer in [&[5, 0][..], &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]] {
                let mut request = [0; 512];
                assert!(io::Read::read(&mut client, &mut request)? > 0 && request[0] == 5);
                client.write_all(answer)?;
            }
            used.send(()).map_err(io::Error::other)?;
            for (mut from, mut to) in [(client.try_clone()?, server.try_clone()?), (server, client)] {
                thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
            }
        }
    });
    op(&ns, &format!("list --kubeconfig {}", ns.file("proxied", &config.to_string()))).ok();
    assert!(uses.try_recv().is_ok());
}
