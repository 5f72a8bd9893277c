//! Tells the atomic-config webhook which sources an Operation has just changed.

use super::{
    Machine,
    state::{Change, Write},
};
use crate::{
    api::Phase,
    change::{self, Writer},
    pin::{REPIN_EXTRA, copies_named_by, workload::Holder},
};

impl Machine<'_> {
    /// Whom a change is written as. Through that identity the webhook is asked to move a workload on
    /// to the sources that have just changed, so config and image make one rollout even by patch.
    pub(super) fn writer_of(&self, index: usize) -> Writer {
        let mut writer = self.writer(index);
        let Change::Writing(writing) = &self.state.changes[index] else { return writer };
        let (Write::Read(target, _) | Write::Sending(target, ..)) = &writing.write else { return writer };
        // A rollback restores the references themselves.
        if Holder::of(&target.status.kind).is_none() || self.record.rollback_of.is_some() {
            return writer;
        }
        // A no-op counts: an earlier try at the same release may have made the change.
        let changes = self.record.targets().iter().zip(&self.record.operation.spec.changes);
        let written = changes.filter(|(source, change)| {
            source.api_version == "v1"
                && matches!(&*source.kind, "ConfigMap" | "Secret")
                && source.namespace == target.status.namespace
                && (change.apply.is_some() || change.patch.is_some())
                && source.phase != Phase::Pending
        });
        let mut copies = None;
        for (source, _) in written {
            let copies = copies.get_or_insert_with(|| copies_named_by(&target.parsed().unwrap_or_default()));
            let stem: String = source.name.chars().take(32).collect();
            if copies.iter().any(|copy| copy.name.starts_with(&stem)) {
                writer
                    .identity
                    .extra
                    .entry(REPIN_EXTRA.into())
                    .or_default()
                    .push(change::display_name(source));
            }
        }
        writer
    }
}
