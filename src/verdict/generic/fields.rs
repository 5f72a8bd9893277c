//! What the phases, flags, errors and counts in a custom object's status say.

use serde_json::{Map, Value};

use super::{
    signs::Signs,
    words::{self, Sense},
};
use crate::{
    k8s::{ObjectExt, explained, is_empty, truth},
    verdict::assessment::{Blocker, share},
};

/// How far into a status the state of its parts is looked for.
const MAX_DEPTH: usize = 3;

const FLAGS: [&str; 8] =
    ["ready", "is ready", "ready to use", "healthy", "available", "attached", "synced", "applied"];
const ERRORS: [&str; 6] =
    ["error", "errors", "error message", "failure message", "failure reason", "validation errors"];
const PHASES: [&str; 6] = ["phase", "state", "status", "stage", "health", "compliant"];

pub fn read(object: &Value, signs: &mut Signs) {
    let Some(status) = object["status"].as_object() else { return };
    let from_conditions = signs.ready.len();
    walk(status, "status", 0, signs);
    counts(&object["spec"], status, signs);
    revisions(&object["status"], signs);
    // A phase in words of its own may well mean not yet. Only a condition outweighs that.
    if signs.unknown_phase.is_some() {
        signs.ready.truncate(from_conditions);
    }
}

fn walk(map: &Map<String, Value>, path: &str, depth: usize, signs: &mut Signs) {
    for (name, value) in map {
        let words = words::split(name);
        let is_past = words.iter().any(|word| matches!(word.as_str(), "history" | "previous" | "conditions"));
        if is_past || is_empty(value) {
            continue;
        }
        let field = Field { path: format!("{path}.{name}"), words: &words, value, siblings: map, depth };
        field.read(signs);
        // Beside a summary, only `health.status` and the like are looked into.
        let is_overall = depth == 0 && matches!(name.as_str(), "health" | "state" | "status" | "phase");
        if depth < MAX_DEPTH && (!signs.has_summary || is_overall) {
            if let Some(inner) = value.as_object() {
                walk(inner, &field.path, depth + 1, signs);
            }
            // One item of a list never speaks for the whole.
            for item in value.items().iter().filter_map(Value::as_object) {
                walk(item, &format!("{}[]", field.path), (depth + 1).max(2), signs);
            }
        }
    }
}

struct Field<'a> {
    path: String,
    words: &'a [String],
    value: &'a Value,
    siblings: &'a Map<String, Value>,
    depth: usize,
}

impl Field<'_> {
    fn read(&self, signs: &mut Signs) {
        let name = self.words.join(" ");
        let last = self.words.last().map_or("", String::as_str);
        let is_top = self.depth == 0;
        if FLAGS.contains(&name.as_str())
            && let Some(is) = truth(self.value)
        {
            match is {
                true if is_top => signs.ready.push(format!("{} is true", self.path)),
                true => {}
                false => signs.busy.push(format!("{} is false", self.path)),
            }
        } else if ERRORS.contains(&name.as_str()) {
            let text = [self.value, &self.value["message"], &self.value[0], &self.value[0]["message"]];
            let counts = |text: &&str| self.depth <= 1 && !text.eq_ignore_ascii_case("none");
            if let Some(text) = text.into_iter().find_map(Value::as_str).filter(counts) {
                signs.wrong.push(Blocker::new("StatusError", format!("{}: {text}", self.path)));
            }
        } else if let Some((have, want)) = self.ratio() {
            tally(signs, &self.path, have, want, true);
        } else if self.value.is_string() && PHASES.contains(&last) {
            self.read_phase(signs);
        }
    }

    /// Such as `readyReplicas: "2/3"`.
    fn ratio(&self) -> Option<(i64, i64)> {
        let (have, want) = self.value.as_str()?.split_once('/')?;
        let counts_ready =
            self.depth <= 1 && self.words.iter().any(|word| word == "ready" || word == "replicas");
        counts_ready.then_some((have.trim().parse().ok()?, want.trim().parse().ok()?))
    }

    fn read_phase(&self, signs: &mut Signs) {
        // `phase` is the object's own; `backupPhase` is that of a part.
        let is_own = self.depth == 0 && (self.words.len() == 1 || self.words[0] == "current");
        if signs.has_summary && self.depth == 0 && !is_own {
            return;
        }
        let words = words::split(self.value.text());
        let details = ["message", "reason", "description"]
            .into_iter()
            .filter_map(|name| self.siblings.get(name)?.as_str());
        let says = format!("{} is {}", self.path, self.value.text());
        let explained = || explained(&says, details.clone().next().unwrap_or_default());
        match words::sense_of_value(&words) {
            Sense::Bad => signs.wrong.push(Blocker::new("NotReady", explained())),
            Sense::Busy => signs.busy.push(explained()),
            Sense::Good if signs.runs_once && !signs.has_summary && words::is_under_way(&words) => {
                signs.is_under_way = true;
                signs.busy.push(says)
            }
            // How the last operation went says nothing of whether another is due.
            Sense::Good if self.depth <= 1 && !self.path.starts_with("status.last") => signs.ready.push(says),
            _ if self.depth <= 1 && words::is_out_of_service(&words) => signs.busy.push(explained()),
            Sense::Unknown | Sense::Step if is_own => signs.unknown_phase = Some(says),
            _ => {}
        }
    }
}

/// Compares `readyReplicas`, `availableNodes` and the like with how many there are to be.
fn counts(spec: &Value, status: &Map<String, Value>, signs: &mut Signs) {
    let number = |name: &str| status.get(name).and_then(Value::as_i64);
    // Go leaves out a count of zero, so only those beside it show that no replica is ready.
    let counts_ready = status.keys().any(|name| name.starts_with("ready") || name.starts_with("available"));
    let present = number("updatedReplicas").or_else(|| number("unavailableReplicas"));
    if let Some(present) = present.filter(|_| !counts_ready) {
        tally(signs, "status.readyReplicas", 0, present, false);
    }
    for (name, value) in status {
        let Some(have) = value.as_i64() else { continue };
        let prefixes = ["ready", "available", "healthy", "updated"];
        let Some((prefix, noun)) = prefixes.iter().find_map(|it| Some((*it, name.strip_prefix(it)?))) else {
            continue;
        };
        let plain = noun.to_lowercase();
        let asked = ["desired", "expected"].iter().find_map(|it| number(&format!("{it}{noun}")));
        let Some(want) = spec[&plain].as_i64().max(asked).or_else(|| number(&plain)) else { continue };
        // While old ones are left, the count of ready ones includes them.
        let want = if prefix == "updated" { want.max(number(&plain).unwrap_or_default()) } else { want };
        tally(signs, &format!("status.{name}"), have, want, prefix != "updated");
    }
}

/// As on a StatefulSet, a rollout lasts until the current revision is the one being updated to.
fn revisions(status: &Value, signs: &mut Signs) {
    let (current, update) = (status["currentRevision"].text(), status["updateRevision"].text());
    if !current.is_empty() && !update.is_empty() && current != update {
        signs.busy.push(format!("rolling out revision {update}"));
    }
}

fn tally(signs: &mut Signs, path: &str, have: i64, want: i64, is_enough: bool) {
    let says = format!("{path} is {have} of {want}");
    signs.counted += share(have, want);
    if have < want {
        signs.short.get_or_insert((have, want));
        signs.busy.push(says);
    } else if is_enough && want > 0 && !signs.runs_once {
        signs.ready.push(says);
    }
}
