//! Decides which failures of a dry run are only for want of the Operation's own earlier writes.

use std::collections::HashSet;

use super::{Action, kind_of};
use crate::{api::TargetStatus, refusal::Refusal};

/// What the changes of one Operation would bring into being.
pub struct Bundle {
    namespaces: HashSet<String>,
    groups: HashSet<String>,
    names: HashSet<String>,
    deleted_kinds: HashSet<String>,
}

impl Bundle {
    pub fn new(targets: &[TargetStatus], actions: &[Action]) -> Self {
        let made = || {
            targets
                .iter()
                .zip(actions)
                .filter(|(_, action)| action.writes() && !action.deletes())
                .map(|(target, _)| target)
        };
        let named = |kind: &'static str| {
            made().filter(move |target| target.kind == kind).map(|target| target.name.as_str())
        };
        let defined = named("CustomResourceDefinition").chain(named("APIService"));
        Self {
            namespaces: named("Namespace").map(String::from).collect(),
            groups: defined.filter_map(|name| Some(name.split_once('.')?.1.into())).collect(),
            names: made().map(|target| target.name.clone()).collect(),
            deleted_kinds: targets
                .iter()
                .zip(actions)
                .filter(|(_, action)| action.deletes())
                .map(|(it, _)| it.kind.clone())
                .collect(),
        }
    }

    /// Whether the target's namespace is missing only because this Operation has yet to create it.
    pub fn lacks_own_namespace(&self, target: &TargetStatus, refusal: &Refusal) -> bool {
        let is_about_namespace =
            refusal.details.as_ref().is_some_and(|it| it.kind.as_deref() == Some("namespaces"));
        refusal.code == 404 && is_about_namespace && self.creates_namespace_of(target)
    }

    fn creates_namespace_of(&self, target: &TargetStatus) -> bool {
        target.namespace.as_ref().is_some_and(|namespace| self.namespaces.contains(namespace))
    }

    /// Whether it brings the CRD or APIService of the target's group.
    pub fn defines(&self, target: &TargetStatus) -> bool {
        self.groups.contains(kind_of(target).group)
    }

    /// `schemas_change` says that one of its CRDs differs from what is served now, and `is_later`
    /// that the change is not in the first stage.
    pub fn excuses(
        &self,
        target: &TargetStatus,
        refusal: &Refusal,
        schemas_change: bool,
        is_later: bool,
    ) -> bool {
        if self.defines(target) && schemas_change && refusal.code != 403 {
            return true;
        }
        // An earlier stage may have a controller make the target, grant a right in a new namespace,
        // or free a port or a host name.
        let is_itself_missing = refusal.has_cause(super::setback::OURS);
        let may_come = refusal.code == 404 && is_itself_missing && refusal.message.ends_with("not found");
        let may_be_granted = refusal.code == 403 && self.creates_namespace_of(target);
        let may_be_freed = self.deleted_kinds.contains(&target.kind) && refusal.message.contains("already");
        if is_later && (may_come || may_be_granted || may_be_freed) {
            return true;
        }
        // Admission names the account, role, class or source that it misses.
        let misses_something =
            ["not found", "was found", "does not exist"].iter().any(|it| refusal.message.contains(it));
        let mut words = refusal.message.split(|it: char| it.is_whitespace() || "\"/,".contains(it));
        let names_ours = words.any(|word| {
            self.names.contains(word)
                && (word != target.name || refusal.message.contains(&format!("{word}\" not found")))
        });
        matches!(refusal.code, 400 | 403 | 404) && misses_something && names_ours && !is_itself_missing
    }
}
