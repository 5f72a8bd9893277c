//! Asks pods and Prometheus the questions of checks.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::future::join_all;
use http::{Request, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use parking_lot::Mutex;

use crate::{
    cluster::Cluster,
    endpoint::Endpoint,
    k8s::{Call, Refusal, path_segment},
    lifecycle::{Probe, Probed},
    policy::{MetricCheck, Sample, Unknown},
    runtime::{Instant, timeout},
    shares::{Shares, Tenant},
};

const MOST_AT_ONCE: usize = 64;
const POD_TIMEOUT: Duration = Duration::from_secs(5);
const SOURCE_TIMEOUT: Duration = Duration::from_secs(10);
/// A source's Secret is read again after this long, so that a new credential takes effect.
const SECRET_LASTS: Duration = Duration::from_secs(10);
/// One series takes far less than this.
const LARGEST_ANSWER: usize = 64 << 10;

pub struct Probes {
    cluster: Cluster,
    /// The API path of the Secrets in the server's namespace.
    secrets_path: String,
    /// Probes have a budget of their own, so that a slow source delays no write.
    at_once: Arc<Shares>,
    /// The sources by the names of their Secrets, each with the time at which that was read.
    sources: Mutex<HashMap<String, (Instant, Arc<Endpoint>)>>,
}

impl Probes {
    pub fn new(cluster: Cluster, secrets_path: String) -> Self {
        Self { cluster, secrets_path, at_once: Shares::new(MOST_AT_ONCE), sources: Mutex::default() }
    }

    pub async fn ask(&self, tenant: Tenant, probe: Probe) -> Probed {
        let mut share = self.at_once.share(tenant);
        share.grow(1).await;
        match probe {
            Probe::Metric { secret_name, query } => Probed::Metric(self.sample(&secret_name, &query).await),
            Probe::Http(calls) => {
                Probed::Http(join_all(Vec::from_iter(calls.into_iter().map(|it| self.ask_pod(it)))).await)
            }
        }
    }

    async fn ask_pod(&self, (pod, call): (String, Call)) -> (String, Result<u16, Refusal>) {
        let late = || Refusal::unavailable(format!("it took longer than {} s", POD_TIMEOUT.as_secs()));
        (pod, timeout(POD_TIMEOUT, self.cluster.ask_pod(call)).await.unwrap_or_else(|| Err(late())))
    }

    pub async fn sample(&self, secret_name: &str, query: &str) -> Sample {
        let source = self.source(secret_name).await?;
        timeout(SOURCE_TIMEOUT, instant_query(&source, query))
            .await
            .unwrap_or(Err(Unknown::Slow(SOURCE_TIMEOUT)))
    }

    async fn source(&self, secret_name: &str) -> Result<Arc<Endpoint>, Unknown> {
        let known = {
            let mut sources = self.sources.lock();
            sources.retain(|_, (read_at, _)| read_at.elapsed() < SECRET_LASTS);
            sources.get(secret_name).map(|(_, source)| source.clone())
        };
        if let Some(source) = known {
            return Ok(source);
        }
        let unusable = |why: &str| Unknown::Misconfigured(format!("the Secret of the MetricCheck {why}"));
        let path = format!("{}/{}", self.secrets_path, path_segment(secret_name));
        let secret =
            self.cluster.find(Call::get(path)).await.map_err(|_| unusable("cannot be read at present"))?;
        let source = Arc::new(Endpoint::new(secret).map_err(unusable)?);
        self.sources.lock().insert(secret_name.into(), (Instant::now(), source.clone()));
        Ok(source)
    }
}

async fn instant_query(source: &Endpoint, query: &str) -> Sample {
    let url = source.url.to_string();
    let (base, parameters) = url.split_at(url.find('?').unwrap_or(url.len()));
    let mut request = Request::post(format!("{}/api/v1/query{parameters}", base.trim_end_matches('/')))
        .header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
    if let Some(authorization) = source.value("authorization") {
        request = request.header(header::AUTHORIZATION, authorization);
    }
    let form = form_urlencoded::Serializer::new(String::new()).append_pair("query", query).finish();
    let response = source.post(request, form.into()).await.map_err(Unknown::Down)?;
    let code = response.status().as_u16();
    match Limited::new(response.into_body(), LARGEST_ANSWER).collect().await {
        Ok(body) => MetricCheck::sample(code, &body.to_bytes()),
        Err(error) if error.is::<LengthLimitError>() && code == 200 => Err(Unknown::SeveralSeries),
        Err(_) => Err(Unknown::Down("its answer broke off".into())),
    }
}
