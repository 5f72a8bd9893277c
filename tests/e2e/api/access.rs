//! Who may do what, through kube-apiserver and past it.

use sandbox::{Client, Request};

use super::*;

/// Method, what follows the collection's path, and the answer to someone who is allowed. The
/// Operation `a` is finished; nothing here changes it.
const ROUTES: [(&str, &str, u16); 12] = [
    ("GET", "", 200),
    ("GET", "?watch=true&timeoutSeconds=1", 200),
    ("GET", "/a", 200),
    ("GET", "/a/wait", 200),
    ("GET", "/a/longrunning", 200),
    ("POST", "?dryRun=All", 201),
    ("PUT", "/a?dryRun=All", 200),
    ("PATCH", "/a?dryRun=All", 200),
    ("POST", "/a/cancel?dryRun=All", 200),
    ("POST", "/a/rollback?dryRun=All", 201),
    ("DELETE", "/a?dryRun=All", 200),
    ("DELETE", "?dryRun=All", 200),
];

/// The code that a method is refused with, if it is.
type Refusal = fn(&str) -> Option<u16>;

/// Tries every route, and expects `refusal(method)` or else success.
fn try_routes(who: &str, ns: &Actor, request: impl Fn(&str, &str) -> Request, refusal: Refusal) {
    let op = ns.get("Operation", "a");
    for (method, rest, allowed) in ROUTES {
        let request = request(method, &format!("{}{rest}", ns.operations()));
        let reply = match (method, rest) {
            ("POST", "?dryRun=All") => request.json(&quick("b")),
            ("PUT", _) => request.json(&op),
            ("PATCH", _) => request.body(MERGE, "{}"),
            _ => request,
        };
        let reply = reply.send();
        assert_eq!(reply.code, refusal(method).unwrap_or(allowed), "{who}: {method} {rest}: {}", reply.text);
    }
    let everywhere = request("GET", &format!("{ROOT}/operations")).send();
    assert_eq!(everywhere.code, refusal("GET").unwrap_or(403), "{who}: all namespaces");
}

/// A user for each kind of rights, and what each is refused.
fn people(ns: &Actor, elsewhere: &Actor) -> [(Actor, Refusal); 4] {
    ns.succeeds(&post(ns, &quick("a")));
    let [nobody, viewer, editor, neighbour] =
        ["nobody", "viewer", "editor", "neighbour"].map(|name| ns.user(name));
    ns.grant_role(&viewer, "view");
    ns.grant_role(&editor, "edit");
    elsewhere.grant_role(&neighbour, "cluster-admin");
    eventually("the built-in roles include ours", || {
        viewer.call("GET", &ns.operations(), &Value::Null).code == 200
            && editor.call("DELETE", &format!("{}/absent", ns.operations()), &Value::Null).code == 404
    });
    [
        (nobody, |_| Some(403)),
        (viewer, |method| (method != "GET").then_some(403)),
        (editor, |_| None),
        (neighbour, |_| Some(403)),
    ]
}

#[test]
fn every_route_follows_the_roles() {
    let (ns, elsewhere) = (Namespace::fresh(), Namespace::fresh());
    for (person, refusal) in people(&ns, &elsewhere) {
        try_routes(
            person.user.as_deref().unwrap(),
            &ns,
            |method, path| person.request(method, path),
            refusal,
        );
    }
}

#[test]
fn the_right_to_submit_gives_no_right_over_targets() {
    let ns = Namespace::fresh();
    ns.create(&config_map("a", json!({"key": "before"})));
    let track = json!({"changes": [{"track": reference(&config_map("a", json!({})))}]});
    for (name, verbs) in [("neither", &["list"][..]), ("reader", &["get"]), ("writer", &["create", "patch"])]
    {
        let user = ns.user(name);
        ns.grant(&user, &["create"], &["operations.kube-operations.dev"]);
        ns.grant(&user, verbs, &["configmaps"]);
        refused(user.call("POST", &ns.operations(), &quick("a")), 403, name);
        if name != "reader" {
            refused(user.try_submit(track.clone()), 403, name);
        }
    }
    assert_eq!(ns.list("Operation", ""), [] as [Value; 0]);
    assert_eq!(ns.get("ConfigMap", "a")["data"]["key"], "before");
}

#[test]
fn a_tenant_with_every_right_in_a_namespace_stays_themselves() {
    let (ns, other) = (Namespace::fresh(), Namespace::fresh());
    let tenant = ns.user("tenant");
    ns.grant_role(&tenant, "cluster-admin");
    let claiming = |op: Value| {
        let request = tenant.request("POST", &ns.operations());
        let request = request.header("x-remote-user", "admin").header("x-remote-group", "system:masters");
        request.json(&op.with(json!({"status": {"requester": "admin"}}))).send()
    };
    assert_eq!(claiming(quick("a")).expect(201)["status"]["requester"], "tenant");

    let outside = config_map("a", json!({})).with(json!({"metadata": {"namespace": other.name}}));
    refused(claiming(operation("b", json!({"changes": [{"apply": outside}]}))), 403, "tenant");
    refused(claiming(quick("c").spec(json!({"rollbackOf": "a"}))), 422, "rollbackOf");
    let records = "/apis/store.kube-operations.dev/v1/namespaces/kube-operations/records";
    tenant.call("POST", records, &json!({})).expect(403);

    // An administrator's Operation in the tenant's namespace lends them nothing.
    let theirs = ns.succeeds(&ns.submit_change(json!({"apply": outside})));
    refused(tenant.call("POST", &format!("{}/rollback", ns.path_of(&theirs)), &Value::Null), 403, "tenant");
    assert!(other.find("ConfigMap", "a").is_some());
}

#[test]
fn a_direct_connection_needs_the_front_proxys_certificate_and_the_users_rights() {
    let cluster = Cluster::private(Setup::default());
    let (ns, elsewhere, sandbox) = (cluster.namespace(), cluster.namespace(), cluster.sandbox());
    let port = cluster.server().replicas()[0].port();
    super::certificates::the_log_explains_a_client_certificate_of_version_1(&ns);
    let connect = |certificate| Client::loopback(port, Option::as_ref(&certificate)).unwrap();

    let proxy = connect(sandbox.front_proxy_ca().client("front-proxy-client").ok());
    for (person, refusal) in people(&ns, &elsewhere) {
        let user = person.user.as_deref().unwrap();
        try_routes(
            user,
            &ns,
            |method, path| proxy.request(method, path).header("x-remote-user", user),
            refusal,
        );
    }
    proxy.get(ROOT).expect(401);
    let aggregator =
        |path: &str| proxy.request("GET", path).header("x-remote-user", "system:aggregator").send();
    assert_eq!((aggregator("/openapi/v2").code, aggregator(&ns.operations()).code), (200, 403));

    let account = ns.service_account("scraper");
    let token = ns.call("POST", &ns.path("ServiceAccount", "scraper/token"), &json!({"spec": {}})).ok();
    let bearer = format!("Bearer {}", token["status"]["token"].as_str().unwrap());
    let stranger = connect(None);
    let scrape = |bearer: &str| stranger.request("GET", "/metrics").header("authorization", bearer).send();
    scrape("Bearer wrong").expect(401);
    scrape(&bearer).expect(403);
    ns.create(&json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": {"name": "scraper"},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": account.user}],
    }));
    eventually("the scraper is let in", || scrape(&bearer).text.contains("kube_operations_requests_total"));

    for (who, client) in [
        ("no certificate", &stranger),
        ("the ordinary client CA", &connect(sandbox.client_ca().client("front-proxy-client").ok())),
        ("another name", &connect(sandbox.front_proxy_ca().client("someone").ok())),
    ] {
        let request = |method: &str, path: &str| {
            let request = client.request(method, path).header("authorization", &bearer);
            request.header("x-remote-user", "admin").header("x-remote-group", "system:masters")
        };
        try_routes(who, &ns, request, |_| Some(401));
        for (path, code) in
            [("/healthz", 200), ("/livez", 200), ("/readyz", 200), ("/metrics", 401), ("/apis", 401)]
        {
            assert_eq!(client.get(path).code, code, "{who}: {path}");
        }
    }
}
