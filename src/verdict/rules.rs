//! Which rule judges a kind: a ReadinessRule, else a built-in one.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, OnceLock},
};

use serde::Deserialize;

use super::expression::Expressions;
use crate::{api::ReadinessRuleSpec, k8s::GroupKind};

/// The cluster's ReadinessRules, compiled, over the built-in ones.
#[derive(Debug, Default)]
pub struct Rules {
    /// By name, so that every replica picks the same one of two for a kind.
    given: Vec<(ReadinessRuleSpec, Rule)>,
    without_built_in: bool,
}

#[derive(Debug)]
pub(super) enum Rule {
    OnWrite,
    Expressions(Box<Expressions>),
    Broken(String),
}

impl Rule {
    fn compile(name: &str, spec: &ReadinessRuleSpec) -> Self {
        match Expressions::compile(&spec.current, spec.failed.as_deref(), spec.in_progress.as_deref()) {
            Ok(expressions) => Self::Expressions(Box::new(expressions.named(name))),
            Err(error) => Self::Broken(format!("{name} does not compile: {error}")),
        }
    }
}

impl Rules {
    /// Takes each rule with its name. One that does not compile blocks its kinds, and says why.
    pub fn new(rules: impl IntoIterator<Item = (String, ReadinessRuleSpec)>) -> Self {
        let mut rules: Vec<_> = rules.into_iter().collect();
        rules.sort_by(|(a, _), (b, _)| a.cmp(b));
        let compile = |(name, spec): (String, ReadinessRuleSpec)| {
            let rule = Rule::compile(&format!("ReadinessRule {name}"), &spec);
            (spec, rule)
        };
        Self { given: rules.into_iter().map(compile).collect(), without_built_in: false }
    }

    /// Leaves the kinds of well-known operators to the generic rule.
    #[cfg(any(test, feature = "cli"))]
    pub fn without_built_in(self) -> Self {
        Self { without_built_in: true, ..self }
    }

    /// Why each given rule that does not compile does not.
    #[cfg(any(test, feature = "cli"))]
    pub fn faults(&self) -> impl Iterator<Item = &str> {
        self.given.iter().filter_map(|(_, rule)| match rule {
            Rule::Broken(why) => Some(why.as_str()),
            _ => None,
        })
    }

    pub(super) fn find(&self, target: GroupKind) -> Option<&Rule> {
        let given = |kind: &str| {
            let is_for = |spec: &ReadinessRuleSpec| {
                spec.group == target.group && spec.kind.as_deref().unwrap_or_default() == kind
            };
            self.given.iter().find(|(spec, _)| is_for(spec)).map(|(_, rule)| rule)
        };
        let built_in = || if self.without_built_in { None } else { BUILT_IN.find(target) };
        given(target.kind).or_else(|| given("")).or_else(built_in)
    }
}

static BUILT_IN: LazyLock<BuiltIn> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("rules.yaml")).expect("a test reads rules.yaml"));

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BuiltIn {
    on_write: BTreeMap<String, Vec<String>>,
    rules: Vec<BuiltInRule>,
}

#[derive(Deserialize)]
struct BuiltInRule {
    #[serde(flatten)]
    spec: ReadinessRuleSpec,
    /// Most clusters never need it.
    #[serde(skip)]
    compiled: OnceLock<Rule>,
}

impl BuiltInRule {
    fn rule(&self) -> &Rule {
        self.compiled.get_or_init(|| Rule::compile("the built-in rule", &self.spec))
    }
}

impl BuiltIn {
    fn find(&self, target: GroupKind) -> Option<&Rule> {
        static ON_WRITE: Rule = Rule::OnWrite;
        let covers = |pattern: &str, name: &str| {
            pattern.strip_prefix('*').map_or(pattern == name, |suffix| name.ends_with(suffix))
        };
        let mut groups = self.on_write.iter().filter(|(group, _)| covers(group, target.group));
        if groups.any(|(_, kinds)| kinds.iter().any(|kind| covers(kind, target.kind))) {
            return Some(&ON_WRITE);
        }
        let is_for = |spec: &ReadinessRuleSpec| {
            spec.group == target.group && spec.kind.as_deref().is_none_or(|kind| kind == target.kind)
        };
        self.rules.iter().find(|rule| is_for(&rule.spec)).map(BuiltInRule::rule)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_rule_compiles() {
        assert!(!BUILT_IN.rules.is_empty());
        for rule in &BUILT_IN.rules {
            assert!(matches!(rule.rule(), Rule::Expressions(_)), "{:?}: {:?}", rule.spec, rule.rule());
        }
    }
}
