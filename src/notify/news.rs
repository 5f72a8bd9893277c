//! What there is to tell about an Operation, and from when. Pure.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::api::Operation;

/// A blocker that heals sooner than this is part of an ordinary rollout.
const BLOCKED_FOR: SignedDuration = SignedDuration::from_mins(1);

/// Something that a sink can be told. Only a verdict's delivery is noted in the Operation's record, so that the others,
/// which are the events, cost no store write.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum News {
    Started,
    Blocked,
    AwaitingApproval,
    #[serde(skip_deserializing)]
    Verdict,
}

impl News {
    /// The time from which the news holds, which may lie ahead, or `None` if the Operation's status does not show it.
    pub fn time(self, operation: &Operation) -> Option<Timestamp> {
        let status = &operation.status;
        match self {
            Self::Verdict => status.completion_time.as_ref().map(|time| time.0),
            _ if status.done => None,
            Self::Started => status.start_time.as_ref().map(|time| time.0),
            Self::Blocked => {
                let first = status.blockers.iter().filter_map(|blocker| blocker.since.as_ref()).min()?;
                first.0.checked_add(BLOCKED_FOR).ok()
            }
            // The status holds no time for this, but nothing enters the timeline while the Operation waits.
            Self::AwaitingApproval => {
                status.timeline.last().filter(|_| operation.awaits_approval()).map(|entry| entry.time.0)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_blocker_is_news_after_a_minute_and_no_event_follows_the_verdict() {
        let mut operation = Operation::new(Vec::new());
        let blocker = |since| json!({"targetIndex": 0, "reason": "A", "message": "", "since": since});
        let blockers = [blocker("2030-01-01T00:00:40Z"), blocker("2030-01-01T00:00:10Z")];
        operation.status =
            serde_json::from_value(json!({"startTime": "2030-01-01T00:00:00Z", "blockers": blockers}))
                .unwrap();
        let seconds = |operation: &Operation| {
            [News::Started, News::Blocked, News::AwaitingApproval, News::Verdict]
                .map(|news| news.time(operation).map(|time| time.as_second() % 3600))
        };
        assert_eq!(seconds(&operation), [Some(0), Some(70), None, None]);
        (operation.status.done, operation.status.completion_time) =
            (true, operation.status.start_time.clone());
        assert_eq!(seconds(&operation), [None, None, None, Some(0)]);
    }
}
