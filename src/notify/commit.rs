//! The status that an Operation gives its commit in GitHub or GitLab. Pure.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    api::{Operation, Origin, Phase, Reason},
    change::{display_name, is_workload, kind_of},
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
    /// The end of the status's name. Of two Operations with the same, the later has the last word.
    subject: String,
}

impl Commit {
    /// The commit that the Operation may speak for.
    pub fn of(operation: &Operation, repositories: &[Repository]) -> Option<Self> {
        let source = operation.spec.source.as_ref()?;
        let is_hash =
            matches!(source.commit.len(), 40 | 64) && source.commit.bytes().all(|it| it.is_ascii_hexdigit());
        let named = host_and_path(&source.repository).filter(|_| is_hash)?;
        let allowed =
            repositories.iter().filter(|it| it.namespaces.iter().any(|it| it == operation.namespace()));
        let (_, project) = allowed.filter_map(|it| host_and_path(&it.url)).find(|it| *it == named)?;
        Some(Self { project, hash: source.commit.to_ascii_lowercase(), subject: subject(operation)? })
    }

    /// The path below the API's address, and the body, of the request to GitHub.
    pub fn github_status(&self, operation: &Operation, prefix: &str) -> (String, Value) {
        let state = state(operation, ["pending", "success", "failure", "error"]);
        (
            format!("/repos/{}/statuses/{}", self.project, self.hash),
            body(operation, prefix, &self.subject, state),
        )
    }

    /// The path below the API's address, and the body, of the request to GitLab.
    pub fn gitlab_status(&self, operation: &Operation, prefix: &str) -> (String, Value) {
        let state = state(operation, ["running", "success", "failed", "canceled"]);
        let project = utf8_percent_encode(&self.project, NON_ALPHANUMERIC);
        (format!("/projects/{project}/statuses/{}", self.hash), body(operation, prefix, &self.subject, state))
    }
}

/// What the Operation's status is about, or `None` if its success would say nothing good of the commit. A pipeline may
/// roll back, stop or restart what it has just failed to deploy, and none of those must turn the commit green.
fn subject(operation: &Operation) -> Option<String> {
    let (spec, targets) = (&operation.spec, &operation.status.targets);
    let is_observed = operation.status.origin == Origin::Observed;
    let only_tracks =
        !is_observed && spec.release.is_none() && spec.changes.iter().all(|it| it.track.is_some());
    let deploys = spec.release.is_some()
        || spec.changes.iter().any(|it| it.apply.is_some())
        || is_observed && spec.changes.iter().all(|it| it.delete.is_none())
        || targets.iter().any(|it| !it.images.is_empty());
    if operation.is_way_back() || !deploys && !only_tracks {
        return None;
    }
    let main_target = targets.iter().find(|it| is_workload(kind_of(it))).or(targets.last());
    let name = spec.release.as_ref().map(|it| it.name.clone()).or(main_target.map(display_name))?;
    // A track judges whatever is live, which after a rollback is another commit's.
    Some(format!("{}/{}{name}", operation.namespace(), if only_tracks { "track/" } else { "" }))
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
fn body(operation: &Operation, prefix: &str, subject: &str, state: &str) -> Value {
    let outcome = if operation.awaits_approval() { "Awaiting approval".into() } else { operation.outcome() };
    let mut body = json!({
        "state": state,
        "context": shortened(&format!("{prefix}/{subject}"), LONGEST_FIELD),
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

    fn changing(verb: &str) -> Operation {
        let targets = [("apps/v1", "Deployment"), ("v1", "ConfigMap")].map(
            |(version, kind)| json!({"apiVersion": version, "kind": kind, "name": "web", "phase": "Running"}),
        );
        let changes = targets.each_ref().map(|target| json!({verb: target}));
        let operation = json!({
            "apiVersion": "", "kind": "", "metadata": {"namespace": "shop"},
            "spec": {"changes": changes}, "status": {"targets": targets},
        });
        serde_json::from_value(operation).unwrap()
    }

    #[test]
    fn only_a_deploy_can_overwrite_the_status_of_a_deploy() {
        let of = |verb| subject(&changing(verb));
        assert_eq!(of("apply").unwrap(), "shop/deployment/web");
        assert_eq!(of("track").unwrap(), "shop/track/deployment/web");
        assert_eq!([of("patch"), of("delete")], [None, None]);
        let mut new_image = changing("patch");
        new_image.status.targets[0].images.push(Default::default());
        assert_eq!(subject(&new_image), of("apply"));
    }

    fn project_for(namespace: &str, repository: &str, commit: &str, undone: Option<&str>) -> Option<String> {
        let mut operation = changing("apply");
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
