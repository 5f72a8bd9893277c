//! An Operation that needs an approval.

use super::*;

/// An Operation that has shown the approver a new ConfigMap.
fn awaiting() -> Subject {
    let spec = json!({"changes": [{"apply": config("a", "new")}], "approval": {}, "timeoutSeconds": 3000});
    Subject::submit(spec).follows([
        (Woken, "read for dry run 0, rest"),
        (DryRunFinds(0, None), "dry run 0, rest"),
        (DryRunAnswers(0, Ok(live("a"))), "store"),
        (Stored, "accept, rest"),
    ])
}

#[test]
fn it_asks_for_nothing_while_it_waits_and_only_its_timeout_runs() {
    let operation = awaiting().follows([
        (At(2000), "rest"),
        (Takeover, "rest"),
        (At(3000), "rest"),
        (At(5000), "unwatch 0, store"),
        (Stored, "announce, stop"),
    ]);
    assert_eq!(operation.verdict(), "Timeout");
}

#[test]
fn an_approved_change_is_written_if_it_is_still_as_it_was_shown() {
    awaiting().follows([
        (Approve, "load"),
        (Loaded, "read for dry run 0, rest"),
        (DryRunFinds(0, None), "dry run 0, rest"),
        (DryRunAnswers(0, Ok(live("a"))), "read 0, rest"),
        (Finds(0, None), "store"),
        (Stored, "find rivals"),
        (NoRivals, "write 0, rest"),
    ]);
}

#[test]
fn an_approved_create_does_not_become_an_update() {
    let operation = awaiting().follows([
        (Approve, "load"),
        (Loaded, "read for dry run 0, rest"),
        (DryRunFinds(0, Some(stored(config("a", "theirs"), 1))), "dry run 0, rest"),
        (DryRunAnswers(0, Ok(live("a"))), "unwatch 0, store"),
        (Stored, "announce, stop"),
    ]);
    assert_eq!(operation.verdict(), "Superseded");
}
