//! Which rows a request is about, and where a page of them ends. Pure.

use std::fmt;

use k8s_openapi::jiff::Timestamp;

use super::row::{ClusterId, SHORT_COMMIT, term, words};

/// The fields that are compared with a whole value, by `=` or `!=`.
const PLAIN_FIELDS: [&str; 8] = [
    "metadata.name",
    "metadata.namespace",
    "status.origin",
    "status.phase",
    "status.requester",
    "target",
    "release",
    "image",
];
/// Each term costs a look into the index before a page is read.
const MAX_TERMS: usize = 32;
/// The last second of the year 9999, which is later than any row.
const END_OF_TIME: i64 = 253_402_300_799;

/// A place in the order of rows: a time of creation in seconds, and an ID for the rows of one second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor(pub(super) i64, pub(super) i64);

impl Cursor {
    /// Reads a `continue` token.
    pub fn parse(text: &str) -> Option<Self> {
        let (second, id) = text.strip_prefix("a1_")?.split_once('_')?;
        Some(Self(second.parse().ok().filter(|it| (0..=END_OF_TIME).contains(it))?, id.parse().ok()?))
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a1_{}_{}", self.0, self.1)
    }
}

#[derive(Clone, Debug)]
pub struct Selection {
    pub is_oldest_first: bool,
    pub reaches_other_clusters: bool,
    pub(super) cluster_uid: String,
    /// The namespace of the request, with the UID that it has now in this cluster, if it exists there.
    pub(super) namespace: Option<(String, Option<String>)>,
    /// The terms that a row must have. The first stands for the clusters and namespaces that the request covers.
    pub(super) required: Vec<i64>,
    pub(super) excluded: Vec<i64>,
    /// What a row's commit must begin with.
    pub(super) commit: String,
    pub(super) since: i64,
    pub(super) before: i64,
}

impl Selection {
    /// `fields` has the name and the value of each term of a field selector, and whether they must be equal.
    pub(super) fn new(
        cluster: &ClusterId,
        namespace: Option<(String, Option<String>)>,
        fields: &[(&str, String, bool)],
    ) -> Result<Self, String> {
        let is_about_others = |(field, value, equal): &(&str, String, bool)| {
            *field == "cluster" && (*value != cluster.name || !equal)
        };
        let reaches_other_clusters = fields.iter().any(is_about_others);
        let scope = match (&namespace, reaches_other_clusters) {
            (Some((_, Some(uid))), false) => term("namespaceUid", uid),
            (Some((name, _)), _) => term("metadata.namespace", name),
            (None, false) => term("clusterUid", &cluster.uid),
            (None, true) => term("cluster", "*"),
        };
        let mut selection = Self {
            is_oldest_first: false,
            reaches_other_clusters,
            cluster_uid: cluster.uid.clone(),
            namespace,
            required: vec![scope],
            excluded: Vec::new(),
            commit: String::new(),
            since: 0,
            before: END_OF_TIME,
        };
        for (field, value, equal) in fields {
            selection.add(field, value, *equal)?;
        }
        if selection.required.len() + selection.excluded.len() > MAX_TERMS {
            return Err(format!("it has more than {MAX_TERMS} terms and words"));
        }
        Ok(selection)
    }

    fn add(&mut self, field: &str, value: &str, equal: bool) -> Result<(), String> {
        let second = || match value.parse::<Timestamp>() {
            Ok(time) => Ok(time.as_second().max(0)),
            Err(_) => Err(format!("{field} must be a time such as 2030-01-31T12:00:00Z, not {value:?}")),
        };
        match field {
            // This cluster's own rows are all covered already, under any name that the cluster has had.
            "cluster" if !self.reaches_other_clusters => {}
            "target" if !value.contains('/') => {
                return Err(format!("the target {value:?} must be KIND.GROUP/NAMESPACE/NAME"));
            }
            // The archive has only two phases, and the index finds a term faster than its absence.
            "status.phase" if !equal && value == "Succeeded" => self.required.push(term(field, "Failed")),
            _ if field == "cluster" || PLAIN_FIELDS.contains(&field) => {
                if equal { &mut self.required } else { &mut self.excluded }.push(term(field, value));
            }
            "since" | "before" | "commit" | "words" if !equal => {
                return Err(format!("{field} does not take !="));
            }
            "since" => self.since = self.since.max(second()?),
            "before" => self.before = self.before.min(second()?),
            "words" if words(value).next().is_none() => return Err("words needs a letter or a digit".into()),
            "words" => self.required.extend(words(value)),
            "commit" if !self.commit.is_empty() => return Err("commit can be given only once".into()),
            "commit" => {
                self.commit = value.to_lowercase();
                let short = self.commit.get(..SHORT_COMMIT).filter(|_| !value.contains('\0'));
                let short =
                    short.ok_or_else(|| format!("commit needs at least {SHORT_COMMIT} characters"))?;
                self.required.push(term("commit", short));
            }
            _ => {
                let known = PLAIN_FIELDS.join(", ");
                return Err(format!(
                    "field label not supported: {field:?}; use one of {known}, commit, words, since, before, cluster"
                ));
            }
        }
        Ok(())
    }

    /// Narrows the selection to the Operation of one name.
    pub fn require_name(&mut self, name: &str) {
        self.required.push(term("metadata.name", name));
    }

    /// Lets the index find the rows with a label. The caller still has to match each row with its label selector.
    pub fn prefer_label(&mut self, key: &str, value: &str) {
        if self.required.len() < MAX_TERMS {
            self.required.push(term("label", &format!("{key}={value}")));
        }
    }

    /// The places between which the rows after `after` lie. Neither place is included.
    pub(super) fn bounds(&self, after: Option<Cursor>) -> (Cursor, Cursor) {
        let (low, high) = (Cursor(self.since, 0), Cursor(self.before, 0));
        match after {
            Some(after) if self.is_oldest_first => (low.max(after), high),
            Some(after) => (low, high.min(after)),
            None => (low, high),
        }
    }

    /// The same clusters and namespaces, with no other condition.
    pub(super) fn whole_scope(&self) -> Self {
        let required = self.required.iter().copied().take(1).collect();
        Self { required, excluded: Vec::new(), commit: String::new(), since: 0, ..self.clone() }
    }
}
