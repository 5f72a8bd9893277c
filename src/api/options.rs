//! Declares each option once, on its field in the request body.
//!
//! A field that is marked inside [`with_options`] also becomes a query parameter for plain manifests, an entry in
//! the OpenAPI document and, if it names one, a flag of the plugin.

/// A field of the spec that can also be set outside the body.
pub(crate) struct SpecOption {
    /// The name of the Rust field, which is also the ID of the flag in clap.
    pub field: &'static str,
    /// The name in JSON and in the query.
    pub name: String,
    pub value: ValueType,
    pub flag: Option<Flag>,
}

#[derive(Clone, Copy)]
pub(crate) enum ValueType {
    Switch,
    Number,
    /// A number of seconds, which a flag takes as a duration such as `5m`.
    Seconds,
    /// The variants of an enum, as JSON spells them.
    Choice(&'static [&'static str]),
    /// A list of checks, each of which a flag or the query gives as text, such as `http:8080/cart`.
    Checks,
    /// An approval, which a flag or the query gives as `true` or as the number of a stage.
    Gate,
}

pub(crate) struct Flag {
    pub commands: Commands,
    /// The flag's position in the help, among the flags of the same [`Commands`].
    pub position: u8,
    pub long: &'static str,
    pub help: &'static str,
}

/// Which of the plugin's commands have a flag.
#[derive(Clone, Copy)]
pub(crate) enum Commands {
    /// Every command that submits an Operation.
    Submit,
    /// `apply` and `diff`.
    Apply,
    /// `apply` and `diff`, with `--release`.
    ApplyRelease,
    /// Every command that takes `--release` and makes a revision.
    Revise,
}

/// Reads the value of a [`ValueType::Gate`].
pub(crate) fn parse_approval(text: &str) -> Result<Option<super::Approval>, &'static str> {
    let before_stage = match text {
        "false" => return Ok(None),
        "true" => None,
        stage => Some(stage.parse().map_err(|_| "must be true, false or the number of a stage")?),
    };
    Ok(Some(super::Approval { before_stage }))
}

impl SpecOption {
    pub fn new(field: &'static str, value: ValueType, flag: Option<Flag>) -> Self {
        let mut words = field.split('_');
        let first = words.next().unwrap_or_default().to_owned();
        let name = words.fold(first, |name, word| name + &word[..1].to_uppercase() + &word[1..]);
        Self { field, name, value, flag }
    }
}

/// Defines a struct, and its `options()`. A field is an option if its type is followed by
/// `=> option(VALUE_TYPE)`, and has a flag if that is followed by `flag(COMMANDS, POSITION, NAME, HELP)`.
macro_rules! with_options {
    ($(#[$outer:meta])* pub struct $name:ident { $(
        $(#[$inner:meta])* pub $field:ident: $type:ty
        $(=> option($value:expr) $(flag($commands:ident, $position:literal, $long:literal, $help:literal))?)?,
    )* }) => {
        $(#[$outer])* pub struct $name { $($(#[$inner])* pub $field: $type,)* }

        #[cfg(any(feature = "cli", feature = "server"))]
        impl $name {
            pub(crate) fn options() -> &'static [super::options::SpecOption] {
                use {std::sync::LazyLock, super::options::{self, ValueType::*}};
                static OPTIONS: LazyLock<Vec<options::SpecOption>> = LazyLock::new(|| vec![$($(
                    options::SpecOption::new(stringify!($field), $value, None$(.or(Some(options::Flag {
                        commands: options::Commands::$commands, position: $position, long: $long, help: $help
                    })))?),
                )?)*]);
                &OPTIONS
            }
        }
    };
}
pub(super) use with_options;
