//! A MetricCheck: its query, its bounds, and what an answer of Prometheus means.

use std::{fmt, time::Duration};

use serde_json::Value;

use crate::k8s::ObjectExt;

#[derive(Clone, Debug, PartialEq)]
pub struct MetricCheck {
    pub secret_name: String,
    query: String,
    min: Option<f64>,
    max: Option<f64>,
    /// How long the value must stay in bounds.
    pub window: Duration,
    pub interval: Duration,
    /// How long after the rollout the first sample is taken.
    pub delay: Duration,
}

pub type Sample = Result<f64, Unknown>;

/// Why there is no value. No message quotes the source, whose words may hold its address or other tenants' series.
#[derive(Clone, Debug, PartialEq)]
pub enum Unknown {
    NoData,
    NotANumber,
    SeveralSeries,
    InvalidQuery,
    /// The source did not answer within this time.
    Slow(Duration),
    /// The source cannot be reached, or gives no proper answer, as this text says.
    Down(String),
    /// The check or its Secret is unusable, as this text says.
    Misconfigured(String),
}

impl MetricCheck {
    pub fn read(spec: &Value) -> Result<Self, String> {
        let bound = |name: &str| match spec[name].as_str().map(|it| it.trim().parse::<f64>()) {
            None => Ok(None),
            Some(Ok(bound)) if bound.is_finite() => Ok(Some(bound)),
            Some(_) => Err(format!("spec.{name} must be a number, such as \"0.01\"")),
        };
        let seconds =
            |name: &str, default| Duration::from_secs(spec[name].as_u64().unwrap_or(default).min(86_400));
        let (min, max, query) = (bound("min")?, bound("max")?, spec["query"].text().to_owned());
        if min.or(max).is_none() || min.zip(max).is_some_and(|(min, max)| min > max) {
            return Err("spec needs min or max, and min must not be above max".into());
        }
        // Every name that begins with a letter would be taken for text, which no series has as a label's value.
        let is_unknown = |rest: &&str| {
            let name =
                rest.split(|it: char| !it.is_ascii_alphanumeric() && it != '_').next().unwrap_or_default();
            rest.starts_with(|it: char| it.is_ascii_alphabetic())
                && !["namespace", "workload", "pods"].contains(&name)
        };
        if query.split('$').skip(1).any(|rest| is_unknown(&rest)) {
            return Err("spec.query has a variable other than $namespace, $workload and $pods".into());
        }
        Ok(Self {
            secret_name: spec["secretName"].text().into(),
            window: seconds("forSeconds", 60),
            interval: seconds("intervalSeconds", 10).max(Duration::from_secs(1)),
            delay: seconds("delaySeconds", 0),
            query,
            min,
            max,
        })
    }

    /// The query for one workload. A name keeps only the characters that Kubernetes allows in it, none of which can end
    /// a string. Among the pods, which are a regular expression, a dot matches only a dot.
    pub fn query_for(&self, namespace: &str, workload: &str, pods: &[String]) -> String {
        let plain =
            |name: &str| name.replace(|it: char| !it.is_ascii_alphanumeric() && !".-".contains(it), "_");
        let pods = Vec::from_iter(pods.iter().map(|pod| plain(pod).replace('.', "[.]"))).join("|");
        let query = self.query.replace("$namespace", &plain(namespace));
        query.replace("$workload", &plain(workload)).replace("$pods", &pods)
    }

    /// Whether a sample says something about the new pods alone even while old ones run. Otherwise the old pods'
    /// errors would fail the very release that fixes them.
    pub fn can_begin_during_rollout(&self) -> bool {
        self.delay.is_zero() && self.query.contains("$pods")
    }

    /// Whether a tenant may see the values. A query that does not name the namespace is about others' too.
    pub fn shows_values(&self) -> bool {
        self.query.contains("$namespace")
    }

    /// Says which bound the value is beyond, if it is beyond one.
    pub fn breach(&self, value: f64) -> Option<String> {
        let above = self.max.filter(|max| value > *max).map(|max| format!("above its maximum of {max}"));
        above.or_else(|| self.min.filter(|min| value < *min).map(|min| format!("below its minimum of {min}")))
    }

    /// Reads the answer to an instant query.
    pub fn sample(code: u16, body: &[u8]) -> Sample {
        let answer: Value = serde_json::from_slice(body).unwrap_or_default();
        let result = &answer["data"]["result"];
        let pair = match (code, answer["status"].text(), answer["data"]["resultType"].text()) {
            (200, "success", "scalar") => result,
            (200, "success", "vector") => match result.items() {
                [] => return Err(Unknown::NoData),
                [one] => &one["value"],
                _ => return Err(Unknown::SeveralSeries),
            },
            (200, "success", _) | (400 | 422, "error", _) => return Err(Unknown::InvalidQuery),
            (200, ..) => return Err(Unknown::Down("its answer is not that of a Prometheus API".into())),
            _ => return Err(Unknown::Down(format!("it answered with the status {code}"))),
        };
        pair[1].text().parse().ok().filter(|value: &f64| !value.is_nan()).ok_or(Unknown::NotANumber)
    }
}

impl Unknown {
    /// The reason of the blocker.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NoData => "MetricNoData",
            Self::NotANumber => "MetricNotANumber",
            Self::SeveralSeries => "MetricSeveralSeries",
            Self::InvalidQuery | Self::Misconfigured(_) => "MetricCheckInvalid",
            Self::Slow(_) => "MetricSourceSlow",
            Self::Down(_) => "MetricSourceDown",
        }
    }
}

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoData => f.write_str("the query gives no data"),
            Self::NotANumber => f.write_str("the query gives NaN, as a ratio does when there is no traffic"),
            Self::SeveralSeries => f.write_str("the query gives several series, and must give one"),
            Self::InvalidQuery => {
                f.write_str("the source refuses the query, or its result is no single number")
            }
            Self::Slow(limit) => write!(f, "the source did not answer within {} s", limit.as_secs()),
            Self::Down(why) => write!(f, "the source is down: {why}"),
            Self::Misconfigured(why) => f.write_str(why),
        }
    }
}
