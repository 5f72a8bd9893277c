//! Links the plugin at a fixed address on Linux.
//!
//! Otherwise every run begins by relocating some 50,000 pointers, most of them in the CEL parser,
//! which takes a millisecond. The server stays position-independent.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name: &str, wanted: &str| var(name).is_ok_and(|value| value == wanted);
    let is_static = var("CARGO_CFG_TARGET_FEATURE").is_ok_and(|features| features.contains("crt-static"));
    if is("CARGO_CFG_TARGET_OS", "linux") && is("CARGO_CFG_TARGET_ENV", "gnu") && !is_static {
        println!("cargo::rustc-link-arg-bin=kubectl-op=-no-pie");
    }
}
