//! Checks the links and the command lines of the manual. `tests/e2e/manual.rs` also runs most of those commands.

use std::fs;
use std::path::PathBuf;

use super::{files, repository};

fn pages() -> impl Iterator<Item = (PathBuf, String)> {
    let all = [".", "certs", "docs", "docs/reference"].into_iter().flat_map(|folder| files(folder, "md"));
    all.map(|file| (file.clone(), fs::read_to_string(file).unwrap()))
}

/// The name by which a link reaches a heading on GitHub.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|it| it.is_alphanumeric() || " -_".contains(*it));
    String::from_iter(kept).trim().replace(' ', "-").to_lowercase()
}

#[test]
fn every_link_leads_somewhere() {
    let mut broken = Vec::new();
    for (file, text) in pages() {
        let links = text.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.starts_with("https://")) {
            let (path, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { file.clone() } else { file.with_file_name(path) };
            let has_heading =
                |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == heading);
            if !target.exists() || !heading.is_empty() && !fs::read_to_string(target).is_ok_and(has_heading) {
                broken.push(format!("{}: {link}", file.strip_prefix(repository()).unwrap().display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_command_line_of_the_plugin_is_accepted() {
    let mut checked = 0;
    for (file, text) in pages() {
        for line in text.replace("\\\n", "").lines() {
            let Some(arguments) = line.trim_start_matches("$ ").strip_prefix("kubectl op ") else { continue };
            // Text in single quotes is one word, as it is for a shell.
            let words = arguments.split('\'').enumerate().flat_map(|(index, part)| match index % 2 {
                0 => Vec::from_iter(part.split_whitespace()),
                _ => vec![part],
            });
            let words = words.take_while(|word| !word.starts_with(['#', '|', '>']));
            if let Err(error) = crate::cli::command().try_get_matches_from(["op"].into_iter().chain(words)) {
                panic!("{}: {line}: {error}", file.display());
            }
            checked += 1;
        }
    }
    assert!(checked > 40, "only {checked} command lines were found");
}
