//! Pure facts about Kubernetes objects.

pub mod json;
