//! The API groups of Kubernetes itself.

/// Whether Kubernetes itself serves the group, so that waiting cannot make a kind in it appear.
pub fn is_built_in(group: &str) -> bool {
    const SERVED: [&str; 16] = [
        "admissionregistration",
        "apiextensions",
        "apiregistration",
        "authentication",
        "authorization",
        "certificates",
        "coordination",
        "discovery",
        "events",
        "flowcontrol.apiserver",
        "networking",
        "node",
        "rbac.authorization",
        "resource",
        "scheduling",
        "storage",
    ];
    !group.contains('.') || group.strip_suffix(".k8s.io").is_some_and(|name| SERVED.contains(&name))
}
