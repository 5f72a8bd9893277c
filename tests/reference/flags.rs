//! The pages on the two programs' command lines.

use std::collections::BTreeMap;

use clap::{Arg, Command, CommandFactory};

use crate::cli::help::{COMMAND_GROUPS, notes};

/// A flag that this many commands have is listed once, at the end of the page.
const SHARED_FROM: usize = 5;

pub fn of_plugin() -> String {
    let root = crate::cli::command();
    let names = COMMAND_GROUPS.iter().flat_map(|(_, names)| *names);
    let commands = Vec::from_iter(names.map(|name| root.find_subcommand(name).unwrap()));
    let mut users: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for command in &commands {
        rows(command).for_each(|row| users.entry(row).or_default().push(command.get_name()));
    }
    let mut page = format!(
        "# kubectl op\n\n{}. Put the flags after the plugin's name, as in `kubectl op -n shop list`. A duration is \
         `90s`, `5m`, `1h30m`, `7d` or a number of seconds.\n\n```text\n{}\n```\n",
        root.get_about().unwrap(),
        root.get_after_help().unwrap(),
    );
    for command in &commands {
        let (name, about) = (command.get_name(), command.get_about().unwrap());
        page += &format!("\n## {name}\n\n{about}.\n\n```text\n{}\n```\n", command.get_after_help().unwrap());
        page += &table(rows(command).filter(|row| users[row].len() < SHARED_FROM));
        page += &notes(name).map(|notes| format!("\n{notes}")).unwrap_or_default();
    }
    let mut shared: BTreeMap<&[&str], Vec<String>> = BTreeMap::new();
    for (row, names) in users.iter().filter(|(_, names)| names.len() >= SHARED_FROM) {
        shared.entry(names).or_default().push(row.clone());
    }
    page += "\n## Shared flags\n";
    for (names, rows) in shared {
        let whom = if names.len() == commands.len() { "every command".into() } else { names.join(", ") };
        page += &format!("\nFor {whom}:\n{}", table(rows.into_iter()));
    }
    page
}

pub fn of_server() -> String {
    let mut command = crate::server::Flags::command();
    command.build();
    let notes = command.get_after_long_help().unwrap();
    format!(
        "# operations-apiserver\n\nGive every replica the same flags.\n{}\n{notes}",
        table(rows(&command))
    )
}

fn table(rows: impl Iterator<Item = String>) -> String {
    let rows = String::from_iter(rows);
    if rows.is_empty() { rows } else { format!("\n| Flag | Meaning |\n|---|---|\n{rows}") }
}

fn rows(command: &Command) -> impl Iterator<Item = String> {
    command.get_arguments().filter(|flag| !flag.is_hide_set() && flag.get_id() != "help").map(row)
}

fn row(flag: &Arg) -> String {
    let takes_value = flag.get_action().takes_values();
    let mut spelling = Vec::new();
    spelling.extend(flag.get_short().map(|short| format!("-{short},")));
    spelling.extend(flag.get_long().map(|long| format!("--{long}")));
    spelling.extend(flag.get_value_names().filter(|_| takes_value).map(|names| names[0].to_string()));
    let mut meaning = flag.get_help().unwrap().to_string();
    if takes_value {
        let choices = Vec::from_iter(flag.get_possible_values().iter().map(|it| it.get_name().to_owned()));
        if !choices.is_empty() {
            meaning += &format!(" [one of: {}]", choices.join(", "));
        }
        meaning
            .extend(flag.get_default_values().iter().map(|value| format!(" [default: {}]", value.display())));
        meaning.extend(flag.get_env().map(|name| format!(" [variable: {}]", name.display())));
    }
    format!("| `{}` | {} |\n", spelling.join(" "), meaning.replace('|', "\\|"))
}

#[test]
fn the_help_lists_every_command() {
    let root = crate::cli::command();
    for command in root.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help") {
        let name = command.get_name();
        assert!(COMMAND_GROUPS.iter().any(|(_, names)| names.contains(&name)), "{name} is in no group");
    }
}
