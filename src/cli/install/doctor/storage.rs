//! Reads the server's report on its budgets for `kubectl op doctor`.

use serde::Deserialize;

const MOST_NAMED: usize = 5;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Storage {
    budgets: Vec<Fill>,
    /// The flags of the shared budgets that are so full that the heaviest namespaces are refused.
    short_flags: Vec<String>,
    full_namespaces: Vec<String>,
    history_start: Option<String>,
}

#[derive(Deserialize)]
struct Fill {
    budget: String,
    used: u64,
    limit: u64,
}

impl Storage {
    /// How far back history reaches, and how full each budget is.
    pub fn summary(&self) -> String {
        let history = match &self.history_start {
            Some(time) => format!("history reaches back to {time}"),
            None => "no Operation has finished".into(),
        };
        let fills = self.budgets.iter().map(|Fill { budget, used, limit }| {
            let percent = used.saturating_mul(100) / limit.max(&1);
            format!("{budget} {percent}% of {} MiB", limit.div_ceil(1 << 20))
        });
        format!("{history}; {}", Vec::from_iter(fills).join(", "))
    }

    /// Why deploys are being refused or soon will be, and what to do about it.
    pub fn trouble(&self) -> Option<(String, String)> {
        let (mut causes, mut flags) = (Vec::new(), self.short_flags.clone());
        if !flags.is_empty() {
            causes.push("a shared budget is so full that the heaviest namespaces are refused".to_owned());
        }
        if !self.full_namespaces.is_empty() {
            let (named, rest) = self.full_namespaces.split_at(self.full_namespaces.len().min(MOST_NAMED));
            let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
            causes.push(format!("namespaces near their own limit: {}{more}", named.join(", ")));
            flags.push("--max-stored-bytes-per-namespace".into());
        }
        let fix = format!(
            "What is left is too recent to remove, or in use. Lower the server's --min-retention-seconds, or raise {}.",
            flags.join(" and ")
        );
        (!causes.is_empty()).then(|| (format!("{}; {}", causes.join("; "), self.summary()), fix))
    }
}
