//! `helm template` output, shipped as plain manifests.

use super::*;

#[test]
fn a_chart_with_a_migration_ships_twice_and_stops_when_that_fails() {
    let ns = Namespace::fresh();
    let chart = tempfile::tempdir().unwrap();
    let templates = [
        deployment("web").image("{{ .Values.image }}"),
        job("migrate", "sleep 1; exit {{ .Values.code }}")
            .annotation("helm.sh/hook", "pre-install,pre-upgrade"),
        pod("smoke").annotation("helm.sh/hook", "test"),
    ];
    std::fs::create_dir(chart.path().join("templates")).unwrap();
    std::fs::write(chart.path().join("Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}").unwrap();
    std::fs::write(chart.path().join("templates/all.yaml"), yaml_stream(&templates)).unwrap();
    let ship = |image: &str, code: u8| {
        let values = format!("image={image},code={code}");
        let rendered = ns.helm(&["template", "shop", chart.path().to_str().unwrap(), "--set", &values]).ok();
        let op = ns
            .kubectl(&["create", "--raw", &ns.operations(), "-f", &ns.file("rendered.yaml", &rendered)])
            .json();
        assert!(warns(&op, "pod/smoke"), "{op}");
        op
    };
    let version =
        |object: &Value| object["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap();

    let mut jobs = Vec::new();
    for image in [IMAGE_1, IMAGE_2] {
        let mut deployments = ns.watch("Deployment", "");
        ns.succeeds(&ship(image, 0));
        let job = ns.get("Job", "migrate");
        let written = std::iter::repeat_with(|| deployments.next_event()["object"].take())
            .find(|web| image_of(web) == image)
            .unwrap();
        assert_eq!(job["status"]["succeeded"], 1);
        assert!(version(&job) < version(&written), "the Deployment was written before the Job had finished");
        jobs.push(job["metadata"]["uid"].clone());
    }
    assert_ne!(jobs[0], jobs[1]);

    let failed = ns.fails(&ship(IMAGE_3, 3), "TargetFailed");
    let web = ns.get("Deployment", "web");
    assert_eq!((image_of(&web), &web["metadata"]["generation"]), (&json!(IMAGE_2), &json!(2)));
    assert!(message_of(&failed["status"]["error"]).contains("job/migrate"), "{failed}");
    assert_eq!(ns.find("Pod", "smoke"), None);
}
