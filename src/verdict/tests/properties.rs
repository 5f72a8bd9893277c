use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;

const KINDS: &[(&str, &str)] = &[
    ("apps/v1", "Deployment"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("policy/v1", "PodDisruptionBudget"),
    ("example.com/v1", "Widget"),
    ("gateway.networking.k8s.io/v1", "Gateway"),
    ("gateway.networking.k8s.io/v1", "GatewayClass"),
    ("v1", "Pod"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    // The status of the kinds below names no generation.
    ("batch/v1", "Job"),
    ("v1", "Service"),
    ("v1", "PersistentVolumeClaim"),
    ("v1", "PersistentVolume"),
    ("v1", "Namespace"),
    ("v1", "ResourceQuota"),
    ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
    ("gateway.networking.k8s.io/v1", "HTTPRoute"),
];
const KINDS_WITH_GENERATIONS: usize = 10;

const FIELDS: &str = "metadata spec status conditions type reason message name uid generation observedGeneration \
    replicas updatedReplicas readyReplicas availableReplicas phase state waiting terminated exitCode containers \
    containerStatuses template labels ownerReferences updateStrategy rollingUpdate partition parents parentRefs \
    capacity storage completions succeeded volumes ready endpoints ports selector hard finalizers deletionTimestamp";
const WORDS: &[&str] =
    &["", "True", "False", "Ready", "Failed", "Bound", "Running", "1Gi", "9/9", "é-", "-9223372036854775808"];

fn config() -> ProptestConfig {
    ProptestConfig {
        cases: 400,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Any JSON, made of the names and values that rules look for.
fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        select(&[i64::MIN, -1, 0, 1, 2, i64::MAX][..]).prop_map(Value::from),
        select(WORDS).prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 48, 8, |inner| {
        let field = select(FIELDS.split_whitespace().collect::<Vec<_>>());
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            3 => prop::collection::vec((field, inner), 0..12).prop_map(Value::from_iter),
        ]
    })
}

fn goals(object: &Value) -> Vec<Goal> {
    let milestones = milestone::ALL.into_iter().filter(|it| *it != Milestone::Accepted);
    let untils = milestones.map(|it| json!({"milestone": it})).chain([json!({"condition": "Ready"})]);
    untils.filter_map(|until| goal(until, object).ok()).collect()
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_json_makes_a_rule_panic(
        (api_version, kind) in select(KINDS),
        [metadata, spec, status, before, mut other] in prop::array::uniform5(any_json()),
    ) {
        let after = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec, "status": status});
        let mut scene = Scene::written(Some(&before), after.clone(), true);
        let owned = merged(&pod("a", after["metadata"]["uid"].text(), json!({})), json!({"spec": spec, "status": other}));
        for related in [Related::Pod, Related::ReplicaSet, Related::Event, Related::EndpointSlice] {
            scene = scene.among(related, &[&owned, &other]);
        }
        Related::Pvc.trim(&mut other);
        prop_assert_eq!(assess_deletion(&after).outcome, Outcome::Running);
        for goal in goals(&after) {
            scene.goal = goal;
            needs(&scene.case(), &scene.goal, &Rules::default());
            let assessment = scene.assess();
            prop_assert!((0.0..=1.0).contains(&assessment.fraction));
            prop_assert_eq!(assessment.fraction == 1.0, assessment.has_succeeded());
        }
    }

    /// Whatever else a healthy status comes to say, in whatever order, until it names our generation.
    #[test]
    fn status_older_than_our_generation_never_succeeds(
        (api_version, kind) in select(&KINDS[..KINDS_WITH_GENERATIONS]),
        events in prop::collection::vec((any_json(), 1..5_i64, 5..8_i64, 0..20_u64), 1..6),
    ) {
        let healthy = |observed: i64| {
            let names = ["Ready", "Accepted", "Programmed", "AbleToScale", "ScalingActive"];
            let specs = names.map(|name| format!("{name}=True@{observed}"));
            let counts = ["replicas", "updatedReplicas", "availableReplicas", "desiredReplicas"].map(|name| (name, 1));
            let status = merged(&conditions(&specs.each_ref().map(String::as_str)), Value::from_iter(counts));
            merged(&status, json!({"observedGeneration": observed, "phase": "Running"}))
        };
        let before = json!({"metadata": {"generation": 4}, "spec": {"maxReplicas": 1}, "status": healthy(4)});
        let written = Scene::edited(&object(api_version, kind, before), json!({}));
        prop_assert!(written.status(healthy(5)).assess().has_succeeded());
        let mut scene = written;
        for (noise, observed, generation, seconds) in events {
            scene = scene.status(noise).status(healthy(observed)).then(json!({"metadata": {"generation": generation}})).after(seconds);
            for goal in goals(&scene.object) {
                scene.goal = goal;
                prop_assert!(!scene.assess().has_succeeded(), "{:?} on {}", scene.goal, scene.object);
            }
        }
    }
}
