//! Finds the pod that keeps a StatefulSet from going back.

use serde_json::Value;

use crate::k8s::ObjectExt;

/// The controller waits on the first pod that is not ready, for ever if that runs a broken revision.
/// Only that pod is named, so a set that has lost its quorum is not taken down all at once.
pub fn stuck_pod<'a>(set: &Value, pods: &'a [Value]) -> Option<&'a Value> {
    let (spec, status) = (&set["spec"], &set["status"]);
    if status["observedGeneration"].as_i64() < set.generation()
        || spec["updateStrategy"]["type"] == "OnDelete"
    {
        return None;
    }
    let (name, start) = (set["metadata"]["name"].as_str()?, spec["ordinals"]["start"].as_i64().unwrap_or(0));
    let partition = spec["updateStrategy"]["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    for position in 0..spec["replicas"].as_i64().unwrap_or(1) {
        let name = format!("{name}-{}", start.saturating_add(position));
        let pod =
            pods.iter().find(|pod| pod["metadata"]["name"] == name).filter(|pod| !pod.is_terminating())?;
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        if !conditions.any(|it| it["type"] == "Ready" && it["status"] == "True") {
            let wanted =
                status[if position >= partition { "updateRevision" } else { "currentRevision" }].as_str()?;
            return (pod["metadata"]["labels"]["controller-revision-hash"].as_str()? != wanted)
                .then_some(pod);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn stuck(pods: [(&str, &str); 3]) -> Option<String> {
        let set = json!({"metadata": {"name": "db"}, "spec": {"replicas": 3}, "status": {"updateRevision": "good"}});
        let pod = |(ordinal, (revision, ready)): (usize, (&str, &str))| {
            json!({"metadata": {"name": format!("db-{ordinal}"), "labels": {"controller-revision-hash": revision}},
                "status": {"conditions": [{"type": "Ready", "status": ready}]}})
        };
        let pods: Vec<_> = pods.into_iter().enumerate().map(pod).collect();
        stuck_pod(&set, &pods).and_then(|pod| pod["metadata"]["name"].as_str()).map(String::from)
    }

    #[test]
    fn only_the_pod_that_is_waited_on_goes() {
        assert_eq!(stuck([("good", "True"), ("bad", "False"), ("bad", "False")]).unwrap(), "db-1");
        assert_eq!(stuck([("good", "True"), ("good", "False"), ("bad", "False")]), None);
        assert_eq!(stuck([("good", "True"), ("bad", "True"), ("bad", "True")]), None);
    }
}
