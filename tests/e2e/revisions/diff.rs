//! `kubectl op diff`, and what `--dry-run` says.

use super::*;

fn run(ns: &Actor, verb: &str, manifests: &[Value], flags: &[&str]) -> Run {
    let file = ns.manifest_file("app.yaml", manifests);
    ns.kubectl_op(&[&[verb, "--release=shop", "-f", &file], flags].concat())
}

#[track_caller]
fn assert_has(text: &str, lines: &[&str]) {
    for line in lines {
        assert!(text.lines().any(|it| it.trim_end() == *line), "{line:?} is not in:\n{text}");
    }
}

#[test]
fn diff_is_empty_after_an_apply_and_then_shows_each_kind_of_change() {
    let ns = Namespace::fresh();
    let migrate = |script| job("migrate", script).annotation("kube-operations.dev/recreate", "Always");
    let web = deployment("web").replicas(0).container(json!({"resources": {"requests": {"cpu": "0.1"}}}));
    // A webhook rewrites this reference.
    let web = web
        .label("kube-operations.dev/config", "snapshot")
        .container(json!({"envFrom": [{"secretRef": {"name": "login"}}]}));
    let password = |value| secret("login", json!({"password": value})).annotation("hint", value);
    let hook = hook(job("hook", "exit 0"), "pre-install,pre-upgrade");
    let first = [
        web.clone(),
        service("web"),
        password("canary-1"),
        migrate("exit 0"),
        settings("old", "1"),
        hook.clone(),
    ];
    assert_has(
        &run(&ns, "diff", &first, &[]).exits(1).stdout,
        &["+++ service/web: would be created", "+kind: Service"],
    );
    run(&ns, "apply", &first, &[]).ok();
    assert!(ns.get("Deployment", "web")["spec"].to_string().contains("login-snap-"));
    assert_eq!(run(&ns, "diff", &first, &[]).ok(), "");

    let second =
        [web.image(IMAGE_2).replicas(7), service("web"), password("canary-2"), migrate("sleep 1"), hook];
    let Run { stdout, stderr, .. } = run(&ns, "diff", &second, &["--ignore-field=/spec/replicas"]).exits(1);
    assert_has(
        &stdout,
        &[
            "+++ deployment/web: would be changed",
            "+++ job/migrate: would be deleted and created anew",
            "+++ configmap/old: would be pruned",
            "+  password: (hidden, changed)",
        ],
    );
    let has = |sign, text| stdout.lines().any(|it| it.starts_with(sign) && it.contains(text));
    assert!(
        has('-', IMAGE_1)
            && has('+', IMAGE_2)
            && has('+', "sleep 1")
            && !has('+', "replicas")
            && !has('+', "service/"),
        "{stdout}"
    );
    assert!(
        !["canary", "Y2FuYXJ5"].iter().any(|it| stdout.contains(it) || stderr.contains(it)),
        "{stdout}{stderr}"
    );
    assert_eq!(status(&ns)["revision"], 1);
    run(&ns, "diff", &[settings("a", "1").label("not", "a label")], &[]).exits(2);
}

#[test]
fn a_dry_run_says_what_would_change_and_what_could_not_be_checked() {
    let ns = Namespace::fresh();
    ship(&ns, &[settings("same", "1"), settings("changed", "1"), settings("old", "1")]);
    let manifests = [
        settings("same", "1"),
        settings("changed", "2"),
        gadgets(&ns, &[("v1", true)]),
        gadget(&ns, "v1", "g"),
    ];
    let said = run(&ns, "apply", &manifests, &["--dry-run"]).ok();
    assert_has(
        &said,
        &[
            "configmap/same: unchanged",
            "configmap/changed: would change data.value",
            &format!("customresourcedefinition/{}: would be created", name_of(&manifests[2])),
            "configmap/old: would be pruned",
            "The cluster accepted the dry run, and stored nothing. It could not check 1 of 5 changes.",
        ],
    );
    assert!(
        said.contains("gadget/g: could not be checked: the cluster does not serve the kind Gadget"),
        "{said}"
    );
    assert_eq!((value_of(&ns, "old"), &status(&ns)["revision"]), (json!("1"), &json!(1)));
}

#[test]
fn flags_label_the_operation_make_its_namespace_and_set_one_goal() {
    let ns = Namespace::fresh();
    let new = ns.within(&format!("{}-new", ns.name));
    let (manifests, flags) =
        ([deployment("web").gated()], ["--create-namespace", "--label=team=web", "-o=json"]);
    assert!(
        run(&new, "apply", &manifests, &[&flags[..], &["--until-for=deploy/wep=Started"]].concat())
            .exits(2)
            .stderr
            .contains("deploy/wep")
    );
    let op =
        run(&new, "apply", &manifests, &[&flags[..], &["--until-for=deploy/web=Observed"]].concat()).json();
    assert_eq!(op["metadata"]["labels"]["team"], "web");
    let op = new
        .kubectl_op(&[
            "scale",
            "deploy/web",
            "--replicas=2",
            "--until-for=deploy/web=Accepted",
            "--label=a=b",
            "-o=json",
        ])
        .json();
    assert_eq!(op["metadata"]["labels"]["a"], "b");
    ns.delete("Namespace", &new.namespace);
}
