//! Reads objects of any shape. What is missing or of the wrong type reads as empty.

use std::fmt::Write;

use ring::digest::{Context, SHA256};
use serde_json::Value;

pub(super) trait Read {
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    /// A count of things, small enough to add to another. Kubernetes leaves out a zero.
    fn count(&self) -> i64;
    fn name(&self) -> &str;
    fn label(&self, key: &str) -> &str;
    /// RFC 3339 in UTC, so it sorts as text.
    fn created(&self) -> &str;
    fn generation(&self) -> Option<i64>;
    fn is_terminating(&self) -> bool;
    /// The condition of this type in `status`; the last, since some lists are a history.
    fn condition(&self, name: &str) -> Option<Condition<'_>>;
    /// The same, if it is True.
    fn holds(&self, name: &str) -> Option<Condition<'_>> {
        self.condition(name).filter(Condition::is_true)
    }
}

impl Read for Value {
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

    fn created(&self) -> &str {
        self["metadata"]["creationTimestamp"].text()
    }

    fn generation(&self) -> Option<i64> {
        self["metadata"]["generation"].as_i64()
    }

    fn is_terminating(&self) -> bool {
        self["metadata"]["deletionTimestamp"].is_string()
    }

    fn condition(&self, name: &str) -> Option<Condition<'_>> {
        Condition::find(&self["status"], name)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Condition<'a>(pub &'a Value);

impl<'a> Condition<'a> {
    /// Those in the `conditions` of `holder`.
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

    /// Its reason if that can name a blocker, else `fallback`. Some operators put a sentence there.
    pub fn reason_or(&self, fallback: &'a str) -> &'a str {
        let reason = self.reason();
        let fits = (1..=64).contains(&reason.len()) && reason.chars().all(|c| c.is_ascii_alphanumeric());
        if fits { reason } else { fallback }
    }

    /// Such as `Ready is False (NoQuorum): 1 of 3 members are up`.
    pub fn describe(&self) -> String {
        let status = truth(&self.0["status"]).map_or("Unknown", |is| if is { "True" } else { "False" });
        let mut text = format!("{} is {status}", self.name());
        if !self.reason().is_empty() {
            text = format!("{text} ({})", self.reason());
        }
        explained(text, self.message())
    }
}

/// A boolean, or the word for one.
pub(super) fn truth(value: &Value) -> Option<bool> {
    let is = |word| value.text().eq_ignore_ascii_case(word);
    value.as_bool().or(is("true").then_some(true)).or(is("false").then_some(false))
}

/// `text: detail`, or `text` alone.
pub(super) fn explained(text: impl Into<String>, detail: &str) -> String {
    if detail.is_empty() { text.into() } else { format!("{}: {detail}", text.into()) }
}

pub(super) fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.values().all(is_empty),
        _ => false,
    }
}

/// A short fingerprint that ignores the order of keys, and fields that are null.
pub(super) fn digest(value: &Value) -> String {
    fn feed(context: &mut Context, value: &Value) {
        match value {
            Value::Array(items) => {
                context.update(b"[");
                items.iter().for_each(|item| feed(context, item));
            }
            Value::Object(map) => {
                context.update(b"{");
                let mut fields: Vec<_> = map.iter().filter(|(_, value)| !value.is_null()).collect();
                fields.sort_by_key(|(name, _)| *name);
                for (name, value) in fields {
                    context.update(&name.len().to_le_bytes());
                    context.update(name.as_bytes());
                    feed(context, value);
                }
            }
            scalar => context.update(scalar.to_string().as_bytes()),
        }
        context.update(b";");
    }
    let mut context = Context::new(&SHA256);
    feed(&mut context, value);
    context.finish().as_ref().iter().take(8).fold(String::new(), |mut hex, byte| {
        let _ = write!(hex, "{byte:02x}");
        hex
    })
}
