//! Builds the objects of an install: those of `apiservice/`, adapted to its configuration.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::bundle::{self, ATOMIC_CONFIG, IMPERSONATION};
use super::config::{Config, DEPLOYMENT, NAMESPACE, account};

const RBAC: &str = "rbac.authorization.k8s.io";
/// The role that lets the server read the built-in kinds other than Secrets, and write Events.
pub const SERVER_ROLE: &str = "kube-operations:server";
const ACCOUNTS_ROLE: &str = "kube-operations:account-impersonator";
const EXTRAS_ROLE: &str = "kube-operations:extras-impersonator";
const NAMED_ROLE: &str = "kube-operations:named-impersonator";
/// The label selector for the roles and bindings of a scoped install, by which a later install finds and
/// removes them.
pub const SCOPE_SELECTOR: &str = "app.kubernetes.io/name=kube-operations,app.kubernetes.io/component=scope";

/// Builds the objects of an install, in the order to create them.
pub fn build(config: &Config) -> Result<Vec<Value>> {
    let left_out: &[&str] = match (config.is_full(), config.atomic_config) {
        (false, _) => &[IMPERSONATION, ATOMIC_CONFIG],
        (true, false) => &[ATOMIC_CONFIG],
        (true, true) => &[],
    };
    let mut objects = bundle::build(left_out, config.image.as_deref())?;
    objects.iter_mut().for_each(|object| fit(object, config));
    if config.is_scoped() {
        objects.retain(|it| it["kind"] != "ClusterRoleBinding" || it["roleRef"]["name"] != SERVER_ROLE);
        objects.extend(scope(config));
    }
    objects.sort_by_key(|object| match object["kind"].as_str() {
        Some("Deployment") => 1,
        Some("APIService") => 2,
        Some("MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => 3,
        _ => 0,
    });
    Ok(objects)
}

/// Whether an object makes kube-apiserver call the server. Such an object disturbs the cluster until the
/// server answers, so it is applied last.
pub fn routes_to_server(object: &Value) -> bool {
    object["kind"] == "APIService" || object["webhooks"].is_array()
}

fn fit(object: &mut Value, config: &Config) {
    match object["kind"].as_str() {
        Some("Deployment") => fit_deployment(&mut object["spec"], config),
        Some("Namespace") if config.host_network => {
            object["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "privileged".into();
        }
        Some("ValidatingWebhookConfiguration") if config.is_scoped() => {
            let in_scope =
                json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": config.namespaces});
            for webhook in object["webhooks"].as_array_mut().into_iter().flatten() {
                webhook["namespaceSelector"]["matchExpressions"] = json!([in_scope]);
            }
        }
        _ => {}
    }
}

fn fit_deployment(spec: &mut Value, config: &Config) {
    if let Some(replicas) = &config.tuning.replicas {
        spec["replicas"] = replicas.clone();
    }
    if config.host_network {
        // A node has the host port only once, so there may be no room for a surge pod.
        spec["strategy"]["rollingUpdate"] = json!({"maxUnavailable": 1, "maxSurge": 0});
        spec["template"]["spec"]["hostNetwork"] = true.into();
        spec["template"]["spec"]["dnsPolicy"] = "ClusterFirstWithHostNet".into();
    }
    let server = &mut spec["template"]["spec"]["containers"][0];
    server["args"] = config.args().into();
    server["ports"][0]["containerPort"] = config.port.into();
    if let Some(resources) = &config.tuning.resources {
        server["resources"] = resources.clone();
    }
}

/// The roles and bindings that a scoped install has in place of the cluster-wide ones.
fn scope(config: &Config) -> Vec<Value> {
    let in_each = |role| config.namespaces.iter().map(move |it| binding("ClusterRole", role, Some(it)));
    let mut objects: Vec<_> = in_each(SERVER_ROLE).collect();
    if config.track_only {
        return objects;
    }
    // A server that writes may have any kind as a target, so it must be able to read every kind.
    let any_kind = json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]});
    let any_account = json!({"apiGroups": [""], "resources": ["serviceaccounts"], "verbs": ["impersonate"]});
    objects.push(rbac("ClusterRole", ACCOUNTS_ROLE, None, json!({"rules": [any_account, any_kind]})));
    objects.extend(in_each(ACCOUNTS_ROLE));
    // These extras name the Operation behind a write. Kubernetes grants an extra only across the cluster.
    let extras = ["operation", "rollback"].map(|key| format!("userextras/kube-operations.dev/{key}"));
    let rule = json!({"apiGroups": ["authentication.k8s.io"], "resources": extras, "verbs": ["impersonate"]});
    objects.extend([
        rbac("ClusterRole", EXTRAS_ROLE, None, json!({"rules": [rule]})),
        binding("ClusterRole", EXTRAS_ROLE, None),
    ]);

    let (mut users, mut accounts) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for user in &config.users {
        match account(user) {
            Some((namespace, name)) => accounts.entry(namespace).or_default().push(name),
            None => users.push(user.as_str()),
        }
    }
    let groups = config.groups.iter().map(String::as_str).collect();
    objects.extend(named(None, &[("users", users), ("groups", groups)]));
    for (namespace, names) in accounts {
        objects.extend(named(Some(namespace), &[("serviceaccounts", names)]));
    }
    objects
}

/// Builds a role that may impersonate the named users, groups or ServiceAccounts, and its binding.
fn named(namespace: Option<&str>, resources: &[(&str, Vec<&str>)]) -> Vec<Value> {
    // An empty list is skipped, because a rule with no `resourceNames` would cover every name.
    let rules = resources.iter().filter(|(_, names)| !names.is_empty()).map(|(resource, names)| {
        // The server needs `get` to check that a ServiceAccount has not been deleted and created again.
        let verbs = if namespace.is_some() { &["get", "impersonate"][..] } else { &["impersonate"] };
        json!({"apiGroups": [""], "resources": [resource], "resourceNames": names, "verbs": verbs})
    });
    let rules: Vec<_> = rules.collect();
    if rules.is_empty() {
        return Vec::new();
    }
    let kind = if namespace.is_some() { "Role" } else { "ClusterRole" };
    vec![rbac(kind, NAMED_ROLE, namespace, json!({"rules": rules})), binding(kind, NAMED_ROLE, namespace)]
}

fn binding(role_kind: &str, role: &str, namespace: Option<&str>) -> Value {
    let body = json!({
        "roleRef": {"apiGroup": RBAC, "kind": role_kind, "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": DEPLOYMENT, "namespace": NAMESPACE}],
    });
    rbac(if namespace.is_some() { "RoleBinding" } else { "ClusterRoleBinding" }, role, namespace, body)
}

pub fn rbac(kind: &str, name: &str, namespace: Option<&str>, mut body: Value) -> Value {
    let labels = json!({"app.kubernetes.io/name": "kube-operations", "app.kubernetes.io/component": "scope"});
    let metadata = json!({"name": name, "namespace": namespace, "labels": labels});
    json_patch::merge(
        &mut body,
        &json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": metadata}),
    );
    body
}
