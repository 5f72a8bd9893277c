use super::*;

#[test]
fn a_load_balancer_and_an_ingress_wait_for_an_address() {
    let ns = Namespace::fresh();
    let backend = json!({"defaultBackend": {"service": {"name": "web", "port": {"number": 80}}}});
    let ingress = manifest("networking.k8s.io/v1", "Ingress", "web").spec(backend);
    for (kind, manifest) in
        [("Service", service("web").spec(json!({"type": "LoadBalancer"}))), ("Ingress", ingress)]
    {
        let (ready, assigned) =
            (ns.send(manifest.clone()), ns.send_until(manifest, milestone("AddressAssigned")));
        ns.stays_running(&ready);
        assert_eq!(ns.refresh(&assigned)["status"]["phase"], "Running");
        ns.set_status(kind, "web", json!({"loadBalancer": {"ingress": [{"hostname": "web.example.com"}]}}));
        assert_eq!(evidence(&ns.succeeds(&ready)), "Status");
        ns.succeeds(&assigned);
    }
}

#[test]
fn endpoints_ready_waits_for_a_pod_of_the_new_selector() {
    let ns = Namespace::fresh();
    ns.create(&pod("blue"));
    ns.create(&pod("green").gated());
    let select = |app| {
        ns.send_until(service("web").spec(json!({"selector": {"app": app}})), milestone("EndpointsReady"))
    };
    ns.succeeds(&select("blue"));
    let op = select("green");
    ns.blocker(&op, "app=green");
    ns.open_gates("app=green", 1);
    ns.succeeds(&op);
}

#[test]
fn a_gateway_must_be_programmed_and_a_route_accepted_by_every_parent() {
    const GROUP: &str = "gateway.networking.k8s.io";
    let ns = Namespace::fresh();
    for kind in ["Gateway", "HTTPRoute"] {
        // The group's name is fixed, so these are left in place for the next run.
        ns.settle(definition(GROUP, kind).annotation("api-approved.kubernetes.io", "unapproved, for a test"));
    }
    let gateway = ns.send(manifest(&format!("{GROUP}/v1"), "Gateway", "a"));
    ns.set_status("Gateway", "a", condition("Accepted", "True", 1));
    ns.stays_running(&gateway);
    let both = ["Accepted", "Programmed"].map(|name| condition(name, "True", 1)["conditions"][0].clone());
    ns.set_status("Gateway", "a", json!({"conditions": both}));
    ns.succeeds(&gateway);

    let parents = json!({"parentRefs": [{"name": "a"}, {"name": "b"}]});
    let route = ns.send(manifest(&format!("{GROUP}/v1"), "HTTPRoute", "web").spec(parents));
    let report = |name, status| condition("Accepted", status, 1).with(json!({"parentRef": {"name": name}}));
    ns.set_status("HTTPRoute", "web", json!({"parents": [report("a", "True"), report("b", "False")]}));
    ns.blocker(&route, "parent b");
    ns.set_status("HTTPRoute", "web", json!({"parents": [report("a", "True"), report("b", "True")]}));
    assert_eq!(evidence(&ns.succeeds(&route)), "Generation");
}
