//! HorizontalPodAutoscaler.

use serde_json::{Value, json};

use crate::{
    api::Evidence,
    k8s::{Condition, ObjectExt},
    verdict::{assessment::Assessment, baseline::observed_generation, case::Case},
};

pub fn assess(case: &Case) -> Assessment {
    let (spec, status) = (&case.object["spec"], &case.object["status"]);
    // autoscaling/v1 has its conditions in an annotation.
    let annotation = &case.object["metadata"]["annotations"]["autoscaling.alpha.kubernetes.io/conditions"];
    let annotated = serde_json::from_str::<Value>(annotation.text()).ok().map(|it| json!({"conditions": it}));
    let holder = annotated.as_ref().filter(|_| status["conditions"].is_null()).unwrap_or(status);
    let (able, active) = (Condition::find(holder, "AbleToScale"), Condition::find(holder, "ScalingActive"));
    let is_idle = active.is_some_and(|it| it.reason() == "ScalingDisabled");
    let trouble = able.filter(Condition::is_false).or(active.filter(|it| it.is_false() && !is_idle));
    let desired = status["desiredReplicas"].count();
    let in_bounds = (spec["minReplicas"].count()..=spec["maxReplicas"].count()).contains(&desired);
    let said = if let Some(trouble) = trouble {
        Assessment::blocked(trouble.reason_or("CannotScale"), trouble.describe())
    } else if is_idle {
        Assessment::succeeded(Evidence::Status, "able to scale")
            .warn("the autoscaler is idle while its target has no replicas")
    } else if !able.is_some_and(|it| it.is_true()) || !active.is_some_and(|it| it.is_true()) {
        Assessment::running("waiting for the autoscaler to read its metrics")
    } else if !in_bounds {
        Assessment::running("waiting for the autoscaler to apply its bounds").at(0.5)
    } else {
        Assessment::succeeded(Evidence::Status, "scaling is active")
    };
    case.weigh(case.freshness([observed_generation(status)]), said)
}
