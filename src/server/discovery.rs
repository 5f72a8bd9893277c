//! The discovery documents, in their legacy and aggregated forms.

use serde_json::{Value, json};

use crate::api::{
    API_VERSION, ARCHIVED, ARCHIVED_KIND, GROUP, KIND, PLURAL, RELEASE_KIND, RELEASES, VERSION,
};

use super::route::Action;

const VERBS: [&str; 8] = ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"];
const RELEASE_VERBS: [&str; 5] = ["delete", "deletecollection", "get", "list", "watch"];
const ARCHIVED_VERBS: [&str; 2] = ["get", "list"];

/// The document at `/apis/GROUP`.
pub fn group() -> Value {
    let version = json!({"groupVersion": API_VERSION, "version": VERSION});
    json!({"kind": "APIGroup", "apiVersion": "v1", "name": GROUP, "versions": [version], "preferredVersion": version})
}

/// The document at `/apis`, in its legacy form.
pub fn groups() -> Value {
    json!({"kind": "APIGroupList", "apiVersion": "v1", "groups": [group()]})
}

/// The document at `/apis/GROUP/VERSION`.
pub fn resources(has_archive: bool) -> Value {
    let mut resources = vec![json!({
        "name": PLURAL, "singularName": "operation", "namespaced": true, "kind": KIND,
        "verbs": VERBS, "shortNames": ["op"],
    })];
    resources.extend(Action::ALL.map(|action| {
        json!({
            "name": format!("{PLURAL}/{}", action.name()), "singularName": "", "namespaced": true,
            "kind": KIND, "verbs": [action.verb()],
        })
    }));
    resources.push(json!({
        "name": RELEASES, "singularName": "release", "namespaced": true, "kind": RELEASE_KIND, "verbs": RELEASE_VERBS,
    }));
    resources.extend(has_archive.then(|| {
        json!({
            "name": ARCHIVED, "singularName": "archivedoperation", "namespaced": true, "kind": ARCHIVED_KIND,
            "verbs": ARCHIVED_VERBS,
        })
    }));
    json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": API_VERSION, "resources": resources})
}

/// The document at `/apis`, in the aggregated form of `apidiscovery.k8s.io/{version}`.
pub fn aggregated(version: &str, has_archive: bool) -> Value {
    let kind = json!({"group": GROUP, "version": VERSION, "kind": KIND});
    let subresources = Action::ALL
        .map(|action| json!({"subresource": action.name(), "responseKind": kind, "verbs": [action.verb()]}));
    let resource = json!({
        "resource": PLURAL, "singularResource": "operation", "scope": "Namespaced", "responseKind": kind,
        "verbs": VERBS, "shortNames": ["op"], "subresources": subresources,
    });
    let releases = json!({
        "resource": RELEASES, "singularResource": "release", "scope": "Namespaced", "verbs": RELEASE_VERBS,
        "responseKind": {"group": GROUP, "version": VERSION, "kind": RELEASE_KIND},
    });
    let archived = has_archive.then(|| {
        json!({
            "resource": ARCHIVED, "singularResource": "archivedoperation", "scope": "Namespaced",
            "verbs": ARCHIVED_VERBS, "responseKind": {"group": GROUP, "version": VERSION, "kind": ARCHIVED_KIND},
        })
    });
    let resources = Vec::from_iter([resource, releases].into_iter().chain(archived));
    json!({
        "kind": "APIGroupDiscoveryList",
        "apiVersion": format!("apidiscovery.k8s.io/{version}"),
        "metadata": {},
        "items": [{
            "metadata": {"name": GROUP},
            "versions": [{"version": VERSION, "resources": resources, "freshness": "Current"}],
        }],
    })
}
