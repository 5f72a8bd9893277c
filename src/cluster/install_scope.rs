//! The limits of a scoped install: the namespaces in which the server works, and the users that it may act as.
//!
//! RBAC is what confines the server. The server is told the same limits so that it asks for nothing beyond them, and
//! can refuse a request at once and say why.

use crate::{
    api::TargetStatus,
    k8s::{Identity, OPERATION_EXTRA, ROLLBACK_EXTRA, Refusal},
};

/// The keys of a user's `extra` that only carry information. Dropping them cannot give the user more rights.
const INFORMATIVE_EXTRAS: [&str; 2] = ["authentication.kubernetes.io/credential-id", crate::pin::REPIN_EXTRA];
/// The API server adds this group to every impersonated user, so the server need not send it.
const AUTHENTICATED_GROUP: &str = "system:authenticated";

#[derive(Clone, Debug, Default, clap::Args)]
pub struct InstallScope {
    /// Work in these namespaces alone, and act only as their ServiceAccounts and as those allowed [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',', conflicts_with = "atomic_config")]
    namespaces: Vec<String>,
    /// A further user to act as; can be repeated
    #[arg(long, value_name = "NAME", requires = "namespaces")]
    allow_user: Vec<String>,
    /// A group that an allowed user keeps when the server acts as them; can be repeated
    #[arg(long, value_name = "NAME", requires = "namespaces")]
    allow_group: Vec<String>,
    /// Act as no one, and write no target [default: only if the server may not impersonate]
    #[arg(long)]
    pub track_only: bool,
}

impl InstallScope {
    pub fn is_scoped(&self) -> bool {
        !self.namespaces.is_empty()
    }

    pub fn covers(&self, namespace: &str) -> bool {
        !self.is_scoped() || self.namespaces.iter().any(|it| it == namespace)
    }

    /// Refuses a namespace that is outside the install. `None` stands for a cluster-scoped object.
    pub fn check(&self, namespace: Option<&str>) -> Result<(), Refusal> {
        match namespace {
            Some(namespace) if self.covers(namespace) => Ok(()),
            None if !self.is_scoped() => Ok(()),
            Some(namespace) => Err(self.refusal(&format!(
                "it does not work in namespace {namespace:?}; an administrator can add that to --namespaces"
            )).beyond_the_install()),
            None => Err(self.refusal("it serves no cluster-scoped target; write that with kubectl")),
        }
    }

    /// Refuses a target that is outside the install, since the server could not watch that target with its own
    /// rights. A Namespace object counts as lying in the namespace that it defines.
    pub fn check_target(&self, target: &TargetStatus) -> Result<(), Refusal> {
        let is_namespace = target.api_version == "v1" && target.kind == "Namespace";
        self.check(if is_namespace { Some(&target.name) } else { target.namespace.as_deref() })
    }

    /// Returns the part of the caller's identity that the server may impersonate, or refuses if it may not act as the
    /// caller.
    pub fn narrow(&self, caller: &Identity) -> Result<Identity, Refusal> {
        if !self.is_scoped() {
            return Ok(caller.clone());
        }
        let name = &caller.username;
        let account_namespace = caller.service_account().map(|(namespace, _)| namespace);
        if !account_namespace.is_some_and(|it| self.covers(it)) && !self.allow_user.contains(name) {
            return Err(self.refusal(&format!(
                "it may not act as {name:?}; use a ServiceAccount there, or have an administrator add --allow-user"
            )));
        }
        let (ours, others): (Vec<_>, Vec<_>) = caller
            .extra
            .clone()
            .into_iter()
            .partition(|(key, _)| [OPERATION_EXTRA, ROLLBACK_EXTRA].contains(&&**key));
        let by_name =
            Identity { username: name.clone(), extra: ours.into_iter().collect(), ..Identity::default() };
        if account_namespace.is_some() {
            return Ok(by_name);
        }
        // An extra can restrict the user, as a token's scopes do. Dropping such an extra would widen the user's
        // rights.
        if let Some((key, _)) = others.iter().find(|(key, _)| !INFORMATIVE_EXTRAS.contains(&key.as_str())) {
            return Err(self.refusal(&format!(
                "it cannot pass on the extra {key:?} of {name:?}; use a ServiceAccount there"
            )));
        }
        let groups =
            caller.groups.iter().filter(|it| *it != AUTHENTICATED_GROUP && self.allow_group.contains(it));
        Ok(Identity { groups: groups.cloned().collect(), ..by_name })
    }

    /// The message lists none of the install's namespaces, since the caller may have no right to know them.
    fn refusal(&self, why: &str) -> Refusal {
        Refusal::of_change(403, "Forbidden", format!("this is a scoped install: {why}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn scoped() -> InstallScope {
        InstallScope {
            namespaces: vec!["shop".into()],
            allow_user: vec!["alice".into(), "system:serviceaccount:ci:deployer".into()],
            allow_group: vec!["devs".into()],
            track_only: false,
        }
    }

    fn narrowed(install_scope: &InstallScope, caller: Value) -> Result<Value, String> {
        let caller = serde_json::from_value(caller).unwrap();
        install_scope.narrow(&caller).map(|it| json!(it)).map_err(|refusal| refusal.message)
    }

    #[test]
    fn an_account_in_scope_or_allowed_is_taken_on_by_name_alone() {
        let account = |name: &str| {
            let extra = json!({"authentication.kubernetes.io/pod-name": ["p"]});
            let username = format!("system:serviceaccount:{name}");
            narrowed(&scoped(), json!({"username": username, "uid": "7", "groups": ["devs"], "extra": extra}))
        };
        for name in ["shop:any", "ci:deployer"] {
            let username = format!("system:serviceaccount:{name}");
            assert_eq!(account(name), Ok(json!({"username": username, "groups": []})));
        }
        for name in ["ci:other", "shop2:any", "kube-system:shop"] {
            assert!(account(name).unwrap_err().contains("--allow-user"));
        }
    }

    #[test]
    fn a_user_keeps_only_the_groups_that_are_allowed() {
        let groups = ["devs", "system:masters", AUTHENTICATED_GROUP];
        let user = |name| narrowed(&scoped(), json!({"username": name, "uid": "7", "groups": groups}));
        assert_eq!(user("alice"), Ok(json!({"username": "alice", "groups": ["devs"]})));
        assert!(user("bob").unwrap_err().contains("may not act as \"bob\""));
    }

    #[test]
    fn an_extra_that_may_restrict_is_never_left_out() {
        let with = |key: &str| json!({"username": "alice", "groups": [], "extra": {key: ["x"]}});
        assert!(narrowed(&scoped(), with("authentication.kubernetes.io/credential-id")).is_ok());
        assert!(narrowed(&scoped(), with("scopes")).unwrap_err().contains("the extra \"scopes\""));
        assert_eq!(narrowed(&InstallScope::default(), with("scopes")), Ok(with("scopes")));
    }
}
