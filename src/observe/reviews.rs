//! Who has tried which write, until the watch shows whether it was stored. Pure.

use std::{collections::VecDeque, time::Duration};

use serde_json::Value;

use crate::{
    digest,
    k8s::{ObjectExt, spec_digest},
};

const MOST: usize = 4096;
/// The API server gives a write 34 s.
const KEPT_FOR: Duration = Duration::from_secs(40);

#[derive(Default)]
pub struct Reviews(VecDeque<Reviewed>);

struct Reviewed {
    handle: String,
    proof: String,
    writer: String,
    at: Duration,
}

/// Tells the write that was stored from others that were tried for the same generation.
fn proof(object: &Value) -> String {
    let owners = object["metadata"]["managedFields"]
        .items()
        .iter()
        .map(|it| (it["manager"].text(), it["time"].text()));
    digest::hex(&(spec_digest(object), Vec::from_iter(owners)), 16)
}

impl Reviews {
    pub fn note(&mut self, handle: String, object: &Value, writer: String, now: Duration) {
        while self.0.len() >= MOST || self.0.front().is_some_and(|it| now.saturating_sub(it.at) > KEPT_FOR) {
            self.0.pop_front();
        }
        self.0.push_back(Reviewed { handle, proof: proof(object), writer, at: now });
    }

    pub fn has_told(&self, handle: &str) -> bool {
        self.0.iter().any(|it| it.handle == handle)
    }

    /// Who wrote `stored`, if just one user has tried exactly that.
    pub fn writer_of(&self, handle: &str, stored: &Value) -> Option<String> {
        let proof = proof(stored);
        let mut writers =
            self.0.iter().filter(|it| it.handle == handle && it.proof == proof).map(|it| &it.writer);
        writers.next().filter(|first| writers.all(|other| other == *first)).cloned()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_the_one_user_who_tried_the_stored_write_is_named() {
        let (mut reviews, spec) = (Reviews::default(), |image: &str| json!({"spec": {"image": image}}));
        for (image, user) in
            [("1", "alice"), ("2", "mallory"), ("1", "alice"), ("3", "alice"), ("3", "mallory")]
        {
            reviews.note("web-2".into(), &spec(image), user.into(), Duration::ZERO);
        }
        let named = ["1", "2", "3", "4"].map(|image| reviews.writer_of("web-2", &spec(image)));
        assert_eq!(named, [Some("alice".into()), Some("mallory".into()), None, None]);
        reviews.note("web-3".into(), &spec("1"), "bob".into(), KEPT_FOR * 2);
        assert!(!reviews.has_told("web-2"));
    }
}
