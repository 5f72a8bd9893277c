//! Checks that the examples in each command's help are accepted by the plugin.

use clap::{CommandFactory, Parser};

use super::Cli;

/// Splits an example into the arguments that a shell would pass to `kubectl op`.
fn words(arguments: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for (index, part) in arguments.split('\'').enumerate() {
        match index % 2 {
            0 => words.extend(part.split_whitespace()),
            _ => words.push(part),
        }
    }
    words.into_iter().take_while(|word| !["|", ">"].contains(word)).collect()
}

#[test]
fn each_command_has_examples_that_parse_and_fit_80_columns() {
    let mut root = Cli::command();
    root.build();
    for command in root.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help") {
        let name = command.get_name();
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let lines = Vec::from_iter(help.lines().skip_while(|line| *line != "Examples:"));
        let examples = lines.iter().filter_map(|line| line.split_once("kubectl op "));
        let examples = Vec::from_iter(examples.map(|(_, arguments)| words(arguments)));
        assert!(examples.iter().any(|words| words[0] == name), "{name} has no example");
        for words in examples {
            if let Err(error) = Cli::try_parse_from(["kubectl-op"].iter().chain(&words)) {
                panic!("{words:?}: {error}");
            }
        }
        assert!(lines.iter().all(|line| line.len() < 80), "help would wrap an example of {name}");
    }
}

#[test]
fn no_group_of_flags_replaces_a_commands_summary() {
    let summary = |command: &clap::Command| command.get_about().map(ToString::to_string);
    let built = super::command();
    for declared in Cli::command().get_subcommands().filter(|it| !it.is_hide_set()) {
        assert_eq!(summary(built.find_subcommand(declared.get_name()).unwrap()), summary(declared));
    }
}
