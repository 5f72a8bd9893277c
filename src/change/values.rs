//! The old and new values of a write, as readers of its Operation may be shown them.

use serde_json::Value;

use super::is_last_applied;
use crate::{
    api::{FieldDiff, TargetDiff},
    k8s::{LAST_APPLIED, fields::FieldChange},
};

pub const MOST_DIFF_BYTES: usize = 64 << 10;
/// The JSON of a target's entry without its fields takes no more than this.
const BYTES_PER_TARGET: usize = 80;
/// Texts that are shorter than this between them are shown whole.
const LONGEST_WHOLE_TEXTS: usize = 2 << 10;
const LINES_OF_CONTEXT: usize = 3;

/// The entry of a target whose fields have changed so. Its index is left for the caller to set.
pub fn values_of(changes: Vec<FieldChange>, is_secret: bool) -> TargetDiff {
    let field = |FieldChange { path, mut before, mut after, .. }| {
        for value in before.iter_mut().chain(&mut after) {
            // This annotation repeats the whole manifest.
            value.as_object_mut().map(|fields| fields.remove(LAST_APPLIED));
            if is_secret {
                hide(value);
            }
        }
        excerpt(FieldDiff { path: path.to_string(), before, after, ..FieldDiff::default() })
    };
    let fields = changes.into_iter().filter(|change| !is_last_applied(&change.path)).map(field);
    // A new object's metadata is empty if it has nothing but a name.
    let is_blank =
        |it: &FieldDiff| it.path == "metadata" && it.after == Some(Value::Object(Default::default()));
    let fields = fields.filter(|it| !is_blank(it)).collect();
    TargetDiff { fields, ..TargetDiff::default() }
}

fn hide(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(hide),
        other => *other = "(hidden)".into(),
    }
}

/// Drops the lines that two long texts begin and end with, so that one new line in a large file can be shown.
fn excerpt(field: FieldDiff) -> FieldDiff {
    let (Some(Value::String(before)), Some(Value::String(after))) = (&field.before, &field.after) else {
        return field;
    };
    if before.len() + after.len() < LONGEST_WHOLE_TEXTS {
        return field;
    }
    let [before, after] = [before, after].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let head = before.iter().zip(&after).take_while(|(a, b)| a == b).count();
    let tail =
        before[head..].iter().rev().zip(after[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let [head, tail] = [head, tail].map(|lines| lines.saturating_sub(LINES_OF_CONTEXT));
    let [before, after] = [before, after].map(|lines| Some(lines[head..lines.len() - tail].concat().into()));
    FieldDiff { before, after, excerpt: head + tail > 0, ..field }
}

/// Cuts a target's entry to the `room` that is left, and takes its size from that. Returns `None` if nothing fits. No
/// field takes more than half of the room, so that one large value cannot push out all that follow.
pub fn within(mut target: TargetDiff, room: &mut usize) -> Option<TargetDiff> {
    *room = room.checked_sub(BYTES_PER_TARGET)?;
    let bytes = |field: &FieldDiff| serde_json::to_vec(field).map_or(usize::MAX, |json| json.len() + 1);
    for mut field in std::mem::take(&mut target.fields) {
        if bytes(&field) > *room / 2 {
            field = FieldDiff { path: field.path, too_large: true, ..FieldDiff::default() };
        }
        match room.checked_sub(bytes(&field)) {
            Some(left) => {
                *room = left;
                target.fields.push(field);
            }
            None => target.more_fields += 1,
        }
    }
    Some(target)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::diff, *};

    #[test]
    fn a_secret_shows_its_keys_and_no_value() {
        let after = json!({"metadata": {"annotations": {LAST_APPLIED: "canary", "a": "canary"}}, "data": {"b": "canary"}});
        let shown = json!(values_of(diff(&json!({"type": "canary"}), &after), true)).to_string();
        assert!(
            shown.contains(r#"{"after":"(hidden)","path":"data.b"}"#)
                && !shown.contains("canary")
                && !shown.contains("last"),
            "{shown}"
        );
    }

    #[test]
    fn one_line_of_a_large_file_is_shown_with_its_neighbours() {
        let file =
            |middle: &str| json!({"data": {"a": format!("{0}{middle}\n{0}", "same\n".repeat(20_000))}});
        let field = values_of(diff(&file("old"), &file("new")), false).fields.remove(0);
        assert_eq!(
            (field.excerpt, field.after),
            (true, Some("same\nsame\nsame\nnew\nsame\nsame\nsame\n".into()))
        );
    }

    #[test]
    fn what_does_not_fit_is_counted_and_hides_no_small_value() {
        let mut data = serde_json::Map::from_iter((0..5000).map(|key| (format!("k{key}"), json!("value"))));
        data.insert("a".into(), "x".repeat(MOST_DIFF_BYTES).into());
        let values = values_of(diff(&json!({"data": {"z": ""}}), &json!({"data": data})), false);
        let shown = within(values, &mut { MOST_DIFF_BYTES }).unwrap();
        assert!(json!(shown).to_string().len() <= MOST_DIFF_BYTES);
        let field = |path: &str| shown.fields.iter().find(|it| it.path == path).unwrap();
        assert!(field("data.a").too_large && field("data.k0").after.is_some());
        assert_eq!(shown.fields.len() + shown.more_fields as usize, 5002);
    }
}
