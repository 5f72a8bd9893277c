//! Reads the [`Vitals`] of a target from its pods and their events.

use serde_json::Value;

use super::{
    assessment::{Blocker, Container, Vitals},
    blockers,
    case::Case,
    kind::Kind,
    kinds, pods,
    related::Related,
    startup,
};
use crate::k8s::ObjectExt;

impl Vitals {
    pub(super) fn of(case: &Case) -> Self {
        let (kind, time_to_restart) = (case.kind(), startup::time_to_restart(case));
        let has_pods = kind.keeps_pods() || kind == Kind::Pod;
        let pods =
            if has_pods && kinds::wanted_pods(case) > 0 { kinds::pods(case) } else { Some(Vec::new()) };
        let pods = pods.filter(|_| time_to_restart.is_zero() || case.related.contains_key(&Related::Event));
        let known = pods.as_deref().unwrap_or_default();
        let staying =
            known.iter().filter(|pod| pods::is_live(pod) && pod.holds("DisruptionTarget").is_none());
        let failed_probe = |pod: &Value| {
            let (time, probe) = blockers::failed_liveness(case, pod)?;
            Some((pod.uid().into(), time.into(), probe))
        };
        Self {
            is_final: kind == Kind::Job || kind == Kind::Pod && pods::runs_once(case.object),
            is_custom: matches!(
                kind,
                Kind::Custom | Kind::GatewayClass | Kind::Gateway | Kind::Route | Kind::GatewayPolicy
            ),
            is_settling: false,
            generation: case.object.generation(),
            failed_probes: pods::sampled(known)
                .filter(|_| !time_to_restart.is_zero())
                .filter_map(failed_probe)
                .collect(),
            containers: pods.is_some().then(|| staying.flat_map(|pod| containers(pod, kind)).collect()),
            time_to_restart,
        }
    }
}

fn containers(pod: &Value, kind: Kind) -> impl Iterator<Item = Container> {
    let lasts =
        |status: &&Value| pods::long_running_containers(&pod["spec"]).any(|it| it["name"] == status["name"]);
    pods::containers(pod).filter(lasts).map(move |status| {
        let (is_ready, restarts) = (status["ready"] == true, status["restartCount"].count());
        let trouble = (!is_ready || restarts > 0).then(|| {
            let trouble = blockers::why_unready(status).on(Related::Pod, pod);
            // If the pod is the target itself, the requester needs no further right to see the message.
            Blocker { source: trouble.source.filter(|_| kind != Kind::Pod), ..trouble }
        });
        Container { id: format!("{}/{}", pod.uid(), status["name"].text()), is_ready, restarts, trouble }
    })
}
