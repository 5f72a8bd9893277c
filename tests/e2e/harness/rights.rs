//! Other users, and their rights. The administrator impersonates them, which works on any cluster.

use super::{Actor, Value, eventually, json, name_of};

impl Actor {
    /// A user with no rights, in this namespace.
    pub fn user(&self, name: &str) -> Self {
        Self { user: Some(name.into()), client: self.cluster.admin.impersonating(name), ..self.clone() }
    }

    /// Creates a ServiceAccount with no rights.
    #[track_caller]
    pub fn service_account(&self, name: &str) -> Self {
        self.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}));
        self.user(&format!("system:serviceaccount:{}:{name}", self.namespace))
    }

    /// The same person, working in another namespace.
    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    /// Lets `who` use `verbs` on `resources` in this namespace, and waits until that holds.
    /// A resource is such as `configmaps`, `deployments.apps` or `operations.kube-operations.dev/wait`.
    /// Returns the name of the RoleBinding.
    #[track_caller]
    pub fn grant(&self, who: &Actor, verbs: &[&str], resources: &[&str]) -> String {
        let rule = |resource: &&str| {
            let (resource, subresource) = resource.split_at(resource.find('/').unwrap_or(resource.len()));
            let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
            json!({"apiGroups": [group], "resources": [format!("{plural}{subresource}")], "verbs": verbs})
        };
        let rules: Vec<_> = resources.iter().map(rule).collect();
        let role = self.create(&json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role",
            "metadata": {"generateName": "granted-"}, "rules": rules,
        }));
        self.bind(who, &role)
    }

    /// Gives `who` a ClusterRole, such as `view` or `edit`, in this namespace.
    #[track_caller]
    pub fn grant_role(&self, who: &Actor, cluster_role: &str) -> String {
        self.bind(who, &self.get("ClusterRole", cluster_role))
    }

    #[track_caller]
    fn bind(&self, who: &Actor, role: &Value) -> String {
        let binding = self.create(&json!({
            "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
            "metadata": {"generateName": "granted-"},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role["kind"], "name": name_of(role)},
            "subjects": [{"kind": "User", "name": who.user}],
        }));
        let rule = &role["rules"][0];
        let review = json!({"spec": {"user": who.user, "resourceAttributes": {
            "namespace": self.namespace, "verb": rule["verbs"][0],
            "group": rule["apiGroups"][0], "resource": rule["resources"][0],
        }}});
        eventually("the right is in force", || {
            let reply = self.call("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
            reply.body["status"]["allowed"] == true
        });
        name_of(&binding)
    }
}
