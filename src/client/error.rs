//! Why a call failed, and whether repeating it is of use and safe.

use std::io;

use kube::core::Status;

use crate::k8s::english;

/// Why a call gave no Operation. An Operation that failed is no error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server refused, or stayed unavailable. A refused change carries its target's own Status.
    #[error("{}", .0.message)]
    Api(Box<Status>),
    /// The cluster does not serve Operations.
    #[error("kube-operations is not installed in this cluster")]
    NotInstalled,
    /// The Operation was deleted before its verdict was seen.
    #[error("operation {0} was deleted before its verdict was seen")]
    Deleted(String),
    /// A submit, cancel or rollback may have taken effect. Get this name, or repeat the call under it.
    #[error("the server did not say whether it accepted the request for operation {name}")]
    Unanswered {
        /// The name of the Operation.
        name: String,
        /// The last failure.
        source: Box<Error>,
    },
    /// No Operation or namespace can have this name.
    #[error("{0:?} is not a valid name: use lower case letters, digits, '-' and '.'")]
    InvalidName(String),
    /// The cluster could not be reached, or its answer could not be read.
    #[error("cannot talk to the cluster")]
    Connection(#[source] Box<kube::Error>),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Api(status),
            // A credential plugin that fails on renewal is no outage to wait out.
            kube::Error::Service(cause) => Self::Connection(Box::new(
                cause.downcast().map_or_else(kube::Error::Service, |cause| kube::Error::Auth(*cause)),
            )),
            other => Self::Connection(Box::new(other)),
        }
    }
}

impl Error {
    /// For an answer on one of our own routes. There a 404 that names nothing comes from the cluster's
    /// API server, which does not know the route.
    pub(super) fn on_our_route(error: kube::Error) -> Self {
        let names_nothing = |status: &Status| {
            english::is_unknown_path(&status.message)
                || english::is_unknown_resource(&status.message)
                    && status.details.as_ref().is_none_or(|it| it.kind.is_empty() && it.causes.is_empty())
        };
        match error {
            kube::Error::Api(status) if status.code == 404 && names_nothing(&status) => Self::NotInstalled,
            other => other.into(),
        }
    }

    pub(super) fn timed_out() -> Self {
        kube::Error::Service(Box::new(io::Error::new(io::ErrorKind::TimedOut, "no answer in time"))).into()
    }

    pub(crate) fn code(&self) -> Option<u16> {
        match self {
            Self::Api(status) => Some(status.code),
            _ => None,
        }
    }

    /// Whether the same request may well succeed later.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::Api(status) => matches!(status.code, 429 | 500 | 502..=504),
            Self::Connection(error) => {
                matches!(
                    **error,
                    kube::Error::Service(_) | kube::Error::HyperError(_) | kube::Error::ReadEvents(_)
                )
            }
            _ => false,
        }
    }

    /// Whether the server looked at the request and said no. A 401 or 403 may come before that, and
    /// so says nothing of an earlier attempt.
    pub(super) fn is_refusal(&self) -> bool {
        matches!(self.code(), Some(400 | 402 | 404..500)) && !self.is_transient()
    }

    /// Whether no connection was made, so that nothing was sent.
    pub(super) fn is_unconnected(&self) -> bool {
        // hyper-util's error has a type that kube does not export.
        matches!(self, Self::Connection(error) if error.to_string().contains("(Connect)"))
    }

    /// Whether the server may have acted on the request all the same.
    pub(super) fn may_have_arrived(&self) -> bool {
        match self {
            Self::Api(status) => status.code >= 500 && !english::was_not_forwarded(&status.message),
            Self::Connection(error) => !self.is_unconnected() && !matches!(**error, kube::Error::Auth(_)),
            _ => false,
        }
    }
}
