//! Who is let in. A browser would not send such headers, so these need none, and no cluster.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use http::Uri;
use sandbox::Port;

use crate::browser::until;
use crate::plugin::Plugin;

/// For a cluster that is not there.
fn command(unused: &Port) -> Command {
    let mut command = Plugin::command(Path::new("/nonexistent"));
    command.args(["--server", &format!("http://127.0.0.1:{}", unused.number)]);
    command
}

/// The whole answer. `headers` may replace the Host.
fn ask(address: &Uri, method: &str, path: &str, headers: &str) -> String {
    let authority = address.authority().unwrap().as_str();
    let host = if headers.starts_with("Host") { String::new() } else { format!("Host: {authority}\r\n") };
    let (mut stream, mut answer) = (TcpStream::connect(authority).unwrap(), String::new());
    write!(stream, "{method} {path} HTTP/1.1\r\n{host}{headers}Connection: close\r\n\r\n").unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

#[track_caller]
fn assert_answer(answer: &str, code: u16, text: &str) {
    assert!(answer.starts_with(&format!("HTTP/1.1 {code}")) && answer.contains(text), "{answer}");
}

#[test]
fn every_route_refuses_no_token_a_foreign_host_and_a_foreign_origin() {
    let unused = Port::reserve().unwrap();
    let page = Plugin::start(command(&unused).arg("--no-open")).unwrap();
    let address: Uri = page.address.parse().unwrap();
    let host = format!("Host: example.com:{}\r\n", address.port().unwrap());
    let origin = format!("Origin: http://127.0.0.1:{}\r\n", unused.number);
    for route in ["", "operation", "releases", "page.js", "page.css", "icon.svg"] {
        let path = format!("{}{route}", address.path());
        let answer = ask(&address, "GET", &path, "");
        assert_answer(&answer, 200, "content-security-policy: default-src 'none'");
        assert_answer(&answer, 200, "referrer-policy: no-referrer");
        assert!(!answer.contains("set-cookie") && !answer.contains(address.path()), "{answer}");

        assert_answer(&ask(&address, "GET", &format!("/{route}"), ""), 403, "token");
        assert_answer(&ask(&address, "GET", &format!("/{:032}/{route}", 0), ""), 403, "token");
        assert_answer(&ask(&address, "GET", &path, &host), 403, "Host");
        assert_answer(&ask(&address, "GET", &path, &origin), 403, "Origin");
        assert_answer(&ask(&address, "POST", &path, ""), 405, "");
    }
    assert_answer(&ask(&address, "GET", "/", "Accept: text/event-stream\r\n"), 403, "token");
}

#[test]
fn a_port_that_is_taken_is_refused_and_each_run_has_its_own_token() {
    let (unused, port) = (Port::reserve().unwrap(), Port::reserve().unwrap());
    let mut command = command(&unused);
    command.args(["--no-open", "--port", &port.number.to_string()]);
    let earlier = Plugin::start(&mut command).unwrap().address.clone();
    let page = Plugin::start(&mut command).unwrap();
    assert!(page.address.contains(&format!(":{}/", port.number)) && page.address != earlier);

    let second = command.stderr(std::process::Stdio::piped()).output().unwrap();
    assert_eq!(second.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&second.stderr).contains("choose another with --port"));
}

#[test]
fn the_address_that_the_browser_is_given_works_once() {
    let (unused, folder) = (Port::reserve().unwrap(), tempfile::tempdir().unwrap());
    let (opener, opened) = (folder.path().join("xdg-open"), folder.path().join("xdg-open.url"));
    fs::write(&opener, "#!/bin/sh\necho \"$1\" >\"$0.url\"\n").unwrap();
    fs::set_permissions(&opener, fs::Permissions::from_mode(0o700)).unwrap();
    let page = Plugin::start(command(&unused).env("PATH", folder.path())).unwrap();
    until("a browser is started", || Ok(fs::read_to_string(&opened).is_ok_and(|it| it.ends_with('\n'))))
        .unwrap();

    let [address, ticket]: [Uri; 2] =
        [&page.address, &fs::read_to_string(opened).unwrap()].map(|it| it.trim().parse().unwrap());
    assert_ne!(address, ticket);
    assert_answer(&ask(&ticket, "GET", ticket.path(), ""), 303, &format!("location: {}", address.path()));
    assert_answer(&ask(&ticket, "GET", ticket.path(), ""), 403, "token");
}
