//! Helm and `kubectl op` take turns on one release.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;

/// The number and status of each revision in `helm history`.
fn helm_history(ns: &Actor) -> String {
    let history = ns.helm(&["history", "shop", "-o=json"]).json();
    let show = |it: &Value| format!("{} {}", it["revision"], it["status"].as_str().unwrap());
    Vec::from_iter(history.as_array().unwrap().iter().map(show)).join(", ")
}

fn helm_values(ns: &Actor) -> Value {
    ns.helm(&["get", "values", "shop", "-o=json"]).json()
}

fn failing(ns: &Actor) {
    let job = job("check", "exit 1").annotation("kube-operations.dev/stage", "1");
    ns.file("chart/templates/check.yaml", &format!("{{{{ if .Values.bad }}}}\n{job}\n{{{{ end }}}}"));
}

#[test]
fn each_tool_upgrades_and_rolls_back_what_the_other_has_made() {
    for server_side in ["--server-side=false", "--server-side=true"] {
        let ns = Namespace::fresh();
        chart(&ns);
        ns.file("chart/templates/NOTES.txt", "Visit {{ .Values.value }}\u{1b}[2J");
        let first = op(&ns, "apply", &["--set=old=true"]).exits(0);
        assert!(first.stderr.contains("Visit one") && !first.stderr.contains('\u{1b}'), "{first:?}");
        let before = password(&ns);
        assert_eq!((helm_history(&ns), helm_values(&ns)), ("1 deployed".into(), json!({"old": true})));

        ns.helm(&["upgrade", "shop", "./chart", "--set=value=two", server_side]).ok();
        assert_eq!(
            (ns.get("ConfigMap", "settings")["data"].get("old"), exists(&ns, "ConfigMap", "old")),
            (None, false)
        );
        let shown =
            ns.kubectl_op(&["history", "--release=shop", "-o=json"]).json()["status"]["history"][1].take();
        assert_eq!(
            (&shown["revision"], &shown["requester"], &shown["chart"]),
            (&json!(2), &json!("helm"), &json!("shop-1.0.0"))
        );

        ns.helm(&["upgrade", "shop", "./chart", "--set=value=three,old=true", server_side]).ok();
        op(&ns, "apply", &["--reuse-values", "--set=old=false"]).ok();
        let data = ns.get("ConfigMap", "settings")["data"].take();
        assert_eq!(
            (&data["value"], data.get("old"), exists(&ns, "ConfigMap", "old")),
            (&json!("three"), None, false)
        );

        ns.kubectl_op(&["rollback", "--release=shop", "--to-revision=2"]).ok();
        assert_eq!((value_of(&ns, "settings"), helm_values(&ns)), (json!("two"), json!({"value": "two"})));
        ns.helm(&["rollback", "shop", "1"]).ok();
        assert!(exists(&ns, "ConfigMap", "old"));
        op(&ns, "apply", &["--reset-values"]).ok();
        assert!(helm_history(&ns).ends_with("5 superseded, 6 superseded, 7 deployed"));
        assert_eq!(
            (&status(&ns)["revision"], exists(&ns, "ConfigMap", "old"), password(&ns)),
            (&json!(7), false, before)
        );

        ns.kubectl_op(&["delete", "--release=shop"]).ok();
        assert!(ns.list("Secret", "").is_empty());
    }
}

#[test]
fn a_failure_and_its_rollback_are_revisions_for_helm_too() {
    let ns = Namespace::fresh();
    chart(&ns);
    failing(&ns);
    op(&ns, "apply", &["--set=bad=true", "--on-failure=rollback"]).exits(1);
    assert_eq!(helm_history(&ns), "1 failed, 2 uninstalled");
    op(&ns, "apply", &["--set=value=good"]).ok();
    assert_eq!(ns.get("ConfigMap", "settings")["data"]["upgrade"], "false");
    op(&ns, "apply", &["--set=value=bad,bad=true", "--on-failure=rollback"]).exits(1);
    assert!(helm_history(&ns).ends_with("3 superseded, 4 failed, 5 deployed"));
    ns.helm(&["upgrade", "shop", "./chart"]).ok();
    assert_eq!(value_of(&ns, "settings"), "good");
}

#[test]
fn an_automatic_rollback_does_not_make_the_last_run_of_a_custom_hook_again() {
    let ns = Namespace::fresh();
    let definition = serve_gadgets(&ns);
    chart(&ns);
    failing(&ns);
    let migration = gadget(&ns, "v1", "migration").label("to", "{{ .Values.value }}");
    ns.manifest_file("chart/templates/hook.yaml", &[hook(migration, "pre-install,pre-upgrade")]);
    op(&ns, "apply", &[]).ok();
    op(&ns, "apply", &["--set=value=bad,bad=true", "--on-failure=rollback"]).exits(1);
    let live = ns.kubectl(&["get", &definition, "migration", "-o=json"]).json();
    assert_eq!((&live["metadata"]["labels"]["to"], value_of(&ns, "settings")), (&json!("bad"), json!("one")));
    ns.delete("CustomResourceDefinition", &definition);
}

#[test]
fn what_helm_does_while_a_revision_runs_is_neither_pruned_nor_undone() {
    let ns = Namespace::fresh();
    chart(&ns);
    op(&ns, "apply", &["--set=old=true"]).ok();
    let gate =
        settings("gate", "x").annotation("kube-operations.dev/until", r#"{"current": "has(data.open)"}"#);
    ns.manifest_file("chart/templates/gate.yaml", &[hook(gate, "post-upgrade")]);
    let ours = op(&ns, "apply", &["--set=old=false", "--name=ours", "--no-wait", "-o=json"]).json();
    eventually("the hook runs", || exists(&ns, "ConfigMap", "gate"));
    ns.helm(&["upgrade", "shop", "./chart", "--set=old=true", "--no-hooks"]).ok();
    ns.patch("ConfigMap", "gate", json!({"data": {"open": "yes"}}));
    ns.fails(&ours, "Superseded");
    assert!(ns.kubectl_op(&["rollback", "ours"]).exits(2).stderr.contains("Helm has made revision 3"));
    assert!(exists(&ns, "ConfigMap", "old"));
    assert_eq!(helm_history(&ns), "1 superseded, 2 failed, 3 deployed");
}

#[test]
fn values_of_any_shape_stay_as_they_were_given() {
    let ns = Namespace::fresh();
    chart(&ns);
    let values = json!({"text": "a\u{7f}\u{85}\u{2028} <é😀>\n", "yes": "no", "big": 9007199254740991_u64, "none": null});
    op(&ns, "apply", &[&format!("--set-json=odd={values}")]).ok();
    op(&ns, "apply", &[]).ok();
    let record = ns.get("Secret", "sh.helm.release.v1.shop.v2")["data"]["release"].take();
    let zipped = BASE64_STANDARD.decode(BASE64_STANDARD.decode(record.as_str().unwrap()).unwrap()).unwrap();
    let record: Value = serde_json::from_reader(flate2::read::GzDecoder::new(&zipped[..])).unwrap();
    assert_eq!(record["config"]["odd"], values);
}

#[test]
fn a_revision_by_helm_replaces_a_repeat_and_counts_as_the_same_as_ours() {
    let ns = Namespace::fresh();
    chart(&ns);
    op(&ns, "apply", &["--set=value=good", "--name=first"]).ok();
    ns.helm(&["upgrade", "shop", "./chart", "--set=value=good"]).ok();
    assert!(op(&ns, "apply", &["--set=value=good", "--name=first"]).exits(2).stderr.contains("revision 2"));
    ns.helm(&["upgrade", "shop", "./chart", "--set=value=bad"]).ok();
    op(&ns, "apply", &[]).ok();
    ns.kubectl_op(&["rollback", "--release=shop"]).ok();
    assert_eq!(value_of(&ns, "settings"), "good");
}

#[test]
fn an_autoscaled_count_and_a_password_that_was_rotated_and_looked_up_both_stay() {
    let ns = Namespace::fresh();
    chart(&ns);
    let mut web = deployment("web").replicas(2);
    ns.manifest_file("chart/templates/web.yaml", std::slice::from_ref(&web));
    op(&ns, "apply", &[]).ok();
    ns.create(&autoscaler("web", 1));
    ns.patch("Secret", "login", json!({"stringData": {"password": "rotated"}}));
    let rotated = password(&ns);
    web["spec"].as_object_mut().unwrap().remove("replicas");
    ns.manifest_file("chart/templates/web.yaml", &[web]);
    op(&ns, "apply", &["--set=value=two"]).ok();
    ns.helm(&["upgrade", "shop", "./chart"]).ok();
    assert_eq!(ns.get("Deployment", "web")["spec"]["replicas"], 2);
    ns.kubectl_op(&["rollback", "--release=shop", "--to-revision=1"]).ok();
    assert_eq!((value_of(&ns, "settings"), password(&ns)), (json!("one"), rotated));
}

#[test]
fn an_automatic_rollback_also_undoes_a_failed_revision_of_helms() {
    for server_side in ["--server-side=false", "--server-side=true"] {
        let ns = Namespace::fresh();
        chart(&ns);
        failing(&ns);
        let web = |value| deployment("web").container(json!({"env": [{"name": value, "value": "x"}]}));
        ns.manifest_file("chart/templates/web.yaml", &[web("GOOD")]);
        op(&ns, "apply", &["--set=old=true"]).ok();
        let state =
            || (ns.get("Deployment", "web")["spec"].take(), ns.get("ConfigMap", "settings")["data"].take());
        let good = state();
        ns.patch("Secret", "login", json!({"stringData": {"password": "rotated"}}));
        let rotated = password(&ns);

        let after = hook(job("after", "exit 1"), "post-upgrade");
        ns.manifest_file("chart/templates/web.yaml", &[web("BAD"), settings("new", "x"), after]);
        ns.helm(&["upgrade", "shop", "./chart", "--set=value=helms", server_side]).exits(1);
        assert!(exists(&ns, "ConfigMap", "new") && !exists(&ns, "ConfigMap", "old"));
        op(&ns, "apply", &["--set=value=ours,bad=true", "--on-failure=rollback"]).exits(1);
        assert_eq!((state(), password(&ns)), (good, rotated));
        assert!(!exists(&ns, "ConfigMap", "new") && exists(&ns, "ConfigMap", "old"));

        ns.file("chart/templates/web.yaml", &deployment("web").to_string());
        ns.helm(&["upgrade", "shop", "./chart", "--reset-values", server_side]).ok();
        let env = &state().0["template"]["spec"]["containers"][0]["env"];
        assert_eq!((env, state().1.get("old"), exists(&ns, "ConfigMap", "old")), (&Value::Null, None, false));
    }
}

#[test]
fn a_revision_is_not_undone_from_under_a_later_one() {
    let ns = Namespace::fresh();
    chart(&ns);
    op(&ns, "apply", &[]).ok();
    op(&ns, "apply", &["--set=value=two", "--name=two"]).ok();
    op(&ns, "apply", &["--set=value=two,old=true", "--name=three"]).ok();
    assert!(ns.kubectl_op(&["rollback", "two"]).exits(2).stderr.contains("--to-revision"));
    ns.kubectl_op(&["rollback", "three"]).ok();
    ns.kubectl_op(&["rollback", "two"]).ok();
    op(&ns, "apply", &[]).ok();
    assert_eq!(value_of(&ns, "settings"), "one");
}

#[test]
fn a_generated_password_stays_with_the_claim_of_a_failed_install() {
    let ns = Namespace::fresh();
    chart(&ns);
    failing(&ns);
    ns.manifest_file("chart/templates/claim.yaml", &[claim("data")]);
    op(&ns, "apply", &["--set=bad=true", "--on-failure=rollback"]).exits(1);
    let first = password(&ns);
    assert!(!exists(&ns, "ConfigMap", "settings"));
    op(&ns, "apply", &["--set=value=good"]).ok();
    assert_eq!(password(&ns), first);
}

#[test]
fn helm_lists_and_tests_our_release_and_is_not_overtaken_while_at_work() {
    let ns = Namespace::fresh();
    chart(&ns);
    let test = hook(job("test", "exit {{ .Values.code }}"), "test");
    ns.manifest_file("chart/templates/test.yaml", &[test]);
    op(&ns, "apply", &["--set=code=0"]).ok();
    let listed = ns.helm(&["list", "-o=json"]).json()[0].take();
    assert_eq!([&listed["name"], &listed["status"], &listed["chart"]], ["shop", "deployed", "shop-1.0.0"]);
    ns.helm(&["test", "shop"]).ok();
    ns.file("chart/values.yaml", "value: new default\n");
    op(&ns, "apply", &["--reset-then-reuse-values", "--set=other=x"]).ok();
    assert_eq!(helm_values(&ns), json!({"code": 0, "other": "x"}));
    assert_eq!(value_of(&ns, "settings"), "new default");

    ns.manifest_file("chart/templates/slow.yaml", &[hook(job("slow", "sleep 999"), "pre-upgrade")]);
    let mut helm = ns.command("helm").args(["upgrade", "shop", "./chart", "-n", &ns.name]).spawn().unwrap();
    eventually("Helm is at work", || exists(&ns, "Job", "slow"));
    helm.kill().unwrap();
    helm.wait().unwrap();
    let refusal = op(&ns, "apply", &["--no-hooks"]).exits(2).stderr;
    let command = refusal.split_once("run: kubectl ").unwrap().1;
    ns.kubectl(&Vec::from_iter(command.split_whitespace())).ok();
    op(&ns, "apply", &["--no-hooks"]).ok();
}

#[test]
fn a_queued_revision_finds_the_password_that_an_older_one_generates() {
    let ns = Namespace::fresh();
    chart(&ns);
    let gate =
        settings("gate", "x").annotation("kube-operations.dev/until", r#"{"current": "has(data.open)"}"#);
    ns.manifest_file("chart/templates/gate.yaml", &[hook(gate, "pre-install")]);
    op(&ns, "apply", &["--no-wait"]).ok();
    let mut second = ns.command(env!("CARGO_BIN_EXE_kubectl-op"));
    second.args(["apply", "--release=shop", "--chart=./chart", "--if-busy=wait", "-n", &ns.name]);
    let mut second = second.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(second.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.next().unwrap().contains("secret/login"));
    ns.patch("ConfigMap", "gate", json!({"data": {"open": "yes"}}));
    lines.for_each(drop);
    assert!(second.wait().unwrap().success());
    let first = ns.helm(&["get", "manifest", "shop", "--revision=1"]).ok();
    assert!(first.contains(password(&ns).as_str().unwrap()));
}

#[test]
fn helm_finds_what_a_failed_revision_has_not_pruned() {
    let ns = Namespace::fresh();
    chart(&ns);
    failing(&ns);
    let lists_old = || ns.helm(&["get", "manifest", "shop"]).ok().contains(r#""name":"old""#);
    op(&ns, "apply", &["--set=old=true"]).ok();
    op(&ns, "apply", &["--set=bad=true"]).exits(1);
    assert!(exists(&ns, "ConfigMap", "old") && lists_old());
    op(&ns, "apply", &["--set=value=good"]).ok();
    assert!(!lists_old());
    op(&ns, "apply", &["--set=old=true"]).ok();
    op(&ns, "apply", &["--set=bad=true"]).exits(1);
    ns.helm(&["uninstall", "shop"]).ok();
    assert!(!exists(&ns, "ConfigMap", "old"));
}

#[test]
fn a_chart_takes_in_nothing_unasked_and_delete_hooks_run_once() {
    let ns = Namespace::fresh();
    chart(&ns);
    ns.manifest_file("chart/templates/hook.yaml", &[hook(settings("backup", "x"), "pre-delete")]);
    ns.create(&secret("login", json!({"password": "mine"})));
    assert!(op(&ns, "apply", &[]).exits(2).stderr.contains("is no part of the release"));
    op(&ns, "apply", &["--adopt"]).ok();
    ns.helm(&["uninstall", "shop"]).ok();
    let backup = ns.get("ConfigMap", "backup");
    ns.kubectl_op(&["delete", "--release=shop"]).ok();
    assert_eq!((ns.get("ConfigMap", "backup"), ns.find("Release", "shop")), (backup, None));
}

#[test]
fn a_record_that_is_too_large_loses_the_charts_files_or_else_gives_a_warning() {
    let ns = Namespace::fresh();
    chart(&ns);
    let noise = ns.command("head").args(["-c", "900000", "/dev/urandom"]).output().unwrap().stdout;
    ns.file("chart/noise.txt", &BASE64_STANDARD.encode(noise));
    assert!(op(&ns, "apply", &[]).exits(0).stderr.contains("the chart's files are left out"));
    assert_eq!(helm_history(&ns), "1 deployed");
    ns.file("chart/templates/NOTES.txt", r#"{{ .Files.Get "noise.txt" }}"#);
    let run = op(&ns, "apply", &["--set=value=two", "--hide-notes"]).exits(0);
    assert!(run.stderr.contains("Helm will not know of this revision"), "{run:?}");
    assert!(op(&ns, "apply", &[]).exits(2).stderr.contains("are not known"));
}

#[test]
fn after_helm_has_uninstalled_or_reinstalled_the_numbers_begin_again() {
    let ns = Namespace::fresh();
    chart(&ns);
    ns.manifest_file(
        "chart/templates/hook.yaml",
        &[hook(settings("installed", "{{ .Values.value }}"), "pre-install")],
    );
    op(&ns, "apply", &["--set=value=first"]).ok();
    op(&ns, "apply", &[]).ok();
    ns.helm(&["uninstall", "shop"]).ok();
    op(&ns, "apply", &[]).ok();
    assert_eq!((helm_history(&ns), value_of(&ns, "installed")), ("1 deployed".into(), json!("one")));

    op(&ns, "apply", &[]).ok();
    ns.helm(&["uninstall", "shop"]).ok();
    ns.helm(&["install", "shop", "./chart", "--set=value=helms"]).ok();
    op(&ns, "apply", &[]).ok();
    assert_eq!(
        (helm_history(&ns), value_of(&ns, "settings")),
        ("1 superseded, 2 deployed".into(), json!("helms"))
    );
    assert_eq!(status(&ns)["history"].as_array().unwrap().len(), 2);
}

#[test]
fn plain_manifests_and_a_way_back_past_helms_records_leave_a_record_too() {
    let ns = Namespace::fresh();
    chart(&ns);
    op(&ns, "apply", &["--set=value=first"]).ok();
    op(&ns, "apply", &["--set=value=second"]).ok();
    ns.delete("Secret", "sh.helm.release.v1.shop.v1");
    ns.kubectl_op(&["rollback", "--release=shop"]).ok();
    assert_eq!(helm_values(&ns), json!({"value": "first"}));
    ship(&ns, &[settings("settings", "plain"), settings("extra", "x")]);
    assert_eq!(helm_values(&ns), json!({"value": "first"}));
    ns.helm(&["upgrade", "shop", "./chart"]).ok();
    assert_eq!((value_of(&ns, "settings"), exists(&ns, "ConfigMap", "extra")), (json!("first"), false));
}

#[test]
fn a_release_of_flux_or_in_config_maps_is_adopted_with_its_values() {
    let ns = Namespace::fresh();
    chart(&ns);
    let mut install = ns.command("helm");
    let arguments = ["install", "shop", "./chart", "--set=value=helms", "--namespace", &ns.name];
    Run::of(install.env("HELM_DRIVER", "configmap").args(arguments)).ok();
    let mut of_flux = ns.get("ConfigMap", "settings")["metadata"]["managedFields"].take();
    of_flux[0]["manager"] = "helm-controller".into();
    ns.patch("ConfigMap", "settings", json!({"metadata": {"managedFields": of_flux}}));
    assert!(op(&ns, "apply", &["--adopt"]).exits(0).stderr.contains("the driver configmap"));
    let live = ns.get("ConfigMap", "settings");
    assert_eq!((&live["data"]["value"], &live["data"]["upgrade"]), (&json!("helms"), &json!("true")));
    assert_eq!(
        (live["metadata"]["managedFields"][1].clone(), helm_history(&ns)),
        (Value::Null, "2 deployed".into())
    );
}

#[test]
fn a_caller_who_may_not_read_secrets_deploys_with_a_warning_and_loses_no_values() {
    let ns = Namespace::fresh();
    let user = ns.user("carol");
    user.file("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    user.manifest_file("chart/templates/all.yaml", &[settings("settings", "{{ .Values.value }}")]);
    let resources = ["configmaps", "operations.kube-operations.dev", "releases.kube-operations.dev"];
    ns.grant(&user, &["*"], &resources);
    assert!(op(&user, "apply", &["--set=value=mine"]).exits(0).stderr.contains("Helm will not know"));
    assert!(op(&user, "apply", &[]).exits(2).stderr.contains("are not known"));
    assert_eq!(value_of(&ns, "settings"), "mine");
}

#[test]
fn hooks_and_the_crds_folder_can_be_skipped_and_that_folder_may_hold_any_kind() {
    let ns = Namespace::fresh();
    chart(&ns);
    let of_subchart = format!("# Source: shop/templates/other.yaml\n{}", settings("shared", "{{ literal }}"));
    ns.file("chart/charts/base/Chart.yaml", "apiVersion: v2\nname: base\nversion: 1.0.0\n");
    ns.file("chart/charts/base/crds/shared.yaml", &of_subchart);
    ns.manifest_file(
        "chart/templates/hook.yaml",
        &[hook(settings("hook", "x"), "pre-install,pre-upgrade,pre-delete")],
    );
    op(&ns, "apply", &["--skip-crds", "--no-hooks"]).ok();
    assert!(!exists(&ns, "ConfigMap", "shared") && !exists(&ns, "ConfigMap", "hook"));
    op(&ns, "apply", &["--no-hooks"]).ok();
    ns.kubectl_op(&["delete", "--release=shop"]).ok();
    assert_eq!((value_of(&ns, "shared"), exists(&ns, "ConfigMap", "hook")), (json!("{{ literal }}"), true));
}

#[test]
fn a_post_renderer_rewrites_the_manifests_and_helms_record() {
    let ns = Namespace::fresh();
    chart(&ns);
    let plugin = "apiVersion: v1\ntype: postrenderer/v1\nname: edit\nversion: 1.0.0\nruntime: subprocess\n\
                  runtimeConfig: {platformCommand: [{command: sed}]}\n";
    ns.file("plugins/edit/plugin.yaml", plugin);
    let mut apply = ns.command(env!("CARGO_BIN_EXE_kubectl-op"));
    let plugins = apply.get_current_dir().unwrap().join("plugins");
    apply.env("HELM_PLUGINS", plugins).args(["apply", "--release=shop", "--chart=./chart", "-n", &ns.name]);
    Run::of(apply.args(["--set=value=raw", "--post-renderer=edit", "--post-renderer-args=s/raw/edited/"]))
        .ok();
    assert_eq!(value_of(&ns, "settings"), "edited");
    assert!(ns.helm(&["get", "manifest", "shop"]).ok().contains("edited"));
}
