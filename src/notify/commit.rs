//! The status that an Operation gives its commit in GitHub or GitLab. Pure.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    api::{Operation, Phase, Reason},
    change::display_name,
    k8s::shortened,
};

/// GitHub refuses a longer description.
const LONGEST_DESCRIPTION: usize = 140 - "...".len();
/// GitLab refuses a longer name or link.
const LONGEST_FIELD: usize = 255 - "...".len();

/// A repository, and the namespaces whose Operations may set the statuses of its commits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repository {
    url: String,
    namespaces: Vec<String>,
}

/// A commit in a repository that the sink lists.
#[derive(Debug, PartialEq)]
pub struct Commit {
    /// The repository's path on its host, such as `acme/shop`. It is taken from the sink, never from the Operation.
    project: String,
    hash: String,
}

impl Commit {
    /// The commit that the Operation may speak for. A way back has none, since its success says nothing good of the
    /// commit that it undoes.
    pub fn of(operation: &Operation, repositories: &[Repository]) -> Option<Self> {
        let source = operation.spec.source.as_ref().filter(|_| !operation.is_way_back())?;
        let is_hash =
            matches!(source.commit.len(), 40 | 64) && source.commit.bytes().all(|it| it.is_ascii_hexdigit());
        let named = host_and_path(&source.repository).filter(|_| is_hash)?;
        let allowed =
            repositories.iter().filter(|it| it.namespaces.iter().any(|it| it == operation.namespace()));
        let (_, project) = allowed.filter_map(|it| host_and_path(&it.url)).find(|it| *it == named)?;
        Some(Self { project, hash: source.commit.to_ascii_lowercase() })
    }

    /// The path below the API's address, and the body, of the request to GitHub.
    pub fn github_status(&self, operation: &Operation, prefix: &str) -> (String, Value) {
        let state = state(operation, ["pending", "success", "failure", "error"]);
        (format!("/repos/{}/statuses/{}", self.project, self.hash), body(operation, prefix, state))
    }

    /// The path below the API's address, and the body, of the request to GitLab.
    pub fn gitlab_status(&self, operation: &Operation, prefix: &str) -> (String, Value) {
        let state = state(operation, ["running", "success", "failed", "canceled"]);
        let project = utf8_percent_encode(&self.project, NON_ALPHANUMERIC);
        (format!("/projects/{project}/statuses/{}", self.hash), body(operation, prefix, state))
    }
}

/// Splits any address of a repository, such as `https://host/a/b` or `git@host:a/b.git`, so that all its forms are equal.
fn host_and_path(address: &str) -> Option<(String, String)> {
    let address = address.to_ascii_lowercase();
    let (authority, path) = match address.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => address.split_once(':')?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    Some((host.into(), path.trim_matches('/').trim_end_matches(".git").into()))
}

fn state<'a>(operation: &Operation, [running, succeeded, failed, interrupted]: [&'a str; 4]) -> &'a str {
    match (operation.status.phase, operation.status.error.as_ref().map(|error| &error.reason)) {
        (Phase::Succeeded, _) => succeeded,
        (Phase::Failed, Some(Reason::Cancelled | Reason::Superseded)) => interrupted,
        (Phase::Failed, _) => failed,
        _ => running,
    }
}

/// Everyone who can read the repository sees the status, so it holds no message of the Operation.
fn body(operation: &Operation, prefix: &str, state: &str) -> Value {
    let release = operation.spec.release.as_ref().map(|options| options.name.clone());
    let subject = release.or_else(|| operation.status.targets.last().map(display_name)).unwrap_or_default();
    let outcome = if operation.awaits_approval() { "Awaiting approval".into() } else { operation.outcome() };
    let mut body = json!({
        "state": state,
        "context": shortened(&format!("{prefix}/{}/{subject}", operation.namespace()), LONGEST_FIELD),
        "description": shortened(&format!("{outcome}: operation/{}", operation.name()), LONGEST_DESCRIPTION),
    });
    let is_link = |url: &&String| {
        let is_web =
            url.parse::<http::Uri>().is_ok_and(|it| matches!(it.scheme_str(), Some("http" | "https")));
        is_web && url.len() <= LONGEST_FIELD
    };
    if let Some(url) = operation.spec.source.as_ref().map(|source| &source.url).filter(is_link) {
        body["target_url"] = url.as_str().into();
    }
    body
}

#[cfg(test)]
mod tests {
    use super::*;

    const HASH: &str = "0123456789abcdef0123456789abcdef01234567";

    fn project_for(namespace: &str, repository: &str, commit: &str, undone: Option<&str>) -> Option<String> {
        let mut operation = Operation::new(Vec::new());
        operation.metadata.namespace = Some(namespace.into());
        operation.spec.source =
            serde_json::from_value(json!({"repository": repository, "commit": commit})).unwrap();
        operation.spec.rollback_of = undone.map(String::from);
        let listed =
            Repository { url: "https://example.com/acme/shop".into(), namespaces: vec!["shop".into()] };
        Commit::of(&operation, &[listed]).map(|commit| commit.project)
    }

    #[test]
    fn a_namespace_speaks_only_for_its_repository_in_any_of_its_forms() {
        for address in [
            "https://example.com/Acme/shop/",
            "git@example.com:acme/shop.git",
            "ssh://git@example.com:22/acme/shop",
        ] {
            assert_eq!(project_for("shop", address, HASH, None).as_deref(), Some("acme/shop"), "{address}");
        }
        for (namespace, address, commit, undone) in [
            ("other", "https://example.com/acme/shop", HASH, None),
            ("shop", "https://example.org/acme/shop", HASH, None),
            ("shop", "https://example.com/acme/shop/../bank", HASH, None),
            ("shop", "https://example.com/acme/shop", "../../bank/statuses/0123456789abcdef0123", None),
            ("shop", "https://example.com/acme/shop", HASH, Some("bad-deploy")),
        ] {
            assert_eq!(
                project_for(namespace, address, commit, undone),
                None,
                "{namespace} {address} {commit}"
            );
        }
    }
}
