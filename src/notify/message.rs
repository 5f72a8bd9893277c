//! What a receiver is sent. Pure.

use base64::prelude::{BASE64_STANDARD, Engine};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use ring::hmac;
use serde_json::{Value, json};

use super::{commit::Commit, format::Format, news::News, sink::Sink};
use crate::api::{API_VERSION, Operation, PLURAL, Phase};

pub struct Message {
    /// The Operation's UID, and for an event its name too. It is the same on every try, so that a receiver can drop
    /// duplicates.
    pub id: String,
    /// What follows the receiver's URL.
    pub path: String,
    pub content_type: &'static str,
    pub body: String,
}

impl Message {
    /// Returns `None` if the sink sets commit statuses, and the Operation speaks for none of its commits.
    pub fn new(operation: &Operation, news: News, sink: &Sink) -> Option<Self> {
        let uid = operation.metadata.uid.clone().unwrap_or_default();
        let id = if news == News::Verdict { uid } else { format!("{uid}-{news:?}") };
        let commit = || Commit::of(operation, &sink.repositories);
        let (path, body) = match sink.format {
            Format::CloudEvents => (String::new(), cloud_event(operation, news, &id)),
            Format::Slack => (String::new(), slack(operation, news)),
            Format::GitHub => commit()?.github_status(operation, &sink.status_prefix),
            Format::GitLab => commit()?.gitlab_status(operation, &sink.status_prefix),
        };
        let is_event = sink.format == Format::CloudEvents;
        let content_type = if is_event { "application/cloudevents+json" } else { "application/json" };
        Some(Self { id, path, content_type, body: body.to_string() })
    }

    /// Computes the `webhook-signature` header of the Standard Webhooks specification.
    pub fn signature(&self, key: &hmac::Key, timestamp: i64) -> String {
        let signed = format!("{}.{timestamp}.{}", self.id, self.body);
        format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(key, signed.as_bytes())))
    }
}

fn cloud_event(operation: &Operation, news: News, id: &str) -> Value {
    let (name, namespace, status) = (operation.name(), operation.namespace(), &operation.status);
    let what = if news == News::Verdict { status.phase.to_string() } else { format!("{news:?}") };
    let labels = operation.metadata.labels.clone().unwrap_or_default();
    let mut data = json!({"name": name, "namespace": namespace, "labels": labels, "status": status});
    if let Some(source) = &operation.spec.source {
        data["source"] = json!(source);
    }
    json!({
        "specversion": "1.0",
        "id": id,
        "type": format!("dev.kube-operations.operation.{}.v1", what.to_lowercase()),
        "source": format!("/apis/{API_VERSION}/namespaces/{namespace}/{PLURAL}"),
        "subject": name,
        "time": news.time(operation).map(Time),
        "datacontenttype": "application/json",
        "data": data,
    })
}

fn slack(operation: &Operation, news: News) -> Value {
    let (name, namespace, status) = (operation.name(), operation.namespace(), &operation.status);
    let (headline, command) = match news {
        News::Started => ("Started".into(), None),
        News::Blocked => ("Blocked".into(), Some("describe")),
        News::AwaitingApproval => ("Awaiting approval".into(), Some("approve")),
        News::Verdict => {
            let is_bad = status.phase == Phase::Failed && !operation.was_replaced();
            (operation.outcome(), is_bad.then_some("describe"))
        }
    };
    let mut lines =
        vec![format!("{headline}: {namespace}/{name}, by {}", status.requester), status.message.clone()];
    let blocker = status.blockers.first().filter(|_| news == News::Blocked);
    lines.extend(blocker.map(|blocker| format!("{}: {}", blocker.reason, blocker.message)));
    lines.extend(operation.spec.source.as_ref().map(|source| format!("From {source}")));
    lines.extend(command.map(|command| format!("kubectl op {command} -n {namespace} {name}")));
    let text = Vec::from_iter(lines.iter().map(|line| escape_for_chat(line))).join("\n");
    json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
}

/// Makes a text into one line that can hold no mention and no disguised link. Slack needs `<` for both, and other
/// chat servers that accept Slack's format treat a word that begins with `@` as a mention.
fn escape_for_chat(text: &str) -> String {
    let (mut escaped, mut is_in_word) = (String::new(), false);
    for c in text.chars() {
        match c {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '@' if !is_in_word => escaped.push_str("@\u{200b}"),
            c if c.is_control() => escaped.push(' '),
            c => escaped.push(c),
        }
        is_in_word = c.is_ascii_alphanumeric();
    }
    escaped
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_from_users_mentions_no_one_and_forges_no_line() {
        let escaped = super::escape_for_chat("<!channel> @here\n<@U1> <https://a|b> ann@example.com &");
        assert_eq!(
            escaped,
            "&lt;!channel&gt; @\u{200b}here &lt;@\u{200b}U1&gt; &lt;https://a|b&gt; ann@example.com &amp;"
        );
    }
}
