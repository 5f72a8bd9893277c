//! Which container's log explains a failure, and how much of it to keep. The server captures that log as the requester,
//! and the plugin reads it as its user where the server cannot.

use k8s_openapi::{apimachinery::pkg::apis::meta::v1::Time, jiff::Timestamp};
use serde_json::Value;

use crate::{
    api::{Blocker, ContainerLog, Phase, TargetStatus},
    k8s::{ObjectExt, english},
};

pub const LINES: i64 = 30;
/// The kubelet cuts off the last lines at this limit, so it is far above what is kept.
pub const MOST_READ_BYTES: i64 = 256 << 10;
const MOST_KEPT_BYTES: usize = 8 << 10;
const MOST_SUSPECTS: usize = 3;

/// A pod whose log may explain why its target is not well.
#[derive(Clone, Debug, PartialEq)]
pub struct Suspect {
    pub target_index: usize,
    pub namespace: String,
    pub pod: String,
    pub uid: String,
    /// A container of the pod has ended badly. One that is only not ready may just be slow to start.
    pub has_crashed: bool,
    /// The pod has failed a check, so it is to blame even though it is ready.
    pub has_failed_check: bool,
}

/// The pods that the blockers name, and the targets that are pods themselves. The likeliest comes first.
pub fn suspects<'a>(
    targets: &[TargetStatus],
    blockers: impl IntoIterator<Item = &'a Blocker>,
) -> Vec<Suspect> {
    let suspect = |blocker: &Blocker| {
        let target = targets.get(blocker.target_index).filter(|it| it.phase != Phase::Succeeded)?;
        let (pod, uid) = match &blocker.object {
            Some(object) if object.kind == "Pod" => (&object.name, &object.uid),
            _ if (&*target.api_version, &*target.kind) == ("v1", "Pod") => (&target.name, &target.uid),
            _ => return None,
        };
        Some(Suspect {
            target_index: blocker.target_index,
            namespace: target.namespace.clone()?,
            pod: pod.clone(),
            uid: uid.clone()?,
            has_crashed: matches!(&*blocker.reason, "CrashLoopBackOff" | "OOMKilled" | "ContainerFailed"),
            has_failed_check: blocker.reason == "CheckFailed",
        })
    };
    let mut suspects = Vec::from_iter(blockers.into_iter().filter_map(suspect));
    let failed = targets.iter().position(|target| target.phase == Phase::Failed && target.kind == "Pod");
    suspects.extend(failed.and_then(|target_index| suspect(&Blocker { target_index, ..Blocker::default() })));
    suspects.sort_by_key(|it| (targets[it.target_index].phase != Phase::Failed, !it.has_crashed));
    suspects.dedup_by(|a, b| a.uid == b.uid);
    suspects.truncate(MOST_SUSPECTS);
    suspects
}

impl Suspect {
    /// The name of the failing container, and whether the run that failed is its previous one. `pod` is whatever has
    /// the suspect's name now, which may be a later pod.
    pub fn failing_container<'a>(&self, pod: &'a Value) -> Option<(&'a str, bool)> {
        let status = Some(&pod["status"]).filter(|_| pod.uid() == self.uid)?;
        let containers = status["containerStatuses"].items();
        let unready = || {
            status["initContainerStatuses"].items().iter().chain(containers).filter(|it| it["ready"] != true)
        };
        let has_failed =
            |state: &Value| state["terminated"].is_object() && state["terminated"]["exitCode"] != 0;
        let likeliest_first = [
            unready().find(|it| has_failed(&it["state"])).zip(Some(false)),
            unready().find(|it| it["lastState"]["terminated"].is_object()).zip(Some(true)),
            unready().find(|it| it["state"]["running"].is_object()).zip(Some(false)),
            // A container in a crash loop may be ready again for the moment.
            containers.iter().find(|it| has_failed(&it["lastState"])).zip(Some(true)),
            // As for `kubectl logs`, the first container stands for the pod.
            Some(&pod["spec"]["containers"][0]).filter(|_| self.has_failed_check).zip(Some(false)),
        ];
        let (container, is_previous) = likeliest_first.into_iter().flatten().next()?;
        Some((container["name"].text(), is_previous))
    }

    /// The end of what a container has printed, or `None` if that is nothing.
    pub fn log(&self, container: &str, printed: &[u8], now: Timestamp) -> Option<ContainerLog> {
        let text = String::from_utf8_lossy(printed);
        (!text.trim().is_empty() && !english::is_missing_log(&text)).then(|| ContainerLog {
            target_index: self.target_index,
            namespace: self.namespace.clone(),
            pod: self.pod.clone(),
            pod_uid: self.uid.clone(),
            container: container.into(),
            time: Time(now),
            text: text[text.ceil_char_boundary(text.len().saturating_sub(MOST_KEPT_BYTES))..].into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn suspect() -> Suspect {
        Suspect {
            target_index: 0,
            namespace: "shop".into(),
            pod: "db-0".into(),
            uid: "first".into(),
            has_crashed: true,
            has_failed_check: false,
        }
    }

    fn blamed(uid: &str, containers: Value) -> Option<(String, bool)> {
        let pod = json!({"metadata": {"uid": uid}, "status": {"containerStatuses": containers}});
        suspect().failing_container(&pod).map(|(name, previous)| (name.into(), previous))
    }

    #[test]
    fn the_container_that_crashed_is_blamed_first_and_none_of_a_later_pod() {
        let unready = json!({"name": "proxy", "state": {"running": {}}});
        let crashed =
            json!({"name": "app", "state": {"waiting": {}}, "lastState": {"terminated": {"exitCode": 1}}});
        let ended = json!({"name": "job", "state": {"terminated": {"exitCode": 3}}});
        assert_eq!(blamed("first", json!([unready, crashed])), Some(("app".into(), true)));
        assert_eq!(blamed("first", json!([unready, ended])), Some(("job".into(), false)));
        assert_eq!(blamed("first", json!([unready])), Some(("proxy".into(), false)));
        assert_eq!(blamed("first", json!([{"name": "unpulled", "state": {"waiting": {}}}])), None);
        assert_eq!(blamed("later", json!([crashed])), None);
    }

    #[test]
    fn a_long_log_keeps_its_end() {
        let printed = format!("{}\nno database\n", "é".repeat(MOST_KEPT_BYTES));
        let log = suspect().log("app", printed.as_bytes(), Timestamp::UNIX_EPOCH).unwrap();
        assert!(log.text.len() <= MOST_KEPT_BYTES && log.text.ends_with("é\nno database\n"));
        assert_eq!(suspect().log("app", b" \n", Timestamp::UNIX_EPOCH), None);
    }
}
