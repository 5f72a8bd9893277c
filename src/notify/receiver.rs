//! The receiver that a sink's Secret names, and one attempt to post to it.

use std::{sync::Arc, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Request, header};
use k8s_openapi::api::core::v1::Secret;
use ring::hmac;

use super::message::Message;
use crate::{
    endpoint::Endpoint,
    runtime::{timeout, wall_time},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Receiver {
    endpoint: Endpoint,
    signing_key: Option<hmac::Key>,
}

impl Receiver {
    /// Builds the receiver from a sink's Secret. The error says what is wrong with the Secret.
    pub fn new(secret: Option<Secret>) -> Result<Arc<Self>, &'static str> {
        let endpoint = Endpoint::new(secret)?;
        let decode = |key: &[u8]| {
            BASE64_STANDARD.decode(key.strip_prefix(b"whsec_")?).ok().filter(|it| !it.is_empty())
        };
        let signing_key = endpoint
            .value("signingKey")
            .map(|key| decode(key).ok_or("has a signingKey that is not whsec_ and base64"));
        let signing_key = signing_key.transpose()?.map(|key| hmac::Key::new(hmac::HMAC_SHA256, &key));
        Ok(Arc::new(Self { endpoint, signing_key }))
    }

    /// Posts a message once. The error is a text for the sink's status.
    pub async fn post(&self, message: Message) -> Result<(), String> {
        let now = wall_time().as_second();
        let mut request = Request::post(&self.endpoint.url)
            .header(header::CONTENT_TYPE, message.content_type)
            .header("webhook-id", &message.id)
            .header("webhook-timestamp", now);
        if let Some(key) = &self.signing_key {
            request = request.header("webhook-signature", message.signature(key, now));
        }
        let answer = timeout(REQUEST_TIMEOUT, self.endpoint.post(request, message.body.into())).await;
        let answer = answer
            .ok_or_else(|| format!("the receiver did not answer within {} s", REQUEST_TIMEOUT.as_secs()))?;
        match answer.map_err(|cause| format!("no answer from the receiver: {cause}"))?.status() {
            status if status.is_success() => Ok(()),
            status if status.is_redirection() => {
                Err(format!("the receiver answered {status}, and no redirect is followed"))
            }
            status => Err(format!("the receiver answered {status}")),
        }
    }
}
