//! A chart's revision whose server and plugin are both killed, after each of the server's writes in turn.

use std::process::{Command, Stdio};

use super::proxy::{Proxy, Trap};
use super::story;
use crate::harness::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Revision {
    Install,
    Upgrade,
    Removal,
}

fn command(ns: &Actor, program: &str, line: &str) -> Command {
    let mut command = ns.command(program);
    command.args(line.split(' ')).args(["-n", &ns.namespace]);
    command
}

fn plugin(ns: &Actor, release: &str, revision: Revision, value: &str) -> Command {
    let line = match revision {
        Revision::Removal => format!("delete --release={release}"),
        _ => format!("apply --release={release} --chart=./chart --set=value={value}"),
    };
    command(ns, env!("CARGO_BIN_EXE_kubectl-op"), &line)
}

#[test]
fn after_a_kill_at_any_write_both_tools_can_upgrade_the_release() {
    let cluster = Cluster::private(Setup { replicas: 0, ..Setup::default() });
    let proxy = Proxy::insert(&cluster);
    let replica = cluster.server().start_replica(Setup::default().replica()).unwrap();
    cluster.server().wait_until_served().unwrap();
    let ns = cluster.namespace();
    ns.file("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    let settings = config_map("{{ .Release.Name }}", json!({"value": "{{ .Values.value }}"}));
    ns.manifest_file("chart/templates/settings.yaml", &[settings]);
    // Helm's upgrade leaves this object as it is, so nothing in it tells that a removal has been overtaken.
    ns.manifest_file("chart/templates/fixed.yaml", &[config_map("{{ .Release.Name }}-fixed", json!({}))]);
    // Reading a release waits until its ledger has taken the last revision in, so no write of that is still to come.
    let ship = |release: &str, revision: Revision, value: &str| {
        Run::of(&mut plugin(&ns, release, revision, value)).ok();
        ns.find("Release", release);
        proxy.writes(release)
    };

    let (mut names, mut writes_before) = ((0..).map(story::name), 0);
    let (sample, mut killed) = (names.next().unwrap(), Vec::new());
    for revision in [Revision::Install, Revision::Upgrade, Revision::Removal] {
        let writes = ship(&sample, revision, &format!("{revision:?}"));
        let count = writes - std::mem::replace(&mut writes_before, writes);
        for (nth, release) in (1..=count).zip(&mut names) {
            let is_installed = revision != Revision::Install;
            let earlier = if is_installed { ship(&release, Revision::Install, "first") } else { 0 };
            proxy.set(&release, earlier + nth, Trap::HoldAnswer);
            let mut plugin = plugin(&ns, &release, revision, "killed");
            let mut plugin = plugin.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            eventually("the revision is held, or has ended", || {
                proxy.has_sprung(&release) || plugin.try_wait().unwrap().is_some()
            });
            killed.push((release, revision, plugin));
        }
        let held = killed.iter().filter(|(name, it, _)| *it == revision && proxy.has_sprung(name)).count();
        assert!(held >= 6, "only {held} of {count} writes of the {revision:?} were held");
    }
    replica.kill();
    for (_, _, plugin) in &mut killed {
        plugin.kill().unwrap();
        plugin.wait().unwrap();
    }
    drop(proxy.disarm());

    for (release, ..) in &killed {
        let line = format!("upgrade --install {release} ./chart --set=value=by-helm");
        Run::of(&mut command(&ns, "helm", &line)).ok();
    }
    replica.restart().unwrap();
    cluster.server().wait_until_served().unwrap();
    eventually("the killed revisions have ended", || {
        ns.list("Operation", "").iter().all(|it| it["status"]["done"] == true)
    });
    for (release, revision, _) in &killed {
        let value = || ns.find("ConfigMap", release).unwrap_or_default()["data"]["value"].take();
        let deployed = || ns.list("Secret", &format!("name={release},status=deployed")).len();
        assert_eq!((value(), deployed()), (json!("by-helm"), 1), "{release}, after a killed {revision:?}");
        assert!(
            ns.find("ConfigMap", &format!("{release}-fixed")).is_some(),
            "{release}, after a killed {revision:?}"
        );
        // Where Helm has installed the release anew, it is Helm's alone until it is adopted.
        let adopts = (*revision != Revision::Upgrade).then_some("--adopt");
        Run::of(plugin(&ns, release, Revision::Upgrade, "last").args(adopts)).ok();
        assert_eq!((value(), deployed()), (json!("last"), 1), "{release}, after a killed {revision:?}");
        assert_eq!(ns.helm(&["get", "values", release, "-o=json"]).json(), json!({"value": "last"}));
    }
}
