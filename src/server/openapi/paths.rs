//! The routes, as OpenAPI path items.

use serde_json::{Map, Value, json};

use super::schemas::{Dialect, full_name};
use crate::{
    api::{API_VERSION, ARCHIVED, ARCHIVED_KIND, GROUP, KIND, PLURAL, RELEASE_KIND, RELEASES, VERSION},
    server::manifest_options::{PARAMETERS, Parameter},
};

const DRY_RUN: Parameter = ("dryRun", "string", "All: check the request, but change nothing.");
const FORCE: Parameter = ("force", "boolean", "With server-side apply: take fields that others own.");
const WAIT: Parameter = ("timeoutSeconds", "integer", "How long to wait: 25 by default, at most 50.");
const WRITE: &[Parameter] = &[
    DRY_RUN,
    ("fieldManager", "string", "The name of the actor that makes this change."),
    ("fieldValidation", "string", "What unknown fields cause: Ignore, Warn (the default) or Strict."),
];
const DRY_RUN_OPTIONS: &[Parameter] = &[
    ("preview", "boolean", "With dryRun: give each target as it is and as it would be."),
    ("expectNamespace", "boolean", "With dryRun: go on as if the Operation's namespace had been created."),
];
const SELECT: &[Parameter] = &[
    ("labelSelector", "string", "Selects by label."),
    (
        "fieldSelector",
        "string",
        "Selects by metadata.name, metadata.namespace, status.origin, status.phase, status.requester or target.",
    ),
];
const LIST: &[Parameter] = &[
    ("limit", "integer", "The most items in one page."),
    ("continue", "string", "The token from the page before."),
    ("resourceVersion", "string", "The version to read at, or to watch from."),
    ("resourceVersionMatch", "string", "Exact or NotOlderThan."),
    ("watch", "boolean", "Stream changes."),
    ("allowWatchBookmarks", "boolean", "With watch: also send BOOKMARK events."),
    ("sendInitialEvents", "boolean", "With watch: begin with the current state, then a bookmark."),
    ("timeoutSeconds", "integer", "With watch: end the stream after this long."),
];
const DELETE: &[Parameter] = &[DRY_RUN, ("propagationPolicy", "string", "Background, Foreground or Orphan.")];

const JSON: &[&str] = &["application/json"];
const DOCUMENT: &[&str] = &["application/json", "application/yaml"];
/// The patch types that the document lists. Strategic merge is served but not listed, because kubectl would
/// then look for merge keys in the bodies of changes, which reads leave out.
const PATCHES: &[&str] =
    &["application/json-patch+json", "application/merge-patch+json", "application/apply-patch+yaml"];
const DELETE_OPTIONS: &str = "io.k8s.apimachinery.pkg.apis.meta.v1.DeleteOptions";
/// Used in place of a definition's name for a body that may be any JSON object.
const ANY: &str = "";

struct Route {
    /// The part of the path after `/namespaces/{namespace}/PLURAL`.
    path: &'static str,
    /// The operationId, with `{}` for the group and version.
    id: &'static str,
    method: &'static str,
    action: &'static str,
    description: &'static str,
    query: &'static [&'static [Parameter]],
    /// Whether the route also takes the query parameters for plain manifests.
    takes_manifests: bool,
    body: Option<(&'static str, &'static [&'static str])>,
    codes: &'static [&'static str],
    returns: &'static str,
}

const GET: Route = Route {
    path: "",
    id: "",
    method: "get",
    action: "get",
    description: "",
    query: &[],
    takes_manifests: false,
    body: None,
    codes: &["200"],
    returns: KIND,
};
const POST: Route = Route { method: "post", action: "post", query: &[&[DRY_RUN]], ..GET };
const LIST_ALL: Route = Route {
    id: "list{}OperationForAllNamespaces",
    action: "list",
    description: "Lists or watches Operations.",
    query: &[SELECT, LIST],
    returns: "OperationList",
    ..GET
};
const DELETE_ONE: Route = Route {
    path: "/{name}",
    id: "delete{}NamespacedOperation",
    method: "delete",
    action: "delete",
    description: "Forgets an Operation and drops its unwritten stages. It undoes nothing.",
    query: &[DELETE],
    body: Some((DELETE_OPTIONS, JSON)),
    ..GET
};

const OF_OPERATIONS: &[Route] = &[
    Route { id: "list{}NamespacedOperation", ..LIST_ALL },
    Route {
        id: "create{}NamespacedOperation",
        description: "Submits an Operation, or plain manifests as one apply each.",
        query: &[WRITE, DRY_RUN_OPTIONS],
        takes_manifests: true,
        body: Some((KIND, DOCUMENT)),
        codes: &["200", "201"],
        ..POST
    },
    Route {
        path: "",
        id: "delete{}CollectionNamespacedOperation",
        action: "deletecollection",
        description: "Deletes the selected Operations.",
        query: &[DELETE, SELECT],
        returns: "OperationList",
        ..DELETE_ONE
    },
    Route { path: "/{name}", id: "read{}NamespacedOperation", description: "Reads an Operation.", ..GET },
    Route {
        path: "/{name}",
        id: "replace{}NamespacedOperation",
        method: "put",
        action: "put",
        description: "Replaces the metadata of an Operation.",
        query: &[WRITE],
        body: Some((KIND, DOCUMENT)),
        ..GET
    },
    Route {
        path: "/{name}",
        id: "patch{}NamespacedOperation",
        method: "patch",
        action: "patch",
        description: "Patches the metadata of an Operation. Server-side apply can also submit one.",
        query: &[WRITE, &[FORCE]],
        body: Some((ANY, PATCHES)),
        codes: &["200", "201"],
        ..GET
    },
    DELETE_ONE,
    Route {
        path: "/{name}/wait",
        id: "read{}NamespacedOperationWait",
        description: "Gives the Operation once it is done, or as it stands when time is up.",
        query: &[&[WAIT]],
        ..GET
    },
    Route {
        path: "/{name}/longrunning",
        id: "read{}NamespacedOperationLongrunning",
        description: "Gives the Operation as a google.longrunning.Operation.",
        returns: ANY,
        ..GET
    },
    Route {
        path: "/{name}/diff",
        id: "read{}NamespacedOperationDiff",
        description: "Gives the old and new values of each target that the reader may get.",
        returns: "OperationDiff",
        ..GET
    },
    Route {
        path: "/{name}/log",
        id: "read{}NamespacedOperationLog",
        description: "Gives the last lines of the failing container, to a reader who may read its pod's log.",
        returns: "ContainerLog",
        ..GET
    },
    Route {
        path: "/{name}/approve",
        id: "create{}NamespacedOperationApprove",
        description: "Lets an Operation go on that waits for approval. Its requester cannot do that.",
        body: Some(("ApproveOptions", DOCUMENT)),
        ..POST
    },
    Route {
        path: "/{name}/cancel",
        id: "create{}NamespacedOperationCancel",
        description: "Ends the Operation as Cancelled. Written changes stay, unless it awaits approval and has onFailure: Rollback.",
        ..POST
    },
    Route {
        path: "/{name}/rollback",
        id: "create{}NamespacedOperationRollback",
        description: "Starts an Operation that undoes this one.",
        body: Some(("RollbackOptions", DOCUMENT)),
        codes: &["200", "201"],
        ..POST
    },
];

const LIST_RELEASES: Route = Route {
    id: "list{}ReleaseForAllNamespaces",
    description: "Lists or watches releases.",
    returns: "ReleaseList",
    ..LIST_ALL
};
const DELETE_RELEASE: Route = Route {
    id: "delete{}NamespacedRelease",
    description: "Forgets a release and cancels its Running revisions. It deletes no object.",
    returns: RELEASE_KIND,
    ..DELETE_ONE
};

const OF_RELEASES: &[Route] = &[
    Route { id: "list{}NamespacedRelease", ..LIST_RELEASES },
    Route {
        path: "",
        id: "delete{}CollectionNamespacedRelease",
        action: "deletecollection",
        description: "Forgets the selected releases.",
        query: &[DELETE, SELECT],
        returns: "ReleaseList",
        ..DELETE_RELEASE
    },
    Route {
        path: "/{name}",
        id: "read{}NamespacedRelease",
        description: "Reads a release.",
        returns: RELEASE_KIND,
        ..GET
    },
    DELETE_RELEASE,
];

const SELECT_ARCHIVED: &[Parameter] = &[
    ("labelSelector", "string", "Selects by label."),
    (
        "fieldSelector",
        "string",
        "Selects as for Operations, and by since, before, release, image, commit, words or cluster.",
    ),
];
const PAGE_ARCHIVED: &[Parameter] =
    &[LIST[0], LIST[1], ("oldestFirst", "boolean", "Begin with the oldest, and not with the newest.")];
const LIST_ARCHIVED: Route = Route {
    id: "list{}ArchivedOperationForAllNamespaces",
    description: "Lists archived Operations.",
    query: &[SELECT_ARCHIVED, PAGE_ARCHIVED],
    returns: "ArchivedOperationList",
    ..LIST_ALL
};

const OF_ARCHIVED: &[Route] = &[
    Route { id: "list{}NamespacedArchivedOperation", ..LIST_ARCHIVED },
    Route {
        path: "/{name}",
        id: "read{}NamespacedArchivedOperation",
        description: "Reads the newest archived Operation of a name.",
        query: &[SELECT_ARCHIVED],
        returns: ARCHIVED_KIND,
        ..GET
    },
];

pub fn all(dialect: Dialect, has_archive: bool) -> Value {
    let mut paths = json!({});
    let always =
        [(PLURAL, KIND, LIST_ALL, OF_OPERATIONS), (RELEASES, RELEASE_KIND, LIST_RELEASES, OF_RELEASES)];
    let archived = has_archive.then_some((ARCHIVED, ARCHIVED_KIND, LIST_ARCHIVED, OF_ARCHIVED));
    for (plural, kind, list_all, namespaced) in always.into_iter().chain(archived) {
        paths[format!("/apis/{API_VERSION}/{plural}")]["get"] = list_all.describe(kind, dialect);
        for route in namespaced {
            let path = format!("/apis/{API_VERSION}/namespaces/{{namespace}}/{plural}{}", route.path);
            let in_path =
                [("namespace", "string", "The namespace."), ("name", "string", "The name of the object.")];
            let in_path = in_path.iter().filter(|(name, ..)| path.contains(&format!("{{{name}}}")));
            paths[&path]["parameters"] = in_path.map(|one| parameter(one, "path", dialect)).collect();
            paths[&path][route.method] = route.describe(kind, dialect);
        }
    }
    paths
}

impl Route {
    fn describe(&self, kind: &str, dialect: Dialect) -> Value {
        let schema =
            |name| if name == ANY { json!({"type": "object"}) } else { dialect.reference(&full_name(name)) };
        let content = |name, types: &[&str]| -> Map<_, _> {
            types.iter().map(|media| (media.to_string(), json!({"schema": schema(name)}))).collect()
        };
        let response = match dialect {
            Dialect::V2 => json!({"description": "OK", "schema": schema(self.returns)}),
            Dialect::V3 => json!({"description": "OK", "content": content(self.returns, JSON)}),
        };
        let mut operation = json!({
            "operationId": self.id.replace("{}", "KubeOperationsDevV1"),
            "description": self.description,
            "tags": ["kubeOperationsDev_v1"],
            "responses": self.codes.iter().map(|code| (*code, response.clone())).collect::<Value>(),
            "x-kubernetes-action": self.action,
            "x-kubernetes-group-version-kind": {"group": GROUP, "version": VERSION, "kind": kind},
        });
        let query =
            self.query.iter().copied().flatten().chain(PARAMETERS.iter().filter(|_| self.takes_manifests));
        let mut parameters: Vec<_> = query.map(|one| parameter(one, "query", dialect)).collect();
        if let Some((name, types)) = self.body {
            let required = name == KIND || name == ANY;
            if dialect == Dialect::V2 {
                operation["consumes"] = json!(types);
                parameters.push(
                    json!({"name": "body", "in": "body", "required": required, "schema": schema(name)}),
                );
            } else {
                operation["requestBody"] = json!({"required": required, "content": content(name, types)});
            }
        }
        if dialect == Dialect::V2 {
            operation["produces"] = json!(JSON);
        }
        operation["parameters"] = parameters.into();
        operation
    }
}

fn parameter(&(name, kind, description): &Parameter, place: &str, dialect: Dialect) -> Value {
    let mut parameter =
        json!({"name": name, "in": place, "description": description, "required": place == "path"});
    match dialect {
        Dialect::V2 => parameter["type"] = kind.into(),
        Dialect::V3 => parameter["schema"] = json!({"type": kind}),
    }
    parameter
}
