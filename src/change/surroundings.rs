//! What other objects mean for a change. The engine looks that up when it reads the target, and only if it matters.

use super::Requirer;

#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    /// What the catalogue says of the target's kind.
    pub holds_data: Option<bool>,
    /// What would be lost with the target through owner references, such as "a PersistentVolumeClaim".
    pub owned_data: Option<String>,
    pub required_by: Vec<Requirer>,
    /// The reason why `owned_data` and `required_by` may be incomplete.
    pub failed_lookup: Option<String>,
    /// For a prune, or the undoing of a create: another release that has applied the object since.
    pub later_release: Option<String>,
    /// The [`target_key`](super::target_key) of each autoscaler that scales the target.
    pub autoscalers: Vec<String>,
}
