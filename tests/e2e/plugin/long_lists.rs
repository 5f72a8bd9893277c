//! The plugin's memory for a long list. A stand-in serves the list, since a sandbox would take minutes to fill.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use super::KUBECTL_OP;
use crate::harness::*;

const PAGES: usize = 40;
const PAGE_SIZE: usize = 500;

/// Each item is older than the one before it, so none can be printed until the last has come.
fn page(number: usize) -> String {
    let message = "x".repeat(2600);
    let items = (number * PAGE_SIZE..(number + 1) * PAGE_SIZE).map(|index| {
        let created = k8s_openapi::jiff::Timestamp::from_second((PAGES * PAGE_SIZE - index) as i64).unwrap();
        let metadata = json!({"name": format!("op-{index}"), "uid": index.to_string(), "creationTimestamp": created.to_string()});
        format!(r#"{{"apiVersion":"","kind":"","metadata":{metadata},"status":{{"message":"{message}"}}}}"#)
    });
    let token = if number + 1 < PAGES { (number + 1).to_string() } else { String::new() };
    format!(r#"{{"metadata":{{"continue":"{token}"}},"items":[{}]}}"#, Vec::from_iter(items).join(","))
}

/// Answers one request, which must be for the list: with no archive, the plugin asks for nothing else.
fn answer(mut connection: TcpStream) {
    let lines = BufReader::new(&connection).lines().map(Result::unwrap);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let path = head[0].split(' ').nth(1).unwrap();
    assert!(path.starts_with("/apis/kube-operations.dev/v1/operations?"), "{path}");
    let body = page(path.split_once("continue=").map_or(0, |(_, token)| token.parse().unwrap()));
    write!(
        connection,
        "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
}

#[test]
fn twenty_thousand_operations_are_listed_oldest_first_in_under_50_mib() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("--server=http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().take(PAGES).for_each(|it| answer(it.unwrap())));
    let mut plugin = Command::new(KUBECTL_OP);
    plugin.args(["list", "-A", "-o=json", &server]).env_clear().env("KUBECONFIG", "/dev/null");
    let mut plugin = plugin.stdout(Stdio::piped()).spawn().unwrap();

    let (mut left, mut status) = (PAGES * PAGE_SIZE, String::new());
    for line in BufReader::new(plugin.stdout.take().unwrap()).lines().map(Result::unwrap) {
        if line.trim_start().starts_with("\"name\"") {
            left -= 1;
            assert!(line.contains(&format!("\"op-{left}\"")), "{line}");
            // The items that are left do not fit in the pipe, so the plugin is still there.
            if left == PAGE_SIZE {
                status = std::fs::read_to_string(format!("/proc/{}/status", plugin.id())).unwrap();
            }
        }
    }
    assert!(plugin.wait().unwrap().success() && left == 0);
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).unwrap();
    let peak_mib = peak.trim().parse::<usize>().unwrap() / 1024;
    println!("the plugin took {peak_mib} MiB");
    assert!(peak_mib < 50);
}
