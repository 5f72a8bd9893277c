//! What a terminal of a given width gets.

use super::assert_has;
use crate::harness::*;

/// The lines that the plugin leaves on a pseudo-terminal, which `script` of util-linux provides.
fn on_terminal(actor: &Actor, columns: usize, line: &str, code: i32) -> Vec<String> {
    let command = format!("stty cols {columns} rows 24; exec kubectl-op {line}");
    let mut script = actor.command("script");
    script.args(["--quiet", "--return", "--command", &command, "/dev/null"]);
    let printed = Run::of(script.env("TERM", "xterm").env("SHELL", "/bin/sh")).exits(code).stdout;
    // Each picture begins by erasing the one before.
    let left = printed.rsplit("\x1b[2K").next().unwrap_or_default();
    console::strip_ansi_codes(left).lines().map(|line| line.trim_matches('\r').into()).collect()
}

fn letters(text: &str) -> String {
    text.replace(' ', "")
}

#[test]
fn a_release_of_twelve_targets_reads_whole_at_80_and_200_columns() {
    let ns = Namespace::fresh();
    let image = "localhost/missing/team/checkout-service:2031.04.17-rc2";
    let mut manifests = Vec::from_iter((1..=10).map(|it| config_map(&format!("settings-{it}"), json!({}))));
    manifests.extend([service("checkout-service"), deployment("checkout-service").image(image)]);
    ns.manifest_file("app.yaml", &manifests);

    for columns in [80, 200] {
        let name = format!("shop-{columns}");
        let apply = format!("apply --release shop -f app.yaml --name {name} --fail-after-blocked 1s");
        let applied = on_terminal(&ns, columns, &apply, 1);
        let error = &ns.get("Operation", &name)["status"]["error"];
        let cause = error["message"].as_str().unwrap();
        assert_has(cause, image);

        let (next, applied) = applied.split_last().unwrap();
        assert!(next.starts_with("To ") && next.ends_with(&format!(" {name} -n {}", ns.name)), "{next}");
        assert_eq!(applied.iter().filter(|line| line.starts_with(['✓', '✗'])).count(), 12, "{applied:#?}");
        let (_, blocker) = cause.split_once("; ").unwrap();
        assert_eq!(letters(&applied.concat()).matches(&letters(blocker)).count(), 1, "{applied:#?}");

        let others =
            [&format!("describe {name}"), "history deploy/checkout-service", "history --release shop"];
        let views = others.map(|line| on_terminal(&ns, columns, line, 0));
        // A release keeps only the start of a long cause.
        let release =
            ns.kubectl(&["get", "release", "shop", "-o", "jsonpath={.status.history[-1].message}"]).ok();
        assert_has(&release, image);
        let causes = [blocker, blocker, &release, blocker];
        for (lines, cause) in views.iter().map(Vec::as_slice).chain([applied]).zip(causes) {
            assert!(letters(&lines.concat()).contains(&letters(cause)), "{lines:#?}");
            let widest = lines.iter().map(|line| console::measure_text_width(line)).max().unwrap();
            assert!(columns * 2 / 3 < widest && widest <= columns, "{lines:#?}");
        }

        let long = format!("apply-checkout-service-x7k2m9qp-rollback-139{columns}");
        ns.try_submit_named(&long, json!({"changes": [{"apply": config_map("other", json!({}))}]}))
            .expect(201);
        let list = on_terminal(&ns, columns, "list", 0);
        assert_eq!(list.len(), ns.list("Operation", "").len() + 1, "{list:#?}");
        assert!(list.iter().all(|line| line.len() <= columns), "{list:#?}");
        assert_has(list.iter().find(|line| line.starts_with(&name)).unwrap(), "Blocked");
    }
}
