//! Where another tool's write comes from, as far as its annotations tell.

use serde_json::Value;

use crate::{api::Source, change::SOURCE, manifest::annotations::annotation};

const OF_OCI: [(&str, &str); 2] =
    [("org.opencontainers.image.source", "repository"), ("org.opencontainers.image.revision", "commit")];

/// Only a write that has changed one of the annotations counts. Otherwise a hotfix would pass for the last commit.
pub fn of_write(before: Option<&Value>, after: &Value) -> Option<Source> {
    let is_new = |key: &str| before.map_or("", |it| annotation(it, key)) != annotation(after, key);
    let mut pairs = Vec::new();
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
        assert_eq!(told(None, &ours).unwrap(), "c3 on main");
        assert_eq!((told(Some(&built("a1")), &built("a1")), told(Some(&ours), &ours)), (None, None));
    }
}
