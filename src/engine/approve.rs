//! Takes a request to approve an Operation.

use super::{Engine, Result};
use crate::{
    api::{ApproveOptions, GROUP, Operation, PLURAL},
    k8s::{Attributes, Identity, Refusal},
    runtime::wall_time,
    store::Draft,
};

impl Engine {
    pub async fn approve(
        &self,
        namespace: &str,
        name: &str,
        by: &Identity,
        options: ApproveOptions,
        dry_run: bool,
    ) -> Result<Operation> {
        let entry = self.operation(namespace, name).await?;
        if options.uid.is_some_and(|uid| uid != entry.uid) {
            let message =
                format!("operation {name:?} has been replaced by another of that name; look at it again");
            return Err(Refusal::conflict(message));
        }
        let mut draft = Draft::open(&entry)?;
        // The request was authorized only in the Operation's own namespace, which the requester has chosen.
        for guarded in draft.record.gate.iter().flat_map(|gate| &gate.guarded).filter(|it| *it != namespace) {
            let right = Attributes {
                subresource: "approve".into(),
                ..Attributes::resource("create", GROUP, PLURAL, guarded, "")
            };
            if !self.access.review(by, &right).await? {
                let who = &by.username;
                return Err(Refusal::forbidden(format!(
                    "it writes to the namespace {guarded}, where {who:?} may not approve"
                )));
            }
        }
        if !draft.record.approve(&by.username, wall_time())? || dry_run {
            return Ok(draft.operation());
        }
        let mut draft = self
            .amend(namespace, name, &entry.uid, |it| it.approve(&by.username, wall_time()) == Ok(true))
            .await?;
        // The Operation may have been cancelled meanwhile, and then this gives the refusal.
        draft.record.approve(&by.username, wall_time())?;
        Ok(draft.operation())
    }
}
