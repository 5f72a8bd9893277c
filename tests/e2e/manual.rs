//! Runs the commands of the README, the tutorial and the guides, as a reader would type them.
//!
//! Each page's `sh` blocks run in order, in a fresh namespace and with the files of `examples/tutorial`. A line must
//! exit with 0, unless it ends in a comment such as `# exits 1`. A `bash` block is not run, since it builds a
//! program, changes the install, waits for Ctrl-C or needs a service elsewhere.

use std::fs;

use crate::harness::*;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
/// What the pages call the namespace in which they deploy.
const NAMESPACE: &str = "production";

fn script(block: &str) -> String {
    let with_expectation = |line: &str| match line.split_once(" # exits ") {
        Some((command, code)) => format!("code=0; {command} || code=$?; test $code = {}\n", &code[..1]),
        None => format!("{line}\n"),
    };
    block.lines().map(with_expectation).collect()
}

fn follow(ns: &Namespace, page: &str) {
    Run::of(ns.command("cp").args(["-r", &format!("{REPOSITORY}/examples/tutorial/."), "."])).ok();
    let text = fs::read_to_string(format!("{REPOSITORY}/{page}")).unwrap().replace(NAMESPACE, &ns.name);
    let blocks =
        Vec::from_iter(text.split("\n```sh\n").skip(1).map(|rest| rest.split_once("\n```").unwrap().0));
    assert!(!blocks.is_empty(), "{page} has no commands");
    // A page may change its context, which has to last from block to block.
    let kubeconfig = ns.kubeconfig();
    for (number, block) in blocks.into_iter().enumerate() {
        let mut shell = ns.command("bash");
        shell.args(["-euxo", "pipefail", "-c", &script(block)]).env("BUILD_NUMBER", number.to_string());
        shell.env("KUBECONFIG", &kubeconfig);
        let run = Run::of(&mut shell);
        assert_eq!(run.code, 0, "{page}:\n{}\n{}", run.stdout, run.stderr);
    }
}

#[test]
fn the_commands_of_the_manual_work() {
    // The example's images exist only on the simulated node, and some pages make cluster-scoped objects.
    let cluster = Cluster::private(Setup::default());
    let guides = [
        "tutorial",
        "pipeline",
        "releases",
        "charts",
        "checks",
        "approval",
        "observing",
        "history",
        "verdicts",
        "api",
    ];
    std::thread::scope(|scope| {
        for page in guides.map(|name| format!("docs/{name}.md")).into_iter().chain(["README.md".into()]) {
            let ns = cluster.namespace();
            scope.spawn(move || follow(&ns, &page));
        }
    });
}
