//! The receiver that a sink's Secret names, and one attempt to post to it.

use std::{sync::Arc, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderMap, HeaderValue, Request, StatusCode, header};
use k8s_openapi::{
    api::core::v1::Secret,
    jiff::{Timestamp, fmt::rfc2822},
};
use ring::hmac;

use super::{format::Format, message::Message, pace::Setback};
use crate::{
    endpoint::Endpoint,
    runtime::{timeout, wall_time},
};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);

/// A try that has failed, with a text for the sink's status.
pub type Failure = (Setback, String);

pub struct Receiver {
    endpoint: Endpoint,
    signing_key: Option<hmac::Key>,
    /// The header that lets the receiver's token set commit statuses.
    authorization: Option<HeaderValue>,
}

impl Receiver {
    /// Builds the receiver from a sink's Secret. The error says what is wrong with the Secret.
    pub fn new(secret: Option<Secret>, format: Format) -> Result<Arc<Self>, &'static str> {
        let endpoint = Endpoint::new(secret)?;
        let decode = |key: &[u8]| {
            BASE64_STANDARD.decode(key.strip_prefix(b"whsec_")?).ok().filter(|it| !it.is_empty())
        };
        let signing_key = endpoint
            .value("signingKey")
            .map(|key| decode(key).ok_or("has a signingKey that is not whsec_ and base64"));
        let signing_key = signing_key.transpose()?.map(|key| hmac::Key::new(hmac::HMAC_SHA256, &key));
        let bearer = || {
            let token = endpoint.value("token").ok_or("has no key token")?;
            HeaderValue::from_bytes(&[b"Bearer ", token].concat())
                .map_err(|_| "has a token that is not one line")
        };
        let authorization = format.sets_commit_status().then(bearer).transpose()?;
        Ok(Arc::new(Self { endpoint, signing_key, authorization }))
    }

    /// Posts a message once.
    pub async fn post(&self, message: Message) -> Result<(), Failure> {
        let (now, url) = (wall_time().as_second(), self.endpoint.url.to_string());
        let url = if message.path.is_empty() {
            url
        } else {
            format!("{}{}", url.trim_end_matches('/'), message.path)
        };
        let mut request = Request::post(url)
            .header(header::CONTENT_TYPE, message.content_type)
            .header("webhook-id", &message.id)
            .header("webhook-timestamp", now);
        if let Some(key) = &self.signing_key {
            request = request.header("webhook-signature", message.signature(key, now));
        }
        if let Some(authorization) = &self.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        let unanswered = |why| (Setback::Unavailable { retry_after: None }, why);
        let answer = timeout(REQUEST_TIMEOUT, self.endpoint.post(request, message.body.into())).await;
        let answer = answer
            .ok_or_else(|| {
                unanswered(format!("the receiver did not answer within {} s", REQUEST_TIMEOUT.as_secs()))
            })?
            .map_err(|cause| unanswered(format!("no answer from the receiver: {cause}")))?;
        interpret(answer.status(), answer.headers(), wall_time())
    }
}

fn interpret(status: StatusCode, headers: &HeaderMap, now: Timestamp) -> Result<(), Failure> {
    let retry_after = retry_after(headers, now);
    let (setback, remark) = match status.as_u16() {
        200..300 => return Ok(()),
        300..400 => (Setback::Refused, ", and no redirect is followed"),
        410 => (Setback::Gone, ", so nothing more is sent until the Secret or the sink is edited"),
        408 | 429 | 500.. => (Setback::Unavailable { retry_after }, ""),
        // GitHub answers 403 when a token has used up its rate.
        _ if retry_after.is_some() => (Setback::Unavailable { retry_after }, ""),
        _ => (Setback::Refused, ""),
    };
    Err((setback, format!("the receiver answered {status}{remark}")))
}

/// How long the receiver asks to be left alone: by `Retry-After`, in seconds or as a date, or by GitHub's own headers.
fn retry_after(headers: &HeaderMap, now: Timestamp) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok();
    let until = |time: Timestamp| Duration::try_from(time.duration_since(now)).ok();
    match header("retry-after") {
        Some(text) => {
            let date = || until(rfc2822::DateTimeParser::new().parse_timestamp(text).ok()?);
            text.parse().ok().map(Duration::from_secs).or_else(date)
        }
        None => {
            let reset =
                header("x-ratelimit-reset").filter(|_| header("x-ratelimit-remaining") == Some("0"))?;
            until(Timestamp::from_second(reset.parse().ok()?).ok()?)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_says_whether_to_slow_down_stop_or_go_on() {
        let setback = |status, headers: &[(&'static str, &str)]| {
            let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
            let answer =
                interpret(StatusCode::from_u16(status).unwrap(), &headers.collect(), Timestamp::UNIX_EPOCH);
            answer.err().map(|(setback, _)| setback)
        };
        let busy = |seconds: Option<u64>| {
            Some(Setback::Unavailable { retry_after: seconds.map(Duration::from_secs) })
        };
        assert_eq!(setback(201, &[]), None);
        assert_eq!(setback(410, &[]), Some(Setback::Gone));
        assert_eq!(
            setback(422, &[("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "60")]),
            Some(Setback::Refused)
        );
        assert_eq!(
            setback(403, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "60")]),
            busy(Some(60))
        );
        assert_eq!(setback(429, &[("retry-after", "7")]), busy(Some(7)));
        assert_eq!(setback(503, &[("retry-after", "Thu, 01 Jan 1970 00:02:00 GMT")]), busy(Some(120)));
        assert_eq!(setback(500, &[("retry-after", "soon")]), busy(None));
    }
}
