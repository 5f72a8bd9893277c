//! Tells which release or tool holds an object that a revision would write or prune.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Digests, HELM_MANAGER, KeepReason, Kept};
use crate::k8s::{ObjectExt, Refusal};

/// What the inventories say of the target of one change. Its JSON is part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Membership {
    /// The UID under which the revision's own release holds the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub own: Option<String>,
    /// The UID under which another release holds the object, and the name of that release.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub other: Option<(String, String)>,
    /// That other release has created the object, as opposed to taking it in.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_made_by_other: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_create_only: bool,
    /// For a Secret: the digests of the values in the last manifest that the release has applied to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret_values: Option<Digests>,
    /// Another field manager under which a release has applied the object.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former_manager: Option<String>,
    /// For a member: the namespace and name of the Helm release that the revision's own release is, if it is one.
    #[serde(skip)]
    pub helm_release: Option<(String, String)>,
}

/// What a revision does about an object that another release holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum IfHeld {
    Refuse,
    Adopt,
    Leave,
}

/// The delete of an object that has left its release. Its JSON is part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Prune {
    pub uid: String,
    /// The field manager that applied the object. What others have put in the object is not the release's to delete.
    pub manager: String,
    /// For an object that bears Helm's marks: the namespace and name of the Helm release that they have to name.
    pub helm_release: Option<(String, String)>,
}

/// The namespace and name of the Helm release that the object's annotations name.
pub fn helm_release(object: &Value) -> Option<(&str, &str)> {
    let annotations = &object["metadata"]["annotations"];
    let name = annotations["meta.helm.sh/release-name"].as_str()?;
    Some((annotations["meta.helm.sh/release-namespace"].text(), name))
}

pub fn held_by(holder: &str) -> Refusal {
    Refusal::of_change(409, "Conflict", format!("{holder} holds it; to take it over, use --adopt"))
}

impl Membership {
    /// The reason to leave the live object as it is, or `None` if the revision may write it.
    pub(super) fn reason_to_leave(&self, live: &Value, if_held: IfHeld) -> Result<Option<Kept>, Refusal> {
        if self.is_create_only {
            return Ok(Some(Kept::new(KeepReason::NotOurs, "it exists")));
        }
        let own_helm_release = self.helm_release.as_ref().map(|(namespace, name)| (&**namespace, &**name));
        let holder = match &self.other {
            Some((uid, release)) if uid == live.uid() => Some(format!("the release {release}")),
            _ if self.own.as_deref() == Some(live.uid()) => None,
            _ => helm_release(live).filter(|it| Some(*it) != own_helm_release).map(|(namespace, name)| {
                format!("the Helm release {:?}", format!("{namespace:.63}/{name:.63}"))
            }),
        };
        // As in Helm, a chart does not take in what someone else has made, since its removal would delete that.
        let is_strangers = own_helm_release.is_some() && self.own.is_none() && helm_release(live).is_none();
        match (holder, if_held) {
            (None, IfHeld::Refuse) if is_strangers => {
                let message = "it exists, and is no part of the release; to take it over, use --adopt";
                Err(Refusal::of_change(409, "Conflict", message.into()))
            }
            (Some(holder), IfHeld::Refuse) => Err(held_by(&holder)),
            (Some(holder), IfHeld::Leave) => {
                Ok(Some(Kept::new(KeepReason::NotOurs, format!("{holder} holds it"))))
            }
            _ => Ok(None),
        }
    }
}

impl Prune {
    /// The reason why the live object is no longer the release's to delete, or `None` if it still is.
    pub(super) fn reason_to_let_go(&self, live: &Value, adopter: Option<&str>) -> Option<Kept> {
        let why = if live.uid() != self.uid {
            "someone else has made it anew".into()
        } else if let Some(release) = adopter {
            format!("the release {release} holds it")
        } else if self.has_passed_to_helm(live) && !live.is_terminating() {
            "a Helm release has taken it over".into()
        } else {
            return None;
        };
        Some(Kept::new(KeepReason::NotOurs, why))
    }

    fn has_passed_to_helm(&self, live: &Value) -> bool {
        let is_helms = |entry: &Value| entry["manager"] == HELM_MANAGER && self.manager != HELM_MANAGER;
        match (&self.helm_release, helm_release(live)) {
            (Some((namespace, name)), now) => now != Some((namespace, name)),
            // Helm's annotations may have come with our own manifest, so Helm must also own some fields.
            (None, now) => now.is_some() && live["metadata"]["managedFields"].items().iter().any(is_helms),
        }
    }
}
