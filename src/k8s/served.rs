//! The two resources that the server itself serves.

use super::Refusal;
use crate::api::{GROUP, KIND, PLURAL, RELEASE_KIND, RELEASES};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Served {
    Operations,
    Releases,
}

impl Served {
    pub fn plural(self) -> &'static str {
        if self == Self::Operations { PLURAL } else { RELEASES }
    }

    pub fn kind(self) -> &'static str {
        if self == Self::Operations { KIND } else { RELEASE_KIND }
    }

    pub fn not_found(self, name: &str) -> Refusal {
        let plural = self.plural();
        Refusal::new(404, "NotFound", format!("{plural}.{GROUP} {name:?} not found")).about(plural, name)
    }
}
