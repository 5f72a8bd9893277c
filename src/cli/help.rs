//! Arranges the help so that it leads with what most people need.
//!
//! `-h` gives the usual flags and the examples. `--help` gives every flag by topic, and then the command's notes,
//! which are in the folder `help`. docs/reference/cli.md is made from the same text.

use clap::{Arg, Command};
use include_dir::{Dir, include_dir};

static NOTES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/cli/help");

pub const COMMAND_GROUPS: &[(&str, &[&str])] = &[
    ("Deploy", &["apply", "diff", "rollback", "approve"]),
    ("Find out what happened", &["list", "describe", "logs", "history", "stats", "ui"]),
    ("Make one change", &["set-image", "scale", "restart", "patch", "delete"]),
    ("Wait and judge", &["wait", "track", "cancel", "check"]),
    ("Set up", &["install", "doctor", "uninstall", "completion"]),
];

const MORE: &str =
    "Each command's -h shows its usual flags, and --help shows all, with those for the connection.";

/// The flags that come first in the help of a command that submits an Operation, in this order.
const USUAL_FLAGS: &[&str] = &[
    "filename",
    "kustomize",
    "patch",
    "replicas",
    "expect",
    "release",
    "to-revision",
    "operation",
    "chart",
    "values",
    "set",
    "name",
    "on-failure",
    "fail-after-blocked",
    "verify",
    "dry-run",
    "timeout",
    "namespace",
    "help",
];

/// Builds every subcommand, which takes a millisecond. So it is called only when there is help or an error to print.
pub fn arrange(mut root: Command) -> Command {
    root.build();
    let commands = command_list(&root);
    root.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{commands}{MORE}{{after-help}}"))
        .mut_subcommands(|command| with_notes(usual_flags_first(command)))
}

/// Returns what the help says about a command beyond its flags.
pub fn notes(command: &str) -> Option<&'static str> {
    NOTES.get_file(format!("{command}.md"))?.contents_utf8()
}

fn command_list(root: &Command) -> String {
    let line = |name: &&str| Some(format!("  {name:12}{}\n", root.find_subcommand(name)?.get_about()?));
    let group = |(title, names): &(&str, &[&str])| {
        format!("{title}:\n{}\n", String::from_iter(names.iter().filter_map(line)))
    };
    COMMAND_GROUPS.iter().map(group).collect()
}

fn usual_flags_first(command: Command) -> Command {
    if command.get_arguments().all(|flag| flag.get_long() != Some("on-failure")) {
        return command;
    }
    command.mut_args(|flag: Arg| match USUAL_FLAGS.iter().position(|it| flag.get_long() == Some(it)) {
        Some(position) => flag.help_heading(None).display_order(position),
        None if flag.is_positional() => flag,
        None if flag.get_help_heading().is_none() => flag.help_heading("More options").hide_short_help(true),
        None => flag.hide_short_help(true),
    })
}

fn with_notes(command: Command) -> Command {
    let Some(notes) = notes(command.get_name()) else { return command };
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    command.after_long_help(format!("{examples}\n\n{notes}"))
}
