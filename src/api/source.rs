//! Where a change comes from.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{is_default, or_default};

/// The commit that an Operation deploys, and the pipeline that has sent it. The requester says so, and nothing checks it.
///
/// A user and password in an address are dropped, and so is a value of over 512 bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Source {
    /// The address of the repository.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub repository: String,
    /// The hash of the commit.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub commit: String,
    /// The branch or the tag.
    #[serde(rename = "ref", default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub ref_: String,
    /// The address of the pipeline's run.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub url: String,
}

impl Source {
    const LONGEST: usize = 512;

    /// Sets one field from text such as `commit=0123abc`. An empty value clears the field.
    pub fn set(&mut self, pair: &str) -> Result<(), &'static str> {
        const EXPECTED: &str = "must be KEY=VALUE, with one of the keys repository, commit, ref and url";
        let (key, value) = pair.split_once('=').ok_or(EXPECTED)?;
        let (_, field) = self.fields_mut().into_iter().find(|(name, _)| *name == key).ok_or(EXPECTED)?;
        *field = value.into();
        Ok(())
    }

    /// The fields that are set, each as [`Self::set`] takes it.
    pub fn pairs(&self) -> Vec<String> {
        let mut copy = self.clone();
        let fields = copy.fields_mut().into_iter().filter(|(_, value)| !value.is_empty());
        fields.map(|(key, value)| format!("{key}={value}")).collect()
    }

    /// The source as it may be shown to every reader, or `None` if it says nothing. CI systems put tokens in front of a
    /// repository's host, so that part is dropped. A field that is too long is dropped too, since that must not stop a deploy.
    pub fn for_readers(mut self) -> Option<Self> {
        for (_, value) in self.fields_mut() {
            if let Some((scheme, rest)) = value.split_once("://") {
                *value = format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or_default());
            }
            if value.len() > Self::LONGEST {
                value.clear();
            }
        }
        Some(self).filter(|it| !is_default(it))
    }

    fn fields_mut(&mut self) -> [(&'static str, &mut String); 4] {
        let Self { repository, commit, ref_, url } = self;
        [("repository", repository), ("commit", commit), ("ref", ref_), ("url", url)]
    }
}

/// Such as `0123abc on main in https://example.com/shop, by https://ci.example.com/42`.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts =
            [("", &self.commit), (" on ", &self.ref_), (" in ", &self.repository), (", by ", &self.url)];
        let mut given = parts.into_iter().filter(|(_, value)| !value.is_empty());
        given.next().map_or(Ok(()), |(_, first)| f.write_str(first))?;
        given.try_for_each(|(link, value)| write!(f, "{link}{value}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readers_get_no_credential_and_no_empty_source() {
        let shown = |pair: &str| {
            let mut source = Source::default();
            source.set(pair).unwrap();
            source.for_readers().map(|it| it.to_string())
        };
        assert_eq!(
            shown("repository=https://ci:to/k@en@example.com/shop").unwrap(),
            "https://example.com/shop"
        );
        assert_eq!(shown("repository=git@example.com:shop").unwrap(), "git@example.com:shop");
        assert_eq!((shown("ref="), shown(&format!("ref={}", "a".repeat(513)))), (None, None));
        assert!(Source::default().set("branch=main").is_err());
    }
}
