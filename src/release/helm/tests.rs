use super::*;
use crate::{
    api::{Phase, ReleaseOptions, ReleaseRevision},
    helm::{DEPLOYED, FAILED, History},
    release::{ContentRef, Ledger},
};

/// The edits for a revision whose record is the one with the number `own`.
fn edits(statuses: &str, own: usize, ending: Ending) -> String {
    let mut history = History::of_statuses(statuses);
    history.0[own - 1].operation_uid = Some("own".into());
    let show = |edit: Edit| match edit {
        Edit::Mark { entry, status, .. } => format!("{} {status}", entry.version),
        Edit::Delete(entry) => format!("{} deleted", entry.version),
    };
    Vec::from_iter(closing(&history, "own", ending).into_iter().map(show)).join(", ")
}

#[test]
fn an_ending_leaves_one_deployed_record_and_ten_in_all() {
    let recorded = |status| Ending::Recorded(status, String::new());
    let many = format!("deployed {}", "failed ".repeat(10));
    for (statuses, own, ending, expected) in [
        ("superseded deployed failed failed", 4, recorded(DEPLOYED), "4 deployed, 2 superseded"),
        ("deployed deployed", 2, recorded(DEPLOYED), "2 deployed, 1 superseded"),
        ("deployed failed", 2, recorded(FAILED), "2 failed"),
        ("superseded failed deployed", 2, recorded(DEPLOYED), "2 superseded"),
        (&many, 11, recorded(FAILED), "11 failed, 2 deleted"),
        (&many, 11, recorded(DEPLOYED), "11 deployed, 1 deleted"),
        ("deployed superseded deployed", 2, recorded(DEPLOYED), "2 superseded, 1 superseded"),
        ("deployed failed", 2, Ending::Withdrawn, "2 deleted"),
        (
            "superseded deployed deployed",
            2,
            Ending::Removed(&["1".into(), "2".into()]),
            "1 deleted, 2 deleted",
        ),
    ] {
        assert_eq!(edits(statuses, own, ending), expected, "{statuses}");
    }
}

fn ledger_after(numbers: &[u32]) -> Ledger {
    let mut ledger = Ledger::default();
    for &revision in numbers {
        let helm_record_uid = Some(revision.to_string());
        let shown =
            ReleaseRevision { revision, phase: Phase::Succeeded, helm_record_uid, ..Default::default() };
        ledger.import(shown, ContentRef { key: Some(revision.to_string()), ..ContentRef::default() });
    }
    ledger
}

#[test]
fn a_number_that_helm_uses_again_ends_the_history_from_there() {
    let ledger = ledger_after(&[1, 2, 3, 4, 1, 2]);
    assert_eq!(Vec::from_iter(ledger.history.iter().map(|it| it.shown.revision)), [1, 2]);
    assert_eq!((ledger.used_number(), ledger.last_succeeded()), (Some(2), Some(2)));
}

#[test]
fn adopting_is_needed_the_first_time_and_never_overrules_a_helm_at_work() {
    let may_join = |statuses, ledger: &Ledger, adopt| {
        let options = ReleaseOptions { adopt, ..ReleaseOptions::new("shop") };
        check_joining(&History::of_statuses(statuses), ledger, &options).is_ok()
    };
    let (new, shared) = (Ledger::default(), ledger_after(&[1]));
    assert!(!may_join("deployed", &new, false) && may_join("deployed", &new, true));
    assert!(may_join("superseded deployed", &shared, false));
    assert!(!may_join("deployed pending-upgrade", &shared, false));
    assert!(!may_join("deployed pending-upgrade", &shared, true));
}

#[test]
fn only_a_chart_that_was_rendered_as_an_install_follows_an_uninstall() {
    let rendered = |number| ReleaseOptions { rendered_revision: number, ..ReleaseOptions::default() };
    let mut ledger = ledger_after(&[1, 2]);
    assert!(!ledger.follow_uninstall(&rendered(None)) && !ledger.follow_uninstall(&rendered(Some(3))));
    assert!(ledger.has_succeeded() && ledger.follow_uninstall(&rendered(Some(1))));
    assert_eq!((ledger.history.len(), ledger.used_number()), (0, None));
}
