//! The help and the completions.

use super::{assert_has, offline};

#[test]
fn the_help_leads_with_what_most_people_need() {
    let place = |help: &str, text: &str| help.find(text).unwrap_or_else(|| panic!("no {text} in {help}"));
    let commands = offline(&["--help"]).ok();
    assert!(place(&commands, "Deploy:\n  apply") < place(&commands, "Set up:\n  install"));

    let [short, long] = ["-h", "--help"].map(|flag| offline(&["apply", flag]).ok());
    assert!(short.contains("--on-failure") && !short.contains("--field-manager"), "{short}");
    let order = ["--filename", "--release", "--on-failure", "--field-manager", "Examples:", "YAML 1.1"];
    assert!(order.map(|text| place(&long, text)).is_sorted(), "{long}");
}

#[test]
fn misuse_exits_2() {
    for line in
        ["", "apply", "apply --nonesuch", "scale deploy/web", "wait deploy/web", "apply -f a --timeout soon"]
    {
        assert!(!offline(&line.split_whitespace().collect::<Vec<_>>()).exits(2).stderr.is_empty());
    }
    for flag in ["--set=a=b", "--values=v.yaml", "--version=1", "--repo=r", "--reset-values"] {
        assert_has(
            &offline(&["apply", "--release=shop", "-f", "a", flag]).exits(2).stderr,
            "cannot be used with",
        );
    }
}

#[test]
fn shells_and_kubectl_get_completions() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert_has(&offline(&["completion", shell]).ok(), "fail-after-blocked");
    }
    assert_has(&offline(&["completion", "kubectl"]).ok(), "__complete --");
    let complete = |words: &[&str]| offline(&[&["__complete", "--"], words].concat()).ok();
    assert_eq!(complete(&["ro"]), "rollback\n:4\n");
    assert_eq!(complete(&["apply", "--on-f"]), "--on-failure\n:4\n");
    assert_eq!(complete(&["apply", "--on-failure", ""]), "keep\nrollback\n:4\n");
    assert_eq!(complete(&["apply", "-f", ""]), ":0\n");
}
