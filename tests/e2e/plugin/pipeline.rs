//! The plugin in a CI system: the source of a change, and the job's summary.

use crate::harness::*;

#[test]
fn a_deploy_from_github_actions_names_its_commit_and_leaves_a_summary() {
    let ns = Namespace::fresh();
    let (file, summary) =
        (ns.manifest_file("app.yaml", &[deployment("web")]), ns.file("summary.md", "Tests passed\n"));
    let deploy = |run: &str| {
        let mut command = ns.command("kubectl-op");
        command.args(["apply", "--release", "shop", "-f", &file, "--name", "deploy", "--source", "ref=v1"]);
        command.envs([
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_SERVER_URL", "https://ci:t0ken@example.com"),
            ("GITHUB_REPOSITORY", "team/shop"),
            ("GITHUB_SHA", "0123abcdef0123abcdef"),
            ("GITHUB_RUN_ID", run),
            ("GITHUB_STEP_SUMMARY", &summary),
        ]);
        Run::of(&mut command).ok()
    };
    deploy("1");
    let written = std::fs::read_to_string(&summary).unwrap();
    assert!(written.starts_with("Tests passed\n\n### kubectl op: Succeeded"), "{written}");
    assert!(written.contains("deployment/web: new app:1"), "{written}");

    // A second run of the pipeline is a repeat, though it has another address.
    deploy("2");
    let described = ns.kubectl_op(&["describe", "deploy"]).ok();
    let source = "0123abcdef0123abcdef on v1 in https://example.com/team/shop, by https://example.com/team/shop/actions/runs/1";
    assert!(described.contains(source), "{described}");
    assert!(ns.kubectl_op(&["history", "--release", "shop"]).ok().contains(" 0123abcdef01 "));
}

#[test]
fn the_server_shows_no_credential_of_a_source() {
    let ns = Namespace::fresh();
    let source = json!({"repository": "https://ci:t0ken@example.com/shop"});
    let op = ns.submit(json!({"changes": [{"apply": config_map("a", json!({}))}], "source": source}));
    assert_eq!(op["spec"]["source"], json!({"repository": "https://example.com/shop"}));
    ns.post_manifests("source=branch%3Dmain", &[config_map("a", json!({}))]).expect(400);
}
