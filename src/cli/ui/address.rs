//! The view and filters that a URL of the page asks for. Links are relative, so no view needs to know the
//! token.

use std::fmt;

use k8s_openapi::jiff::Timestamp;

use super::summary::Summary;
use crate::cli::{search::parse_time_at, text};

/// The values that the page offers for `since`, each with its label. A URL may have any that `--since` takes.
pub const PERIODS: [(&str, &str); 8] = [
    ("15m", "Last 15 minutes"),
    ("1h", "Last hour"),
    ("6h", "Last 6 hours"),
    ("24h", "Last 24 hours"),
    ("7d", "Last 7 days"),
    ("30d", "Last 30 days"),
    ("365d", "Last year"),
    ("all", "All that is kept"),
];
/// The short names of kinds that people type, as in `deploy/cart`.
const SHORT_NAMES: [(&str, &str); 9] = [
    ("deploy", "deployment"),
    ("sts", "statefulset"),
    ("ds", "daemonset"),
    ("svc", "service"),
    ("cm", "configmap"),
    ("cj", "cronjob"),
    ("ing", "ingress"),
    ("po", "pod"),
    ("pvc", "persistentvolumeclaim"),
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum View {
    #[default]
    Timeline,
    Operation,
    Releases,
}

impl View {
    pub fn path(self) -> &'static str {
        match self {
            Self::Timeline => "",
            Self::Operation => "operation",
            Self::Releases => "releases",
        }
    }
}

/// A parsed URL of the page. A field is empty if its parameter was not given.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Address {
    pub view: View,
    pub namespace: String,
    /// The name of the Operation or release to show.
    pub name: String,
    pub lane: String,
    pub phase: String,
    pub author: String,
    pub origin: String,
    pub text: String,
    pub since: String,
    pub before: String,
    /// The archive's name for the cluster to show, if that is another than this one.
    pub cluster: String,
    /// The second at which the Operation to show began, since its name may have been used again.
    pub started: String,
    /// With `all`, no card is left out.
    pub cards: String,
    /// How many Operations the list skips, for paging.
    pub skip: String,
}

impl Address {
    pub fn of(view: View, namespace: &str, name: &str) -> Self {
        Self { view, namespace: namespace.into(), name: name.into(), ..Self::default() }
    }

    pub fn parse(view: View, query: &str) -> Self {
        let mut address = Self { view, ..Self::default() };
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            if let Some((_, field)) = address.fields().into_iter().find(|(name, _)| *name == key) {
                *field = text::clean(value.trim());
            }
        }
        for (time, may_be_all) in [(&mut address.since, true), (&mut address.before, false)] {
            if parse_time_at(time, Timestamp::UNIX_EPOCH).is_err() && !(may_be_all && time == "all") {
                time.clear();
            }
        }
        address
    }

    fn fields(&mut self) -> [(&'static str, &mut String); 13] {
        [
            ("namespace", &mut self.namespace),
            ("name", &mut self.name),
            ("lane", &mut self.lane),
            ("phase", &mut self.phase),
            ("author", &mut self.author),
            ("origin", &mut self.origin),
            ("q", &mut self.text),
            ("since", &mut self.since),
            ("before", &mut self.before),
            ("cluster", &mut self.cluster),
            ("started", &mut self.started),
            ("cards", &mut self.cards),
            ("skip", &mut self.skip),
        ]
    }

    /// Returns this address with `change` applied, and back at the first page of the list.
    pub fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = Self { skip: String::new(), ..self.clone() };
        change(&mut changed);
        changed
    }

    pub fn is_filtered(&self) -> bool {
        let filters = [&self.namespace, &self.lane, &self.phase, &self.author, &self.origin, &self.text];
        filters.iter().any(|it| !it.is_empty())
    }

    /// The one namespace that the view covers, or `None` for all. `only` is the one that is being read.
    pub fn scope<'a>(&'a self, only: &'a Option<String>) -> Option<&'a str> {
        Some(&*self.namespace).filter(|it| !it.is_empty()).or(only.as_deref())
    }

    /// The value of `since`, or else the view's default.
    pub fn since(&self) -> &str {
        match &*self.since {
            "" if self.view == View::Releases => "7d",
            "" => "1h",
            given => given,
        }
    }

    /// The start and the end of the chosen period, in Unix seconds. A duration counts back from the end.
    pub fn period(&self, now: i64) -> [i64; 2] {
        let at =
            |text: &str, now| Some(parse_time_at(text, Timestamp::from_second(now).ok()?).ok()?.as_second());
        let end = at(&self.before, now).unwrap_or(now + 1);
        [at(self.since(), end).unwrap_or(0).min(end), end]
    }

    /// Returns a test of whether an Operation is within the period. One that is Running always is, however old.
    pub fn covers(&self, now: i64) -> impl Fn(&Summary) -> bool {
        let ([since, before], has_end) = (self.period(now), !self.before.is_empty());
        move |it| it.end.is_none_or(|end| end >= since) && (!has_end || it.start < before)
    }

    /// Returns a test of whether an Operation passes the filters other than the period.
    pub fn filter(&self) -> impl Fn(&Summary) -> bool {
        let words = Vec::from_iter(self.text.to_lowercase().split_whitespace().map(with_full_kind));
        let allows = |filter: &str, value: &str| filter.is_empty() || filter.eq_ignore_ascii_case(value);
        move |it| {
            allows(&self.namespace, &it.namespace)
                && allows(&self.phase, it.badge.phase())
                && (allows(&self.author, &it.author) || allows(&self.author, short_author(&it.author)))
                && allows(&self.origin, it.origin)
                && it.lanes.iter().any(|lane| allows(&self.lane, lane))
                && words.iter().all(|word| it.words.contains(word))
        }
    }
}

/// A requester's name without the ServiceAccount prefix, which would fill a column.
pub fn short_author(name: &str) -> &str {
    name.trim_start_matches("system:serviceaccount:")
}

fn with_full_kind(word: &str) -> String {
    let full = |(short, name)| Some(format!("{}/{name}", SHORT_NAMES.iter().find(|(it, _)| *it == short)?.1));
    word.split_once('/').and_then(full).unwrap_or_else(|| word.into())
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut address = self.clone();
        let given = address.fields().into_iter().filter(|(_, value)| !value.is_empty());
        let pairs = given.map(|(key, value)| (key, value.as_str()));
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
        write!(f, "./{}{}{query}", self.view.path(), if query.is_empty() { "" } else { "?" })
    }
}

#[cfg(test)]
mod tests {
    use super::super::summary::tests::summary;
    use super::*;

    const HOUR: i64 = 3600;

    #[test]
    fn a_link_reads_back_as_the_same_address() {
        let address =
            Address::parse(View::Releases, "q=a%26b+%22c%22&since=soon&other=1&namespace=shop&phase=");
        assert_eq!(address.to_string(), "./releases?namespace=shop&q=a%26b+%22c%22");
        assert_eq!(address.text, "a&b \"c\"");
        assert_eq!(Address::default().to_string(), "./");
    }

    #[test]
    fn every_filter_must_hold() {
        let (ended, running) = (summary("web-1", "web", 0, Some(10)), summary("web-2", "web", 0, None));
        let passes = |query, it, now| {
            let address = Address::parse(View::Timeline, query);
            address.filter()(it) && address.covers(now)(it)
        };
        let all =
            "namespace=shop&phase=Succeeded&author=alice&origin=Submitted&lane=deployment/web&q=WEB-1+ali";
        assert!(passes(all, &ended, 20));
        for query in ["namespace=sho", "phase=Failed", "author=bob", "origin=Observed", "lane=a", "q=web+x"] {
            assert!(!passes(query, &ended, 20), "{query}");
        }
        assert!(!passes("", &ended, 2 * HOUR));
        assert!(passes("since=6h", &ended, 2 * HOUR) && passes("since=all", &ended, 9999 * HOUR));
        assert!(passes("since=15m", &running, 2 * HOUR));
        assert!(
            passes("before=1970-01-01T00:30:00Z", &ended, 9 * HOUR)
                && !passes("before=1970-01-01", &ended, HOUR)
        );
    }

    #[test]
    fn whatever_is_shown_can_be_found() {
        let by_account =
            Summary { author: "system:serviceaccount:ci:deploy".into(), ..summary("a", "cart", 0, None) };
        for query in ["author=ci:deploy", "author=CI:Deploy", "q=deploy/cart", "q=SHOP", "q=spec.replicas"] {
            assert!(Address::parse(View::Timeline, query).filter()(&by_account), "{query}");
        }
    }
}
