//! `kubectl op list --watch`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::{Background, KUBECTL_OP, assert_has, op};
use crate::harness::*;

fn submit(actor: &Actor, name: &str, manifest: Value) -> Value {
    actor.try_submit_named(name, json!({"changes": [{"apply": manifest}]})).expect(201)
}

#[test]
fn each_change_is_printed_once_through_a_restart_of_the_server() {
    let ns = Namespace::alone();
    ns.succeeds(&submit(&ns, "earlier", config_map("a", json!({}))));
    let mut table = Background::op(&ns, "list -w");
    let mut objects = Background::op(&ns, "list -w -o json --for deploy/web");
    table.prints("earlier ");
    let release = submit(&ns, "release", deployment("web").gated());
    table.prints("Running");
    objects.prints("Running");

    ns.cluster.restart_server();
    ns.open_gates("app=web", 1);
    ns.succeeds(&release);
    eventually("the verdict is listed", || table.prints("release ").matches("Succeeded").count() == 2);
    table.interrupt();
    let output = table.exits(0);
    let header = output.lines().next().unwrap();
    assert_eq!(["NAME ", "earlier "].map(|part| output.matches(part).count()), [1, 1], "{output}");
    assert_eq!(output.lines().last().unwrap().find("Succeeded"), header.find("PHASE"), "{output}");
    assert!(!objects.prints(r#""done": true"#).contains("earlier"));
}

#[test]
fn running_is_not_the_last_word_on_one_that_is_deleted() {
    let ns = Namespace::fresh();
    submit(&ns, "doomed", deployment("web").gated());
    let mut table = Background::op(&ns, "list -w");
    table.prints("Running");
    ns.delete("Operation", "doomed");
    eventually("it is told of", || {
        ["was deleted", "Failed"].iter().any(|it| table.prints("doomed").contains(it))
    });
}

#[test]
fn it_ends_when_its_reader_leaves() {
    let ns = Namespace::fresh();
    let mut watch = ns.command(KUBECTL_OP).args(["list", "-w"]).stdout(Stdio::piped()).spawn().unwrap();
    let header = BufReader::new(watch.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(header.starts_with("NAME "), "{header}");
    submit(&ns, "unread", config_map("a", json!({})));
    eventually("the plugin ends", || watch.try_wait().unwrap().is_some());
    assert!(watch.wait().unwrap().success());
}

#[test]
fn a_refusal_ends_it() {
    let ns = Namespace::fresh();
    assert_has(&op(&ns, "list -w --as nobody").exits(2).stderr, "forbidden");
}
