//! Tells the atomic-config webhook which sources an Operation has just changed.

use std::sync::Arc;

use super::{Driver, stage::Writing};
use crate::{
    api::Phase,
    change,
    engine::writer::Writer,
    pin::{REPIN_EXTRA, copies_named_by},
};

impl Driver {
    /// The ConfigMaps and Secrets that this Operation has written, each with its namespace. A no-op
    /// counts: an earlier try at the same release may have made the change. A rollback has none,
    /// since it restores the references themselves.
    pub(super) fn written_sources(&self) -> Vec<(Option<String>, String)> {
        let record = self.record();
        let written =
            record.targets().iter().zip(&record.operation.spec.changes).filter(|(target, change)| {
                let is_source = target.api_version == "v1" && matches!(&*target.kind, "ConfigMap" | "Secret");
                let is_written =
                    (change.apply.is_some() || change.patch.is_some()) && target.phase != Phase::Pending;
                is_source && is_written && record.rollback_of.is_none()
            });
        written.map(|(source, _)| (source.namespace.clone(), change::display_name(source))).collect()
    }
}

/// Asks the webhook, through the caller's identity, to move a workload on to the sources that have
/// just changed. So config and image make one rollout even when the image comes by patch.
pub fn repinning(
    writer: &Arc<Writer>,
    writing: &Writing,
    sources: &[(Option<String>, String)],
) -> Arc<Writer> {
    let Some(reading) = writing.reading.as_ref().filter(|_| !sources.is_empty()) else {
        return writer.clone();
    };
    let copies = reading.parsed().map(|object| copies_named_by(&object)).unwrap_or_default();
    let may_be_pinned = |source: &str| {
        let stem: String = source.split_once('/').map_or("", |(_, name)| name).chars().take(32).collect();
        copies.iter().any(|copy| copy.name.starts_with(&stem))
    };
    let pinned = sources
        .iter()
        .filter(|(namespace, source)| *namespace == reading.target.namespace && may_be_pinned(source));
    let pinned: Vec<_> = pinned.map(|(_, source)| source.clone()).collect();
    if pinned.is_empty() {
        return writer.clone();
    }
    let mut writer = Writer::clone(writer);
    writer.identity.extra.entry(REPIN_EXTRA.into()).or_default().extend(pinned);
    Arc::new(writer)
}
