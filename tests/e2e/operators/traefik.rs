//! Traefik, as the controller of the Gateway API. Its conditions name their generation.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};

use sandbox::{Port, Tool};

use super::*;

const GROUP: &str = "gateway.networking.k8s.io";

fn start(ns: &Namespace, ports: &[Port]) -> Operator {
    // Traefik's package has no definitions, and it does nothing until it can watch all of these.
    define(ns, GROUP, "GatewayClass", "Cluster", &["v1"]);
    define(ns, GROUP, "ReferenceGrant", "Namespaced", &["v1", "v1beta1"]);
    for kind in ["Gateway", "HTTPRoute", "GRPCRoute", "TLSRoute", "BackendTLSPolicy"] {
        define(ns, GROUP, kind, "Namespaced", &["v1"]);
    }
    let mut command = ns.command(Tool::Traefik.path().expect("traefik"));
    // Inside a pod, Traefik would prefer that pod's cluster to `KUBECONFIG`.
    command.env_remove("KUBERNETES_SERVICE_HOST");
    // A file keeps Traefik from looking for one of the machine's own.
    let entry_point = |port: &Port| {
        (format!("port{}", port.number), json!({"address": format!("127.0.0.1:{}", port.number)}))
    };
    let settings = json!({
        "global": {"checkNewVersion": false, "sendAnonymousUsage": false},
        "entryPoints": ports.iter().map(entry_point).collect::<Value>(),
        "providers": {"kubernetesGateway": {"statusAddress": {"ip": "127.0.0.1"}}},
    });
    command.arg(format!("--configFile={}", ns.file("traefik.yaml", &settings.to_string())));
    Operator::start(ns, command, &["GatewayClass", "Gateway", "HTTPRoute"])
}

fn object(kind: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{GROUP}/v1"), "kind": kind, "metadata": {"name": "web"}, "spec": spec})
}

fn gateway(port: u16) -> Value {
    let routes = json!({"namespaces": {"from": "Same"}});
    let listener = json!({"name": "http", "protocol": "HTTP", "port": port, "allowedRoutes": routes});
    object("Gateway", json!({"gatewayClassName": "web", "listeners": [listener]}))
}

/// The definitions have no defaults, so these objects spell out every field that would have one.
fn route(rule: Value) -> Value {
    let parent = json!({"group": GROUP, "kind": "Gateway", "name": "web"});
    let rule = rule.with(json!({"matches": [{"path": {"type": "PathPrefix", "value": "/"}}]}));
    object("HTTPRoute", json!({"parentRefs": [parent], "rules": [rule]}))
}

fn redirect(host: &str) -> Value {
    let to = json!({"hostname": host, "statusCode": 302});
    route(json!({"filters": [{"type": "RequestRedirect", "requestRedirect": to}]}))
}

/// Traefik reports an object a moment before it serves it, so this waits.
#[track_caller]
fn answers(port: &Port, text: &str) {
    let ask = || {
        let mut stream = TcpStream::connect((Ipv4Addr::LOCALHOST, port.number))?;
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.write_all(b"GET / HTTP/1.0\r\nHost: localhost\r\n\r\n")?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply).map(|_| reply)
    };
    eventually(&format!("Traefik answers with {text:?}"), || ask().is_ok_and(|reply| reply.contains(text)));
}

#[test]
fn a_gateway_and_a_route_are_created_updated_refused_repaired_and_deleted() {
    let ns = Cluster::private(Setup::default()).namespace();
    let ports = [Port::reserve().unwrap(), Port::reserve().unwrap()];
    let [first, second] = &ports;
    let traefik = start(&ns, &ports);
    let applies = |manifest: Value| {
        assert_eq!(traefik.realizes(json!({"apply": manifest}))["evidence"], "Generation");
    };

    applies(object("GatewayClass", json!({"controllerName": "traefik.io/gateway-controller"})));
    applies(gateway(first.number));
    applies(redirect("one.example.com"));
    answers(first, "one.example.com");

    applies(redirect("two.example.com"));
    answers(first, "two.example.com");
    applies(gateway(second.number));
    answers(second, "two.example.com");

    let backend = json!({"group": "", "kind": "Service", "name": "absent", "port": 80, "weight": 1});
    traefik.refuses(route(json!({"backendRefs": [backend]})), &[r#"service "absent" not found"#]);
    let cause = "no matching entryPoint for port 1";
    let status = traefik.refuses(gateway(1), &[cause, "All Listeners must be valid"]);
    assert!(status["blockers"].to_string().contains(cause), "{status:#}");

    applies(gateway(first.number));
    applies(redirect("three.example.com"));
    answers(first, "three.example.com");

    for kind in ["HTTPRoute", "Gateway", "GatewayClass"] {
        traefik.realizes(json!({"delete": reference(&object(kind, json!({})))}));
        assert!(ns.find(kind, "web").is_none());
    }
    answers(first, "404 Not Found");
}
