//! A typed client: submit an Operation, wait for its verdict, cancel it or roll it back.
//!
//! ```no_run
//! use kube_operations::api::{Change, Operation, PatchType, Phase, RollbackOptions};
//! use kube_operations::client::Client;
//!
//! # async fn release() -> Result<(), kube_operations::client::Error> {
//! let client = Client::try_default().await?.in_namespace("shop");
//!
//! let containers = serde_json::json!([{"name": "web", "image": "web:2"}]);
//! let patch = serde_json::json!({"spec": {"template": {"spec": {"containers": containers}}}});
//! let mut operation =
//!     Operation::new(vec![Change::patch("apps/v1", "Deployment", "web", PatchType::Strategic, patch)]);
//! // With a name, running this again finds the same handle and writes nothing.
//! operation.metadata.name = Some("release-42".into());
//!
//! let handle = client.submit(&operation).await?.operation;
//! if let Some(replaced) = &handle.status.replaced_by {
//!     println!("an earlier run made this change, but {}", replaced.message);
//!     return Ok(());
//! }
//! let verdict = client.follow(handle, |now| println!("{}", now.status.message)).await?;
//! if verdict.status.phase == Phase::Failed {
//!     let rollback = client.rollback(verdict.name(), &RollbackOptions::default()).await?;
//!     client.wait(rollback.name()).await?;
//! }
//! # Ok(())
//! # }
//! ```
//!
//! For the client alone, depend on this crate with `default-features = false, features = ["client"]`.
//! As with any user of `kube`, the final program chooses a version feature of `k8s-openapi`.

mod error;
mod follow;
mod names;
mod request;
#[cfg(test)]
mod tests;
#[cfg_attr(not(feature = "cli"), allow(dead_code, reason = "only the plugin needs whole lists and tables"))]
pub(crate) mod watch;

use http::{Method, StatusCode};

use crate::api::{ApproveOptions, ContainerLog, Operation, OperationDiff, RollbackOptions};

pub use self::{error::Error, request::Client};
pub(crate) use self::{names::*, request::Call};

/// The answer to [`Client::submit`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Submitted {
    /// The Operation as the server accepted it, or as it found it under the same name.
    pub operation: Operation,
    /// False if an Operation of that name already existed, so that nothing was written again. If its change
    /// has since been replaced or undone, the Operation has `status.replaced_by`, whatever its phase.
    pub created: bool,
}

impl Client {
    /// Creates an Operation, in its own namespace if it names one, and returns without waiting.
    ///
    /// An Operation with no name gets one here, from its `generate_name` if it has that, so that a request
    /// that is repeated after a lost answer cannot make the change twice.
    pub async fn submit(&self, operation: &Operation) -> Result<Submitted, Error> {
        let mut operation = operation.clone();
        let fresh = operation.name().is_empty();
        if fresh {
            let prefix = operation.metadata.generate_name.take();
            operation.metadata.name = Some(generate_name(prefix.as_deref().unwrap_or("op-")));
        }
        let path = self.in_namespace_of(&operation).collection()?;
        let call = Call::post(path, &operation.to_request())?.query("fieldValidation", "Strict");
        let submitted = self.create(operation.name(), &call).await?;
        Ok(Submitted { created: fresh || submitted.created, ..submitted })
    }

    /// Reads the current state of an Operation.
    pub async fn get(&self, name: &str) -> Result<Operation, Error> {
        Ok(self.send(&Call::get(self.path(name)?)).await?.1)
    }

    /// Reads the old and new values that an Operation has written, for the targets that the caller may get.
    pub async fn diff(&self, name: &str) -> Result<OperationDiff, Error> {
        Ok(self.send(&Call::get(self.path(name)? + "/diff")).await?.1)
    }

    /// Reads the last lines of an Operation's failing container. Without one, the error has the code 404.
    pub async fn log(&self, name: &str) -> Result<ContainerLog, Error> {
        Ok(self.send(&Call::get(self.path(name)? + "/log")).await?.1)
    }

    /// Waits for the verdict. A Failed Operation is `Ok` too: read `status.phase`.
    pub async fn wait(&self, name: &str) -> Result<Operation, Error> {
        self.follow(self.get(name).await?, |_| ()).await
    }

    /// Ends a Running Operation as Cancelled, and leaves what it has written. A finished Operation is
    /// returned as it is.
    pub async fn cancel(&self, name: &str) -> Result<Operation, Error> {
        let call = Call { method: Method::POST, ..Call::get(self.path(name)? + "/cancel") };
        Ok(self.write(name, &call).await?.1)
    }

    /// Approves an Operation as it was read. If another Operation has taken its name since, that one is not approved.
    pub async fn approve(&self, operation: &Operation) -> Result<Operation, Error> {
        let (name, options) = (operation.name(), ApproveOptions { uid: operation.metadata.uid.clone() });
        let path = self.in_namespace_of(operation).path(name)? + "/approve";
        Ok(self.write(name, &Call::post(path, &options)?).await?.1)
    }

    /// Starts a new Operation that undoes the Operation `name`, and returns the new one without waiting.
    pub async fn rollback(&self, name: &str, options: &RollbackOptions) -> Result<Operation, Error> {
        Ok(self.write(name, &Call::post(self.path(name)? + "/rollback", options)?).await?.1)
    }

    /// Sends a request that creates the Operation `name`.
    pub(crate) async fn create(&self, name: &str, call: &Call) -> Result<Submitted, Error> {
        let (code, operation) = self.write(name, call).await?;
        Ok(Submitted { operation, created: code == StatusCode::CREATED })
    }

    /// Sends a request that changes something. If an attempt may have reached the server and none was
    /// answered, the error is [`Error::Unanswered`], because the change may have been made.
    async fn write(&self, name: &str, call: &Call) -> Result<(StatusCode, Operation), Error> {
        let mut may_have_arrived = false;
        match self.send_noting(call, |error| may_have_arrived |= error.may_have_arrived()).await {
            Err(error) if may_have_arrived && !error.is_refusal() => {
                Err(Error::Unanswered { name: name.into(), source: Box::new(error) })
            }
            answer => answer,
        }
    }
}
