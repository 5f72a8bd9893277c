//! Where another tool's write comes from, as far as its annotations tell.

use serde_json::Value;

use crate::{api::Source, change::SOURCE, manifest::annotations::annotation};

const OF_OCI: [(&str, &str); 2] =
    [("org.opencontainers.image.source", "repository"), ("org.opencontainers.image.revision", "commit")];

const CHANGE_CAUSE: &str = "kubernetes.io/change-cause";

/// Only a write that has changed one of the annotations counts. Otherwise a hotfix would pass for the last commit.
pub fn of_write(before: Option<&Value>, after: &Value) -> Option<Source> {
    let is_new = |key: &str| before.map_or("", |it| annotation(it, key)) != annotation(after, key);
    let mut pairs = Vec::new();
    if is_new(CHANGE_CAUSE) {
        pairs.extend(annotation(after, CHANGE_CAUSE).split_whitespace().filter_map(pair_for_word));
    }
    if OF_OCI.iter().any(|(key, _)| is_new(key)) {
        pairs.extend(OF_OCI.map(|(key, field)| format!("{field}={}", annotation(after, key))));
    }
    if is_new(SOURCE) {
        pairs.extend(annotation(after, SOURCE).split(',').map(|pair| pair.trim().into()));
    }
    let mut source = Source::default();
    // The write has happened already, so a pair that cannot be read is only left out.
    pairs.iter().for_each(|pair| _ = source.set(pair));
    source.for_readers()
}

/// A change cause is free text, so only a word that is plainly a commit's hash or a link is taken from it.
fn pair_for_word(word: &str) -> Option<String> {
    let word = word.trim_matches(['(', ')', ',', '.', ';', '"']);
    let is_hash = (7..=64).contains(&word.len())
        && word.bytes().all(|it| it.is_ascii_hexdigit())
        && !word.bytes().all(|it| it.is_ascii_digit());
    let field = if is_hash { "commit" } else { word.starts_with("https://").then_some("url")? };
    Some(format!("{field}={word}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_write_has_only_the_source_that_it_has_set_itself() {
        let built = |commit: &str| json!({"metadata": {"annotations": {OF_OCI[0].0: "https://example.com/shop", OF_OCI[1].0: commit}}});
        let ours = json!({"metadata": {"annotations": {SOURCE: "commit=c3, ref=main, other"}}});
        let told = |before: Option<&Value>, after: &Value| of_write(before, after).map(|it| it.to_string());
        assert_eq!(told(Some(&built("a1")), &built("b2")).unwrap(), "b2 in https://example.com/shop");
        let caused =
            json!({"metadata": {"annotations": {CHANGE_CAUSE: "build 20300101 of 0123abc (https://ci/7)"}}});
        assert_eq!(told(None, &caused).unwrap(), "0123abc, by https://ci/7");
        assert_eq!(told(None, &ours).unwrap(), "c3 on main");
        assert_eq!((told(Some(&built("a1")), &built("a1")), told(Some(&ours), &ours)), (None, None));
    }
}
