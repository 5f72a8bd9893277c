//! `kubectl op ui`, as a user meets it. See docs/development.md.
//!
//! The tests that need Chromium and a sandbox run with `--include-ignored`.

#![allow(clippy::unwrap_used, reason = "a panic is how a test, or a helper of one, fails")]

mod attention;
mod browser;
mod cluster;
mod explanations;
mod live;
mod plugin;
mod proxy;
mod refusals;
mod tab;
mod views;
