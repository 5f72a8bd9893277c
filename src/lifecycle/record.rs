//! Everything that is stored about an Operation. Its JSON is the stored format.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{api::Operation, snapshot::CopyRef};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub operation: Operation,
    pub visible: bool,
    pub owner: String,
    pub rollback_of: Option<RollbackOf>,
    pub copies: BTreeSet<CopyRef>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RollbackOf {
    pub name: String,
}

impl Record {
    pub fn uid(&self) -> &str {
        self.operation.metadata.uid.as_deref().unwrap_or_default()
    }

    pub fn blobs_in_use(&self) -> BTreeSet<&str> {
        BTreeSet::new()
    }
}
