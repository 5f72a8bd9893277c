//! Checks, which a workload has to pass beyond being ready.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{is_default, or_default};

/// A check of a workload: exactly one of http and metric.
///
/// A list has at most ten checks.
///
/// - Deployments, StatefulSets, DaemonSets, ReplicaSets and Pods can be checked. A request whose check would cover
///   nothing is refused.
/// - A workload that the Operation leaves unchanged is checked too, so a broken release does not turn green when it
///   is run again.
/// - Ways back are not checked, nor are workloads with no replicas.
/// - A check with no answer never passes. It shows a blocker, and the progress deadline runs.
/// - After a takeover by another replica, a check begins anew.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Check {
    /// A request that the workload's new pods must answer with 2xx.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http: Option<HttpCheck>,
    /// The name of a MetricCheck, whose value must stay in bounds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub metric: Option<String>,
}

/// A GET that is sent to pods through the API server's pod proxy.
///
/// Once a second, the server sends a GET to up to five of the new pods, through the API server's pod proxy. It asks
/// as the requester, who needs `get` on `pods/proxy`, as the role `edit` has. No body is kept.
///
/// It begins when the first new pod is ready, so a bad release is stopped during its rollout. One pod's three
/// answers in a row that are not 2xx fail the check, and a redirect counts among them. Three good rounds after the
/// rollout pass it. A Service whose selector moves to the new pods waits for that.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct HttpCheck {
    /// The number of the container's port.
    pub port: u16,
    /// The path, which may have a query. The default is /.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub path: String,
}

impl Check {
    /// Parses checks that are separated by commas, such as `http:8080/cart,metric:error-rate`.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, &'static str> {
        text.split(',').map(|it| it.trim().parse()).collect()
    }

    /// Why the check cannot be made, if it cannot.
    pub(crate) fn fault(&self) -> Option<&'static str> {
        let is_name_part = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || ".-".contains(it);
        match (&self.http, &self.metric) {
            (Some(http), None) => http.fault(),
            (None, Some(name)) if (1..=253).contains(&name.len()) && name.chars().all(is_name_part) => None,
            (None, Some(_)) => Some("metric must be the name of a MetricCheck"),
            _ => Some("a check must have exactly one of http and metric"),
        }
    }
}

impl HttpCheck {
    /// The path is appended to a path of the API server, so it must not be able to lead out of the pod's proxy.
    fn fault(&self) -> Option<&'static str> {
        let path = self.path.split('?').next().unwrap_or_default().to_ascii_lowercase();
        let path = path.replace("%2e", ".").replace("%2f", "/");
        let is_plain = |it: char| it.is_ascii_alphanumeric() || "-._~!$&'()*+;=:@/?%".contains(it);
        if self.port == 0 {
            Some("the port must be from 1 to 65535")
        } else if !self.path.is_empty() && !self.path.starts_with('/') || self.path.len() > 512 {
            Some("the path must begin with / and have at most 512 characters")
        } else if !self.path.chars().all(is_plain) {
            Some("the path must be percent-encoded, commas and spaces too")
        } else if path.contains("//") || path.split('/').any(|segment| matches!(segment, "." | "..")) {
            Some("the path must have no empty segment, and no . or .. as a segment")
        } else {
            None
        }
    }
}

impl FromStr for Check {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "a check must be such as http:8080/cart or metric:error-rate";
        let check = match text.split_once(':').ok_or(EXPECTED)? {
            ("metric", name) => Self { metric: Some(name.into()), http: None },
            ("http", rest) => {
                let (port, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
                let http = HttpCheck { port: port.parse().map_err(|_| EXPECTED)?, path: path.into() };
                Self { http: Some(http), metric: None }
            }
            _ => return Err(EXPECTED),
        };
        check.fault().map_or(Ok(check), Err)
    }
}

impl fmt::Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.http {
            Some(HttpCheck { port, path }) => write!(f, "http:{port}{path}"),
            None => write!(f, "metric:{}", self.metric.as_deref().unwrap_or_default()),
        }
    }
}

/// The state of one check of a target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct CheckStatus {
    /// The check, such as http:8080/cart or metric:error-rate.
    pub name: String,
    /// Waiting, Running, Unknown, Passed, Failed or Skipped.
    pub state: CheckState,
    /// One line on what the check waits for, or on what came back.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub message: String,
    /// The last five HTTP status codes or values of the metric, oldest first.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "is_default")]
    pub values: Vec<String>,
}

/// How far a check has come.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "server", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub enum CheckState {
    /// It is too early to ask.
    #[default]
    Waiting,
    /// Answers come, but not yet enough of them.
    Running,
    /// The last question got no usable answer.
    Unknown,
    /// The workload has passed the check.
    Passed,
    /// The workload has failed the check.
    Failed,
    /// The workload has no pod to check.
    Skipped,
    /// A value that a newer server sent and this version does not know.
    #[serde(untagged)]
    Other(String),
}

display_by_name!(CheckState);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_reads_back_as_it_was_written() {
        for text in ["http:80", "http:8080/cart?id=7&next=..//", "metric:error-rate"] {
            assert_eq!(text.parse::<Check>().unwrap().to_string(), text);
        }
        assert_eq!(Check::parse_list("http:80, metric:a").unwrap().len(), 2);
    }

    #[test]
    fn no_check_leads_out_of_its_pod() {
        let paths = ["/../../secrets", "/a/%2E%2e/b", "/a%2f..%2fb", "//other", "/a b", "/a#b", "/a\r\nb"];
        let others =
            ["", "http:", "http:0", "http:65536", "http://host/", "https:80", "metric:", "metric:a/b"];
        for text in paths.map(|path| format!("http:80{path}")).into_iter().chain(others.map(String::from)) {
            assert!(text.parse::<Check>().is_err(), "{text}");
        }
    }
}
