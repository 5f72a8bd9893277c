//! Says what an Operation has changed. The terminal, the job's summary and the page all take their words from here.

use std::time::Duration;

use serde_json::Value;
use similar::TextDiff;

use super::label;
use crate::api::{
    FieldDiff, HookDiff, ImageChange, Operation, OperationDiff, Phase, TargetAction, TargetStatus,
};
use crate::cli::text;

/// How long to search for the shortest diff. After that the diff is still right, but may be longer.
const DIFF_TIMEOUT: Duration = Duration::from_secs(2);
const SHORT_DIGEST: usize = 12;

/// What was done to the target at `index`. A record from before version 0.2 does not say, so there it is inferred.
pub fn action(operation: &Operation, index: usize) -> Option<TargetAction> {
    let (target, change) = (operation.status.targets.get(index)?, operation.spec.changes.get(index));
    let is_altered = target.phase != Phase::Pending && change.is_some_and(|it| it.has_altered(target));
    let deletes = change.is_some_and(|it| it.delete.is_some());
    target.action.clone().or(is_altered.then_some(if deletes {
        TargetAction::Deleted
    } else {
        TargetAction::Changed
    }))
}

/// The targets that are not as they were. The deletion of a hook that the same Operation has run is left out.
pub fn altered(operation: &Operation) -> Vec<(usize, &TargetStatus, TargetAction)> {
    let targets = &operation.status.targets;
    let is_also_applied = |target: &TargetStatus| {
        let mut all = targets.iter().zip(&operation.spec.changes);
        all.any(|(it, change)| change.apply.is_some() && (&it.name, &it.kind) == (&target.name, &target.kind))
    };
    let all =
        targets.iter().enumerate().filter_map(|(index, it)| Some((index, it, action(operation, index)?)));
    all.filter(|(_, target, action)| match action {
        TargetAction::Unchanged => false,
        TargetAction::Deleted => !is_also_applied(target),
        _ => true,
    })
    .collect()
}

/// A whole Operation in a few words, such as `web:1 → web:2; changed configmap/settings; pruned job/seed +2`.
pub fn in_brief(operation: &Operation) -> String {
    let altered = altered(operation);
    if let [(index, ..)] = altered[..]
        && operation.status.targets.len() == 1
    {
        return of_target(operation, index, " → ");
    }
    let is_replaced = |image: &&ImageChange| image.from.is_some() && image.to.is_some();
    let images = altered.iter().flat_map(|(_, it, _)| it.images.iter().filter(is_replaced));
    let mut images = Vec::from_iter(images.map(|it| image(it, " → ")));
    images.dedup();
    let mut parts = Vec::from_iter(images.first().map(|first| with_more(first, images.len() - 1)));
    let others =
        Vec::from_iter(altered.iter().filter(|(_, it, _)| !it.images.iter().any(|it| is_replaced(&it))));
    use TargetAction::{Changed, Created, Deleted, Pruned, Recreated};
    for action in [Changed, Pruned, Deleted, Recreated, Created] {
        let mut alike = others.iter().filter(|(.., it)| *it == action);
        let phrase = |target| format!("{} {}", action.to_string().to_lowercase(), label(operation, target));
        parts.extend(alike.next().map(|(_, first, _)| with_more(&phrase(first), alike.count())));
    }
    parts.join("; ")
}

/// What happened to one target, in a few words.
pub fn of_target(operation: &Operation, index: usize, arrow: &str) -> String {
    let Some(target) = operation.status.targets.get(index) else { return "nothing".into() };
    let is_of_spec = |field: &&String| field.starts_with("spec");
    let field = target.changed_fields.iter().find(is_of_spec).or(target.changed_fields.first());
    let other_images = (target.images.len() + target.more_images as usize).saturating_sub(1);
    match (action(operation, index), target.images.first(), field) {
        (None, ..) if target.phase == Phase::Pending => "not written".into(),
        (None, ..) if operation.spec.changes.get(index).is_some_and(|it| it.track.is_some()) => {
            "tracked".into()
        }
        (None | Some(TargetAction::Unchanged), ..) => "nothing".into(),
        (Some(TargetAction::Changed | TargetAction::Created | TargetAction::Recreated), Some(first), _) => {
            with_more(&image(first, arrow), other_images)
        }
        (Some(TargetAction::Changed), _, Some(field)) => with_more(
            field.trim_start_matches("spec.template.spec."),
            target.changed_fields.len() - 1 + target.more_changed_fields as usize,
        ),
        (Some(action), ..) => action.to_string().to_lowercase(),
    }
}

/// The images of a release's revision in a few words.
pub fn new_images(images: &[String]) -> String {
    let first = images.first().and_then(|image| image.rsplit('/').next());
    first.map(|first| with_more(&short_digests(first), images.len() - 1)).unwrap_or_default()
}

pub fn with_more(first: &str, more: usize) -> String {
    if more == 0 { first.into() } else { format!("{first} +{more}") }
}

/// An image change without the folders that both images share, such as `shop:42 → shop:43`.
fn image(ImageChange { from, to, .. }: &ImageChange, arrow: &str) -> String {
    let last = |image: &str| short_digests(image.rsplit('/').next().unwrap_or(image));
    match (from, to) {
        (Some(from), Some(to)) => {
            let same = from.split_inclusive('/').zip(to.split_inclusive('/')).take_while(|(a, b)| a == b);
            let shared: usize = same.map(|(folder, _)| folder.len()).sum();
            [from, to].map(|image| short_digests(&image[shared..])).join(arrow)
        }
        (Some(from), None) => format!("removed {}", last(from)),
        (None, to) => format!("new {}", last(to.as_deref().unwrap_or_default())),
    }
}

/// Cuts each image digest in a text to the length that people compare.
pub fn short_digests(text: &str) -> String {
    let mut parts = text.split("sha256:");
    let mut short = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (digest, rest) = part.split_at(part.find(|c: char| !c.is_ascii_hexdigit()).unwrap_or(part.len()));
        short += &format!("sha256:{}{rest}", &digest[..digest.len().min(SHORT_DIGEST)]);
    }
    short
}

/// All that the reader may know of how one target has changed.
pub struct TargetChange {
    /// Such as `deployment/web: Changed`.
    pub title: String,
    /// A line begins with `-` for an old value and with `+` for a new one.
    pub lines: Vec<String>,
}

/// One entry for each target that has changed or awaits approval, a failed one first. Where `diff` has no values for a
/// target, its entry has the paths and images of the status.
pub fn in_full(operation: &Operation, diff: Option<&OperationDiff>) -> Vec<TargetChange> {
    let (targets, with_values) = (&operation.status.targets, diff.map_or(&[][..], |diff| &diff.targets));
    let planned = with_values.iter().filter(|it| it.planned).filter_map(|it| {
        let target = targets.get(it.target_index)?;
        Some((it.target_index, target, "not written yet".to_owned()))
    });
    let done =
        altered(operation).into_iter().map(|(index, target, action)| (index, target, action.to_string()));
    let mut all = Vec::from_iter(done.chain(planned));
    all.sort_by_key(|(_, target, _)| {
        (target.phase != Phase::Failed, target.action == Some(TargetAction::Created))
    });
    let entry = |(index, target, what): (usize, &TargetStatus, String)| {
        let (mut lines, more) = match with_values.iter().find(|it| it.target_index == index) {
            Some(values) => (values.fields.iter().flat_map(field_lines).collect(), values.more_fields),
            None => without_values(target),
        };
        lines.extend((more > 0).then(|| format!("and {more} more fields")));
        TargetChange { title: format!("{}: {what}", label(operation, target)), lines }
    };
    let hook = |HookDiff { name, fields, more_fields }: &HookDiff| {
        let more = (*more_fields > 0).then(|| format!("and {more_fields} more fields"));
        let lines = fields.iter().flat_map(field_lines).chain(more).collect();
        TargetChange { title: format!("{name}: would be kept as a hook"), lines }
    };
    all.into_iter().map(entry).chain(diff.iter().flat_map(|it| &it.stored_hooks).map(hook)).collect()
}

fn without_values(target: &TargetStatus) -> (Vec<String>, u32) {
    let image = |ImageChange { container, from, to }: &ImageChange| {
        let side = |sign, image: &Option<String>| image.as_ref().map(|it| format!("{sign} {it}"));
        [Some(format!("image of container {container}")), side('-', from), side('+', to)]
    };
    let mut lines = Vec::from_iter(target.images.iter().flat_map(image).flatten());
    // Every field of a new object is new, so its paths would say nothing.
    if matches!(target.action, Some(TargetAction::Created | TargetAction::Recreated)) {
        return (lines, 0);
    }
    lines.extend(target.changed_fields.iter().cloned());
    (lines, target.more_changed_fields)
}

fn field_lines(field: &FieldDiff) -> Vec<String> {
    let remark = match field {
        FieldDiff { too_large: true, .. } => " (too large to show)",
        FieldDiff { excerpt: true, .. } => " (an excerpt)",
        _ => "",
    };
    let [before, after] = [&field.before, &field.after].map(|value| match value {
        None => String::new(),
        Some(Value::String(text)) if text.contains('\n') => text.clone(),
        Some(value) => text::yaml(value).unwrap_or_else(|_| value.to_string()) + "\n",
    });
    let mut lines = vec![format!("{}{remark}", field.path)];
    // The old and the new value of a Secret both read as hidden.
    if before == after {
        lines.extend(
            ['-', '+'].iter().flat_map(|sign| before.lines().map(move |line| format!("{sign} {line}"))),
        );
    }
    let diff = line_diff(&before, &after);
    let changes = diff.grouped_ops(3).into_iter().flatten().flat_map(|op| diff.iter_changes(&op));
    lines.extend(
        changes.map(|change| format!("{} {}", change.tag(), change.value().trim_end_matches(['\n', '\r']))),
    );
    lines
}

pub fn line_diff<'a>(before: &'a str, after: &'a str) -> TextDiff<'a, 'a, 'a, str> {
    TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(before, after)
}

/// Says which values a diff lacks, and why.
pub fn gaps(diff: &OperationDiff) -> Vec<String> {
    let OperationDiff { withheld_targets: withheld, more_targets: more, .. } = diff;
    let gaps = [
        (*withheld > 0).then(|| format!("Targets whose values you may not see: {withheld}.")),
        (*more > 0).then(|| format!("Targets whose values did not fit: {more}.")),
        diff.evicted.then(|| "The values were removed to make room in the store.".into()),
    ];
    gaps.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn revision(targets: Value) -> Operation {
        let mut operation = Operation::new(Vec::new());
        let target = |it: &Value| {
            let mut target = json!({"apiVersion": "v1", "phase": "Succeeded"});
            json_patch::merge(&mut target, it);
            serde_json::from_value(target).unwrap()
        };
        operation.status.targets = targets.as_array().unwrap().iter().map(target).collect();
        operation
    }

    #[test]
    fn a_summary_names_the_config_and_the_prunes_beside_a_job_that_ran_again() {
        let operation = revision(json!([
            {"kind": "Job", "name": "migrate", "action": "Recreated", "changedFields": ["spec.backoffLimit"]},
            {"kind": "ConfigMap", "name": "settings", "action": "Changed", "changedFields": ["data.a"]},
            {"kind": "Service", "name": "web", "action": "Unchanged"},
            {"kind": "Service", "name": "old", "action": "Pruned"},
            {"kind": "Secret", "name": "old", "action": "Pruned"},
        ]));
        assert_eq!(
            in_brief(&operation),
            "changed configmap/settings; pruned service/old +1; recreated job/migrate"
        );
    }

    #[test]
    fn an_image_is_told_by_what_differs() {
        let shown = |from: &str, to: &str| {
            let given = |it: &str| Some(it.to_owned()).filter(|it| !it.is_empty());
            image(&ImageChange { container: "app".into(), from: given(from), to: given(to) }, " -> ")
        };
        assert_eq!(
            shown("example.com:5000/team/shop:42", "example.com:5000/team/shop:43"),
            "shop:42 -> shop:43"
        );
        assert_eq!(shown("old.example/app:1", "new.example/app:1"), "old.example/app:1 -> new.example/app:1");
        assert_eq!(shown("", &format!("a/shop@sha256:{}", "0f".repeat(32))), "new shop@sha256:0f0f0f0f0f0f");
        assert_eq!(shown("shop:1", ""), "removed shop:1");
    }

    #[test]
    fn values_are_shown_where_the_reader_has_them_and_else_paths_with_a_count() {
        let changed = |name| json!({"kind": "ConfigMap", "name": name, "action": "Changed", "changedFields": ["data.a"], "moreChangedFields": 10});
        let fields = json!([
            {"path": "data.a", "before": "x\nold\n", "after": "x\nnew\n"},
            {"path": "data.b", "after": "1"},
            {"path": "data.c", "before": "(hidden)", "after": "(hidden)"},
        ]);
        let diff =
            serde_json::from_value(json!({"targets": [{"targetIndex": 0, "fields": fields}]})).unwrap();
        let shown = in_full(&revision(json!([changed("a"), changed("b")])), Some(&diff));
        assert_eq!(
            shown[0].lines,
            ["data.a", "  x", "- old", "+ new", "data.b", "+ \"1\"", "data.c", "- (hidden)", "+ (hidden)"]
        );
        assert_eq!(
            (&*shown[1].title, &shown[1].lines[..]),
            ("configmap/b: Changed", &["data.a".into(), "and 10 more fields".into()][..])
        );
    }
}
