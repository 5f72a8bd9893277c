//! Reads the admission reviews that kube-apiserver sends through the APIService.

use kube::core::{
    DynamicObject,
    admission::{AdmissionRequest, AdmissionReview},
};

use crate::k8s::{Identity, Refusal};

/// Who kube-apiserver is when it calls itself.
const API_SERVER: &str = "system:apiserver";

pub type Review = AdmissionReview<DynamicObject>;
pub type ReviewRequest = AdmissionRequest<DynamicObject>;

/// A review says on its own word who the requester is, so only kube-apiserver may send one.
pub fn check_reviewer(caller: &Identity) -> Result<(), Refusal> {
    match caller.username == API_SERVER {
        true => Ok(()),
        false => Err(Refusal::forbidden("only kube-apiserver may call the server's webhooks")),
    }
}

pub fn read_review(body: &[u8]) -> Result<ReviewRequest, Refusal> {
    let review: Review = serde_json::from_slice(body).map_err(|error| {
        Refusal::bad_request(format!("not an AdmissionReview, at byte {}", error.column()))
    })?;
    review.try_into().map_err(|_| Refusal::bad_request("the review has no request"))
}
