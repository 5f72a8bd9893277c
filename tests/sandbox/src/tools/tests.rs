use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use tempfile::TempDir;

use super::releases::{ETCD, Sites, hex};
use super::*;

type Files = HashMap<String, Vec<u8>>;

fn sum(content: &[u8]) -> String {
    hex(ring::digest::digest(&ring::digest::SHA256, content).as_ref())
}

/// Release sites, in which each program's content is its name.
fn releases() -> Files {
    let mut files = Files::from([("/stable-1.34.txt".into(), b"v1.34.3\n".into())]);
    for name in Package::Kubernetes.tools().iter().map(|tool| tool.name()) {
        files.insert(format!("/v1.34.3/bin/linux/amd64/{name}"), name.into());
        files.insert(format!("/v1.34.3/bin/linux/amd64/{name}.sha256"), sum(name.as_bytes()).into());
    }
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    for name in ["etcdctl", "etcd"] {
        let mut header = tar::Header::new_gnu();
        header.set_size(name.len() as u64);
        archive.append_data(&mut header, format!("release/{name}"), name.as_bytes()).unwrap();
    }
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let name = format!("etcd-{ETCD}-linux-amd64.tar.gz");
    files.insert(
        format!("/{ETCD}/SHA256SUMS"),
        format!("{}  other.zip\n{}  {name}\n", sum(b""), sum(&archive)).into(),
    );
    files.insert(format!("/{ETCD}/{name}"), archive);
    files
}

/// Serves `files` on loopback for the rest of the run, and returns the URL.
fn serve(files: Files) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|it| !it.is_empty())
                .collect();
            let (code, body) =
                files.get(head[0].split(' ').nth(1).unwrap()).map_or((404, &[][..]), |it| (200, it));
            let head =
                format!("HTTP/1.1 {code} -\r\ncontent-length: {}\r\nconnection: close\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.as_bytes(), body].concat());
        }
    });
    url
}

/// A finder whose `PATH` is the folders `first` and `second` in `home`.
fn finder(home: &TempDir, files: Files) -> Finder {
    let url = serve(files);
    let platform = ("linux", "amd64");
    Finder {
        path: std::env::join_paths(["first", "second"].map(|dir| home.path().join(dir))).unwrap(),
        cache: home.path().join("cache"),
        kubernetes: None,
        sites: Sites {
            kubernetes: url.clone(),
            etcd: url.clone(),
            helm: url.clone(),
            prometheus: url.clone(),
            traefik: url,
            platform,
            proxy: None,
        },
    }
}

/// Written by a child: a file that this process had open while another test forked could not be run.
fn script(home: &TempDir, name: &str, body: &str) -> PathBuf {
    let path = home.path().join(name);
    let write = r#"mkdir -p "${1%/*}"; printf '#!/bin/sh\n%s\n' "$2" >"$1"; chmod +x "$1""#;
    assert!(Command::new("sh").args(["-c", write, "sh"]).arg(&path).arg(body).status().unwrap().success());
    path
}

fn content(found: Result<PathBuf>) -> String {
    std::fs::read_to_string(found.unwrap()).unwrap()
}

#[test]
fn downloads_once_and_then_uses_the_cache() {
    let home = TempDir::new().unwrap();
    for files in [releases(), Files::new()] {
        let finder = finder(&home, files);
        assert_eq!(content(finder.find(Tool::Scheduler)), "kube-scheduler");
        assert_eq!(content(finder.find(Tool::Etcd)), "etcd");
    }
}

#[test]
fn a_wrong_checksum_is_refused_and_every_attempt_is_explained() {
    let home = TempDir::new().unwrap();
    script(&home, "first/mamba", "echo no network >&2; exit 1");
    let mut files = releases();
    files.insert("/v1.34.3/bin/linux/amd64/kubectl".into(), "tampered".into());
    let error = finder(&home, files).find(Tool::ApiServer).unwrap_err().to_string();
    for part in ["micromamba: not on PATH", "no network", "kubectl has the checksum", "Put kube-apiserver"] {
        assert!(error.contains(part), "{error}");
    }
    assert!(!home.path().join("cache/kubernetes-1.34/bin/kubectl").exists());
    assert!(finder(&home, Files::new()).find(Tool::ApiServer).is_err(), "half a package is no package");
    assert_eq!(content(finder(&home, releases()).find(Tool::Kubectl)), "kubectl");
}

#[test]
fn conda_comes_before_a_download() {
    let home = TempDir::new().unwrap();
    script(
        &home,
        "first/conda",
        r#"mkdir -p "$8/bin"; printf "$9" >"$8/bin/etcd"; chmod +x "$8/bin/etcd"; echo ' by conda' >>"$8/bin/etcd""#,
    );
    assert_eq!(content(finder(&home, releases()).find(Tool::Etcd)), "etcd by conda\n");
}

#[test]
fn path_serves_only_a_whole_package_of_the_right_version() {
    let home = TempDir::new().unwrap();
    let mut finder = finder(&home, releases());
    script(&home, "first/kubectl", "");
    assert_eq!(content(finder.find(Tool::Kubectl)), "kubectl");

    for tool in Package::Kubernetes.tools() {
        script(&home, &format!("second/{}", tool.name()), "echo Kubernetes v1.30.3");
    }
    for (wanted, fits) in [(None, true), (Some("1.30"), true), (Some("1.30.3"), true), (Some("1.3"), false)] {
        finder.kubernetes = wanted.map(String::from);
        assert_eq!(
            finder.on_path(Tool::Kubectl),
            fits.then(|| home.path().join("second/kubectl")),
            "{wanted:?}"
        );
    }
}

#[test]
fn a_version_is_numbers_only() {
    assert_eq!(parse_version("v1.30.3\n").unwrap(), "1.30.3");
    for bad in ["1", "1.", "latest", "1.30/../..", "1.30.3.1"] {
        assert!(parse_version(bad).is_err(), "{bad}");
    }
}
