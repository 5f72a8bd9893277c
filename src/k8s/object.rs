//! Reads objects of any shape. What is missing or of the wrong type reads as empty.

use serde_json::Value;

/// Where a client-side `kubectl apply` keeps its copy of the manifest.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A kind, whatever its version. The core group is "".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct GroupKind<'a> {
    pub group: &'a str,
    pub kind: &'a str,
}

impl<'a> GroupKind<'a> {
    pub fn new(api_version: &'a str, kind: &'a str) -> Self {
        Self { group: api_version.split_once('/').map_or("", |(group, _)| group), kind }
    }

    pub fn of(object: &'a Value) -> Self {
        Self::new(object["apiVersion"].text(), object["kind"].text())
    }
}

/// Parses a resourceVersion. The result is 0 for an API server whose versions are not numbers.
pub fn parse_version(version: &str) -> u64 {
    version.parse().unwrap_or(0)
}

pub trait ObjectExt {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    /// Reads a count, limited to the range of an `i32` so that sums cannot overflow. A missing count is 0, since
    /// Kubernetes leaves out a zero.
    fn count(&self) -> i64;
    fn name(&self) -> &str;
    fn uid(&self) -> &str;
    /// The object's resourceVersion.
    fn version(&self) -> u64;
    fn label(&self, key: &str) -> &str;
    /// The object's creationTimestamp. It is RFC 3339 in UTC, so it can be sorted as text.
    fn created(&self) -> &str;
    fn generation(&self) -> Option<i64>;
    fn is_terminating(&self) -> bool;
    #[cfg(feature = "server")]
    fn has_controller(&self) -> bool;
    /// The condition of this type in the object's `status`. If there are several, the last counts, since some
    /// operators keep a history there.
    fn condition(&self, name: &str) -> Option<Condition<'_>>;
    /// The condition of this type, but only if its status is True.
    fn holds(&self, name: &str) -> Option<Condition<'_>> {
        self.condition(name).filter(Condition::is_true)
    }
}

impl ObjectExt for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn count(&self) -> i64 {
        self.as_i64().unwrap_or_default().clamp(0, i32::MAX.into())
    }

    fn name(&self) -> &str {
        self["metadata"]["name"].text()
    }

    fn label(&self, key: &str) -> &str {
        self["metadata"]["labels"][key].text()
    }

    fn uid(&self) -> &str {
        self["metadata"]["uid"].text()
    }

    fn version(&self) -> u64 {
        parse_version(self["metadata"]["resourceVersion"].text())
    }

    fn created(&self) -> &str {
        self["metadata"]["creationTimestamp"].text()
    }

    fn generation(&self) -> Option<i64> {
        self["metadata"]["generation"].as_i64()
    }

    fn is_terminating(&self) -> bool {
        self["metadata"]["deletionTimestamp"].is_string()
    }

    #[cfg(feature = "server")]
    fn has_controller(&self) -> bool {
        self["metadata"]["ownerReferences"].items().iter().any(|owner| owner["controller"] == true)
    }

    fn condition(&self, name: &str) -> Option<Condition<'_>> {
        Condition::find(&self["status"], name)
    }
}

#[derive(Clone, Copy)]
pub struct Condition<'a>(pub &'a Value);

impl<'a> Condition<'a> {
    /// The conditions in the `conditions` field of `holder`, which is a status or a part of one.
    pub fn all(holder: &'a Value) -> impl DoubleEndedIterator<Item = Self> {
        holder["conditions"].items().iter().map(Self)
    }

    pub fn find(holder: &'a Value, name: &str) -> Option<Self> {
        Self::all(holder).rfind(|condition| condition.name() == name)
    }

    pub fn name(&self) -> &'a str {
        self.0["type"].text()
    }

    pub fn reason(&self) -> &'a str {
        self.0["reason"].text()
    }

    pub fn message(&self) -> &'a str {
        self.0["message"].text()
    }

    pub fn is_true(&self) -> bool {
        truth(&self.0["status"]) == Some(true)
    }

    pub fn is_false(&self) -> bool {
        truth(&self.0["status"]) == Some(false)
    }

    /// The condition's reason, or `fallback` if the reason is not one short word. Some operators put a whole sentence
    /// there.
    pub fn reason_or(&self, fallback: &'a str) -> &'a str {
        let reason = self.reason();
        let fits = (1..=64).contains(&reason.len()) && reason.chars().all(|c| c.is_ascii_alphanumeric());
        if fits { reason } else { fallback }
    }

    /// Describes the condition, as in `Ready is False (NoQuorum): 1 of 3 members are up`.
    pub fn describe(&self) -> String {
        let status = truth(&self.0["status"]).map_or("Unknown", |is| if is { "True" } else { "False" });
        let mut text = format!("{} is {status}", self.name());
        if !self.reason().is_empty() {
            text = format!("{text} ({})", self.reason());
        }
        explained(text, self.message())
    }
}

/// Reads a boolean, or the string `true` or `false` in any case.
pub fn truth(value: &Value) -> Option<bool> {
    let is = |word| value.text().eq_ignore_ascii_case(word);
    value.as_bool().or(is("true").then_some(true)).or(is("false").then_some(false))
}

/// A digest of an object's UID and its spec without `replicas`. The plugin compares this digest with the one that a
/// server of another version has stored, so the way it is computed must not change.
pub fn spec_digest(object: &Value) -> String {
    let fields = object["spec"].as_object().into_iter().flatten().filter(|(name, _)| *name != "replicas");
    let fields = fields.map(|(name, value)| (name, without_nulls(value)));
    crate::digest::hex(&(object.uid(), std::collections::BTreeMap::from_iter(fields)), 8)
}

/// Drops all null fields. Up to 1.33 Kubernetes shows `creationTimestamp: null` in a template, so with nulls an
/// upgrade of the cluster would look like a write. The recursion is safe, since the parser has bounded the depth.
pub fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.iter().filter(|(_, it)| !it.is_null());
            set.map(|(name, it)| (name.clone(), without_nulls(it))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        other => other.clone(),
    }
}

pub fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.values().all(is_empty),
        _ => false,
    }
}

/// Cuts a text to `most` characters, and adds `...` if anything was cut.
#[cfg(any(feature = "cli", feature = "server"))]
pub fn shortened(text: &str, most: usize) -> String {
    match text.char_indices().nth(most) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.into(),
    }
}

/// Returns `text: detail`, or only the text if the detail is empty.
pub fn explained(text: impl Into<String>, detail: &str) -> String {
    if detail.is_empty() { text.into() } else { format!("{}: {detail}", text.into()) }
}

/// The value of a Kubernetes quantity, such as `1536Mi`.
pub fn quantity(value: &Value) -> Option<f64> {
    let text = value.text();
    if let Some(plain) = value.as_f64().or_else(|| text.parse().ok()) {
        return Some(plain);
    }
    let (number, suffix) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
    let power = |units: [&str; 6]| units.iter().position(|unit| *unit == suffix).map(|at| at as i32 + 1);
    let binary = power(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|power| 1024_f64.powi(power));
    let decimal = power(["k", "M", "G", "T", "P", "E"]).map(|power| 1000_f64.powi(power));
    Some(number.parse::<f64>().ok()? * binary.or(decimal).or((suffix == "m").then_some(0.001))?)
}

/// A duration as Go spells it, such as `1h30m`.
pub fn duration(text: &str) -> Option<std::time::Duration> {
    text.parse::<k8s_openapi::jiff::SignedDuration>().ok()?.try_into().ok()
}
