//! Which namespaces a policy is for.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use serde::Deserialize;
use serde_json::Value;

use crate::k8s::ObjectExt;

pub type Labels = BTreeMap<String, String>;

pub struct Selection {
    names: Vec<String>,
    selector: Option<LabelSelector>,
}

impl Selection {
    pub fn read(spec: &Value) -> Self {
        let selector =
            spec.get("namespaceSelector").map(|it| LabelSelector::deserialize(it).unwrap_or_default());
        Self { names: spec["namespaces"].items().iter().map(|it| it.text().into()).collect(), selector }
    }

    pub fn has_selector(&self) -> bool {
        self.selector.is_some()
    }

    /// A requirement that is invalid counts as met, so that a mistake makes a policy hold more writes and never fewer.
    pub fn has(&self, name: &str, labels: &Labels) -> bool {
        let selects = |selector: &LabelSelector| {
            selector.match_labels.iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
                && selector.match_expressions.iter().flatten().all(|it| is_met(it, labels).unwrap_or(true))
        };
        self.names.iter().any(|it| it == name) || self.selector.as_ref().is_some_and(selects)
    }

    pub fn fault(&self) -> Option<String> {
        let is_name = |name: &&String| {
            !name.is_empty()
                && name.chars().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit() || it == '-')
        };
        if let Some(name) = self.names.iter().find(|name| !is_name(name)) {
            return Some(format!("spec.namespaces: {name:?} is not the name of a namespace"));
        }
        let mut requirements = self.selector.iter().flat_map(|it| it.match_expressions.iter().flatten());
        let invalid = requirements.find(|it| is_met(it, &Labels::new()).is_none())?;
        Some(format!(
            "spec.namespaceSelector: In and NotIn need values, and Exists and DoesNotExist take none; until that is \
             fixed, every namespace meets the requirement on {:?}",
            invalid.key
        ))
    }
}

/// Returns `None` if the requirement is invalid.
fn is_met(requirement: &LabelSelectorRequirement, labels: &Labels) -> Option<bool> {
    let (value, values) = (labels.get(&requirement.key), requirement.values.as_deref().unwrap_or_default());
    match (&*requirement.operator, values) {
        ("In", [_, ..]) => Some(value.is_some_and(|it| values.contains(it))),
        ("NotIn", [_, ..]) => Some(value.is_none_or(|it| !values.contains(it))),
        ("Exists", []) => Some(value.is_some()),
        ("DoesNotExist", []) => Some(value.is_none()),
        _ => None,
    }
}
