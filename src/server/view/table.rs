//! The columns of `kubectl get operations`.

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::Operation;

/// Name, whether only `-o wide` shows it, and description.
const COLUMNS: [(&str, bool, &str); 9] = [
    ("Name", false, "The name of the Operation."),
    (
        "Target",
        false,
        "The target that failed or is waited for, else the first, and how many more there are.",
    ),
    ("Generation", false, "The generation of that target which is judged."),
    ("Phase", false, "Running, Succeeded or Failed."),
    ("Progress", false, "How far it has come."),
    ("Reason", false, "Why it failed, or what holds it up."),
    ("Age", false, "The time since it was submitted."),
    ("Requester", true, "Who submitted it."),
    ("Message", true, "Where it stands."),
];

pub fn columns() -> Value {
    let define = |(name, wide, description): (&str, bool, &str)| {
        let format = if name == "Name" { "name" } else { "" };
        json!({"name": name, "type": "string", "format": format, "description": description, "priority": u8::from(wide)})
    };
    COLUMNS.into_iter().map(define).collect()
}

pub fn cells(operation: &Operation) -> [String; COLUMNS.len()] {
    let status = &operation.status;
    let (index, reason) = match (&status.error, status.blockers.first()) {
        (Some(error), _) => (error.target_index, error.reason.to_string()),
        (None, Some(blocker)) => (Some(blocker.target_index), blocker.reason.clone()),
        (None, None) => (status.targets.iter().position(|it| it.phase == status.phase), String::new()),
    };
    let target = status.targets.get(index.unwrap_or(0));
    let more =
        if status.targets.len() > 1 { format!(" +{}", status.targets.len() - 1) } else { String::new() };
    let created = operation.metadata.creation_timestamp.as_ref();
    [
        operation.name().into(),
        target.map(|it| format!("{}/{}{more}", it.kind.to_lowercase(), it.name)).unwrap_or_default(),
        target.and_then(|it| it.generation).map(|it| it.to_string()).unwrap_or_default(),
        status.phase.to_string(),
        format!("{}%", status.progress.percent),
        reason,
        created.map(|time| age(Timestamp::now().as_second() - time.0.as_second())).unwrap_or_default(),
        status.requester.clone(),
        status.message.clone(),
    ]
    .map(|cell| if cell.is_empty() { "<none>".into() } else { cell.replace(char::is_control, " ") })
}

/// Two units while the smaller one still matters, as in kubectl's other tables.
fn age(seconds: i64) -> String {
    let (minutes, hours, days) = (seconds / 60, seconds / 3600, seconds / 86400);
    let both = |large, unit, small, small_unit| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit}{small}{small_unit}"),
    };
    match minutes {
        ..2 => format!("{}s", seconds.max(0)),
        2..10 => both(minutes, 'm', seconds % 60, 's'),
        10..180 => format!("{minutes}m"),
        _ if hours < 8 => both(hours, 'h', minutes % 60, 'm'),
        _ if hours < 48 => format!("{hours}h"),
        _ if days < 8 => both(days, 'd', hours % 24, 'h'),
        _ => format!("{days}d"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ages_read_like_those_of_other_kinds() {
        let ages = [-5, 119, 120, 125, 700, 11_000, 30_000, 180_000, 900_000].map(super::age);
        assert_eq!(ages, ["0s", "119s", "2m", "2m5s", "11m", "3h3m", "8h", "2d2h", "10d"]);
    }
}
