//! Input past a limit, and clients that stall.

use std::io::Read;

use sandbox::Client;

use super::*;

const MIB: usize = 1 << 20;

fn manifest_with(value: &str) -> String {
    format!(r#"{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": "a"}}, "x": {value}}}"#)
}

#[test]
fn input_past_a_limit_is_refused_by_name() {
    let ns = Namespace::fresh();
    let send = |body: String| ns.request("POST", &ns.operations()).body("", body).send();
    refused(send(manifest_with(&format!("{:?}", "x".repeat(16 * MIB)))), 413, "16 MiB");
    refused(send(manifest_with(&("[".repeat(101) + &"]".repeat(101)))), 413, "100");
    let laughs: String =
        (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9))).collect();
    refused(send(format!("kind: ConfigMap\na0: &a0 lol\n{laughs}")), 413, "alias");
    let many: Vec<_> = (0..1001).map(|n| config_map(&format!("c{n}"), json!({}))).collect();
    refused(send(yaml_stream(&many)), 422, "1000");
    refused(send(quick("a").annotation("a", &"x".repeat(256 << 10)).to_string()), 422, "256 KiB");
    let long = json!({"current": vec!["true"; 20_000].join(" && ")});
    refused(
        ns.try_submit(json!({"changes": [{"apply": config_map("a", json!({})), "until": long}]})),
        422,
        "limit",
    );
    assert_eq!((ns.list("Operation", "").len(), ns.find("ConfigMap", "a")), (0, None));
}

#[test]
fn greedy_and_stalled_clients_cannot_hold_memory() {
    let cluster = Cluster::private(Setup::default());
    let (ns, replica) = (cluster.namespace(), cluster.server().replicas().remove(0));
    let certificate = cluster.sandbox().front_proxy_ca().client("front-proxy-client").unwrap();
    let direct = Client::loopback(replica.port(), Some(&certificate)).unwrap();
    let request = |method: &str, path: &str| {
        direct
            .request(method, path)
            .header("x-remote-user", "admin")
            .header("x-remote-group", "system:masters")
    };
    let mut silent = std::net::TcpStream::connect(("127.0.0.1", replica.port())).unwrap();

    let op = post(&ns, &held("a"));
    let mut events =
        request("GET", &format!("{}?watch=true&labelSelector=stalled", ns.operations())).watch().unwrap();

    // More than the sockets between the two can buffer.
    const UPDATES: usize = 40;
    for round in 0..UPDATES {
        let metadata =
            json!({"labels": {"stalled": round.to_string()}, "annotations": {"a": "x".repeat(240 << 10)}});
        request("PATCH", &ns.path_of(&op)).body(MERGE, json!({"metadata": metadata}).to_string()).send().ok();
    }

    // Each of these is a few megabytes as text, and about half of the pod's memory once parsed.
    let costly = |maps| manifest_with(&format!("[{}0]", r#"{"":0},"#.repeat(maps)));
    std::thread::scope(|scope| {
        for maps in [240_000, 240_000, 120_000, 120_000, 2_000_000, 2_000_000] {
            let post = request("POST", &ns.operations()).body("", costly(maps));
            // One that waits too long for its turn gets 429.
            scope.spawn(move || assert!(matches!(post.send().code, 413 | 429)));
        }
    });

    let stalled_is_gone = || {
        let metrics = request("GET", "/metrics").send().text;
        metrics.contains("kube_operations_stalled_readers_total 1")
    };
    eventually("the stalled watch is given up", stalled_is_gone);
    assert!((1..UPDATES).contains(&events.by_ref().count()));
    silent.set_read_timeout(Some(PATIENCE)).unwrap();
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);

    assert!(replica.is_running());
    if cfg!(target_os = "linux") {
        let status = std::fs::read_to_string(format!("/proc/{}/status", replica.pid())).unwrap();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
        let peak: usize = peak.trim_end_matches("kB").trim().parse().unwrap();
        println!("peak memory: {} MiB", peak >> 10);
        assert!(peak << 10 < 512 * MIB, "{peak} kB");
    }
}

#[test]
fn a_json_patch_that_nests_its_target_ever_deeper_leaves_the_server_up() {
    let ns = Namespace::fresh();
    let target = ns.create(&config_map("settings", json!({})));
    let wrap = [
        json!({"op": "add", "path": "/y", "value": (0..80).fold(json!({}), |inner, _| json!({"a": inner}))}),
        json!({"op": "move", "from": "/x", "path": format!("/y{}", "/a".repeat(80))}),
        json!({"op": "move", "from": "/y", "path": "/x"}),
    ];
    let mut body = vec![json!({"op": "add", "path": "/x", "value": {}})];
    body.extend(wrap.iter().cycle().take(1500).cloned());
    body.push(json!({"op": "remove", "path": "/x"}));
    let patch = reference(&target).with(json!({"type": "JSON", "body": body}));
    let op = operation("deep-", json!({"changes": [{"patch": patch}]}));
    ns.call("POST", &format!("{}?dryRun=All", ns.operations()), &op).expect(201);
    ns.succeeds(&ns.call("POST", &ns.operations(), &op).expect(201));
}
