//! Finds the rule that overrides the built-in rule for a kind: a ReadinessRule, or else a rule of the catalogue. Both
//! can also say which kinds hold data.

use super::{
    catalogue,
    expression::{Expressions, Rule, Sources},
};
use crate::{
    api::ReadinessRuleSpec,
    k8s::{GroupKind, is_built_in},
};

/// The cluster's compiled ReadinessRules, which take precedence over the catalogue.
#[derive(Debug, Default)]
pub struct Rules {
    /// The rules are sorted by name, so that every replica picks the same rule when two cover one kind.
    given: Vec<(ReadinessRuleSpec, Rule)>,
    without_built_in: bool,
}

impl Rules {
    /// Compiles rules, which come with their names. A rule that does not compile gives each target of its kinds a
    /// blocker that says why.
    pub fn new(rules: impl IntoIterator<Item = (String, ReadinessRuleSpec)>) -> Self {
        let mut rules: Vec<_> = rules.into_iter().collect();
        rules.sort_by(|(a, _), (b, _)| a.cmp(b));
        let compile = |(name, spec): (String, ReadinessRuleSpec)| {
            let sources = Sources {
                current: Some(&*spec.current).filter(|it| !it.is_empty()),
                failed: spec.failed.as_deref(),
                in_progress: spec.in_progress.as_deref(),
                waiting: spec.waiting.as_deref(),
                unconfirmed: spec.unconfirmed.as_deref(),
                suspended: spec.suspended.as_deref(),
                trust_at_once: spec.trust_at_once,
                ignore_owned: spec.ignore_owned,
            };
            let rule = Rule::new(format!("ReadinessRule {name}"), Expressions::compile(sources));
            (spec, rule)
        };
        Self { given: rules.into_iter().map(compile).collect(), without_built_in: false }
    }

    /// Switches the catalogue off, which leaves the kinds of well-known operators to the generic rule.
    #[cfg(any(test, feature = "cli"))]
    pub fn without_built_in(self) -> Self {
        Self { without_built_in: true, ..self }
    }

    /// The error of each ReadinessRule that does not compile.
    #[cfg(any(test, feature = "cli"))]
    pub fn faults(&self) -> impl Iterator<Item = &str> {
        self.given.iter().filter_map(|(_, rule)| match rule {
            Rule::Broken(why) => Some(why.as_str()),
            _ => None,
        })
    }

    /// Whether deleting an object of this kind loses something that its manifest cannot make again. Returns `None` if
    /// no rule says, as for all of Kubernetes' own kinds.
    pub fn holds_data(&self, kind: GroupKind) -> Option<bool> {
        let given =
            self.given_for(kind).find_map(|(spec, _)| spec.holds_data).filter(|_| !is_built_in(kind.group));
        given.or_else(|| if self.uses_catalogue_for(kind) { catalogue::holds_data(kind) } else { None })
    }

    /// Kubernetes' own kinds are never looked up, so that the catalogue is read only once it is needed.
    fn uses_catalogue_for(&self, kind: GroupKind) -> bool {
        !self.without_built_in && !is_built_in(kind.group)
    }

    /// The ReadinessRules that cover a kind: first that for the kind itself, and then that for its group.
    fn given_for(&self, target: GroupKind) -> impl Iterator<Item = &(ReadinessRuleSpec, Rule)> {
        let given = |kind: &str| {
            let is_for = |spec: &ReadinessRuleSpec| {
                spec.group == target.group && spec.kind.as_deref().unwrap_or_default() == kind
            };
            self.given.iter().find(|(spec, _)| is_for(spec))
        };
        [given(target.kind), given("")].into_iter().flatten()
    }

    /// Goes through the rules that cover a kind in order of precedence, and returns the first answer.
    fn first<'a, T>(&'a self, target: GroupKind, answer: impl Fn(&'a Rule) -> Option<T>) -> Option<T> {
        let built_in = || if self.uses_catalogue_for(target) { catalogue::find(target) } else { None };
        self.given_for(target).find_map(|(_, rule)| answer(rule)).or_else(|| answer(built_in()?))
    }

    /// The rule that says what ready means for a kind.
    pub(super) fn find(&self, target: GroupKind) -> Option<&Rule> {
        self.first(target, |rule| defines_readiness(rule).then_some(rule))
    }

    /// One habit of a kind's operator, from the first rule that describes it. A rule that says what ready means
    /// replaces all the rules after it.
    pub(super) fn setting<'a, T>(
        &'a self,
        target: GroupKind,
        read: impl Fn(&'a Expressions) -> Option<T>,
    ) -> Option<T> {
        let answer = |rule: &'a Rule| {
            let setting = if let Rule::Expressions(expressions) = rule { read(expressions) } else { None };
            (setting.is_some() || defines_readiness(rule)).then_some(setting)
        };
        self.first(target, answer).flatten()
    }
}

fn defines_readiness(rule: &Rule) -> bool {
    !matches!(rule, Rule::Expressions(expressions) if expressions.has_only_habits())
}
