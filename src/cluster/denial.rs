//! Tells a denial of the server's own rights from one of the caller's, and names the role that the server lacks.

use crate::k8s::{Class, Denied, Refusal, Retry, english};

const EKS_ADVICE: &str = "on EKS an access policy does not count for an Operation, since it writes by impersonation: \
    bind a role to this user, or to a group of their access entry";
const ACCOUNT: &str = "kube-operations:operations-apiserver";

/// Whose rights a request has used.
#[derive(Clone, Copy)]
pub enum Actor<'a> {
    Caller,
    /// The caller has signed in through AWS IAM, as on EKS.
    IamCaller,
    Server,
    /// The server has used its own rights, in a GET of this path.
    ServerReading(&'a str),
}

impl<'a> Actor<'a> {
    /// Reads from a request to the API server whose rights it uses.
    pub fn of(headers: &http::HeaderMap, method: &http::Method, path: &'a str) -> Self {
        match headers.contains_key("impersonate-user") {
            true if headers.contains_key("impersonate-extra-arn") => Self::IamCaller,
            true => Self::Caller,
            false if method == http::Method::GET => Self::ServerReading(path),
            false => Self::Server,
        }
    }
}

/// Turns a denial of the server's own rights into a 503 that can be retried. Such a denial is never the caller's
/// fault, so it must not end an Operation. It can also pass by itself: an API server that has just started denies
/// everything until it has loaded RBAC.
pub fn reclassify_denial(refusal: Refusal, actor: Actor) -> Refusal {
    let lacks_right = refusal.class == Class::Denied(Denied::Rights);
    let is_caller = matches!(actor, Actor::Caller | Actor::IamCaller);
    let denies_us = lacks_right && (!is_caller || english::is_about_impersonation(&refusal.message));
    if !denies_us && refusal.code != 401 {
        return match actor {
            Actor::IamCaller if lacks_right => refusal.advising(EKS_ADVICE),
            _ => refusal,
        };
    }
    let ours = Refusal::unavailable(format!("the operations server was denied: {refusal}"))
        .classed(Class::Retry(Retry::Busy))
        .beyond_the_install();
    match actor {
        Actor::ServerReading(path) if let Some(command) = role_to_add(&refusal, path) => ours.advising(&format!(
            "a track-only install reads only some kinds, and an administrator can add this role: {command}"
        )),
        _ => ours,
    }
}

/// Returns the kubectl commands that give the server the right to read what it was denied, in that namespace. For a
/// Secret, the role covers only the one Secret.
fn role_to_add(denial: &Refusal, path: &str) -> Option<String> {
    // An administrator will paste the command into a shell, and a tenant has chosen the names in it. So only plain
    // names are accepted.
    let is_plain = |word: &&str| {
        word.starts_with(|it: char| it.is_ascii_alphanumeric())
            && word.bytes().all(|it| it.is_ascii_alphanumeric() || b".-".contains(&it))
    };
    let details = denial.details.as_deref()?;
    let parts = [details.kind.as_deref()?, details.group.as_deref().unwrap_or_default()].join(".");
    let resource = Some(parts.trim_end_matches('.')).filter(is_plain)?;
    if resource.ends_with(".kube-operations.dev") {
        return None;
    }
    let mut role = format!("kube-operations:read-{resource}");
    let mut rule = format!("--verb=get,list,watch --resource={resource}");
    if resource == "secrets" {
        let name = details.name.as_deref().filter(is_plain)?;
        (role, rule) = (format!("{role}-{name}"), format!("{rule} --resource-name={name}"));
    }
    let (create, kind) = match path.split_once("/namespaces/").and_then(|(_, rest)| rest.split_once('/')) {
        Some((namespace, _)) => (format!("kubectl -n {} create", Some(namespace).filter(is_plain)?), "role"),
        None => ("kubectl create".into(), "clusterrole"),
    };
    Some(format!(
        "{create} {kind} {role} {rule} && {create} {kind}binding {role} --{kind}={role} --serviceaccount={ACCOUNT}"
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn denial(verb: &str, name: &str) -> Refusal {
        let message = format!(r#"secrets "a" is forbidden: User "b" cannot {verb} resource"#);
        let status = json!({"message": message, "details": {"kind": "secrets", "name": name}});
        Refusal::from_reply(403, status.to_string().as_bytes())
    }

    #[test]
    fn only_the_callers_denial_is_final() {
        let code = |verb, actor| reclassify_denial(denial(verb, "a"), actor).code;
        let codes =
            [code("patch", Actor::Caller), code("impersonate", Actor::Caller), code("get", Actor::Server)];
        assert_eq!(codes, [403, 503, 503]);
    }

    #[test]
    fn a_caller_from_iam_is_told_that_access_policies_do_not_count() {
        let message = |extra: &'static str| {
            let names = ["impersonate-user", extra].map(http::HeaderName::from_static);
            let headers = names.into_iter().map(|name| (name, http::HeaderValue::from_static("x"))).collect();
            reclassify_denial(denial("patch", "a"), Actor::of(&headers, &http::Method::PATCH, "/")).message
        };
        assert!(message("impersonate-extra-arn").ends_with(EKS_ADVICE));
        assert!(!message("impersonate-extra-team").contains("EKS"));
    }

    #[test]
    fn no_role_is_offered_for_a_name_that_a_shell_would_act_on() {
        let role = |name| role_to_add(&denial("get", name), "/api/v1/namespaces/shop/secrets");
        assert!(role("login").unwrap().contains("--resource=secrets --resource-name=login"));
        assert_eq!(["a b", "a;b", "$a", "-a", ""].map(role), [const { None }; 5]);
    }
}
