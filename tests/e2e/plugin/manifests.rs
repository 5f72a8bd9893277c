use std::fs;

use super::op;
use crate::harness::*;

/// Each line holds something that YAML 1.2 or a strict reader would get wrong.
const AS_SAVED: &str = "\u{feff}# made on Windows
---
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: &labels {app: web, on: first, on: last, 0x10: day, date: 2024-01-01}
spec:
  replicas: 0.0
  paused: no
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: replaced, <<: *labels}
    spec:
      enableServiceLinks: Off
      terminationGracePeriodSeconds: 1_0
      volumes:
      - {name: config, configMap: {name: config, defaultMode: 0644, optional: y}}
      containers:
      - name: app
        image: localhost/app:1
        args: [1:30, 1.2.3, !!str 5, =, größe]
        command:
        - |
          two
          lines";

#[test]
fn a_manifest_as_people_save_it_gives_what_kubectl_gets() {
    let ns = Namespace::fresh();
    let crlf = AS_SAVED.replace('\n', "\r\n");
    let utf16: Vec<u8> = crlf.encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(ns.file("web.yaml", ""), utf16).unwrap();

    let kubectls =
        ns.kubectl(&["apply", "--server-side", "--dry-run=server", "-f", "web.yaml", "-o", "json"]).json();
    op(&ns, "apply -f web.yaml").ok();
    let ours = ns.get("Deployment", "web");
    assert_eq!(ours["spec"]["template"]["spec"]["volumes"][0]["configMap"]["defaultMode"], 0o644);
    assert_eq!(ours["spec"], kubectls["spec"]);
    assert_eq!(ours["metadata"]["labels"], kubectls["metadata"]["labels"]);
}
