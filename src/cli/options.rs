//! The flags that several commands share.

use std::time::Duration;

use clap::builder::{BoolValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, ValueEnum};
use k8s_openapi::jiff::{Span, SpanRelativeTo};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::kinds::{Kinds, group_of};
use super::output::Format;
use crate::api::options::{Commands, Flag, SpecOption, ValueType, parse_approval};
use crate::api::{Check, GROUP, Milestone, OperationSpec, ReleaseOptions, Source, Until};
use crate::client::Client;

/// The flags that `api` declares for one of the [`Commands`]. This holds the JSON name and value of each option
/// whose flag was given.
pub struct Flags<const COMMANDS: u8>(pub Vec<(&'static str, Value)>);

impl<const COMMANDS: u8> Flags<COMMANDS> {
    fn declared() -> Vec<(&'static SpecOption, &'static Flag)> {
        let options = OperationSpec::options().iter().chain(ReleaseOptions::options());
        let mut flags = Vec::from_iter(options.filter_map(|option| Some((option, option.flag.as_ref()?))));
        flags.retain(|(_, flag)| flag.commands as u8 == COMMANDS);
        flags.sort_by_key(|(_, flag)| flag.position);
        flags
    }

    /// Returns `base` with the fields that the given flags set.
    pub fn applied_to<T: Serialize + DeserializeOwned>(&self, base: T) -> serde_json::Result<T> {
        let mut fields = json!(base);
        self.0.iter().for_each(|(name, value)| fields[name] = value.clone());
        serde_json::from_value(fields)
    }
}

impl<const COMMANDS: u8> clap::Args for Flags<COMMANDS> {
    fn augment_args(command: clap::Command) -> clap::Command {
        command.args(Self::declared().into_iter().map(|(option, flag)| {
            let release =
                matches!(flag.commands, Commands::ApplyRelease | Commands::Revise).then_some("release");
            let arg = Arg::new(option.field).long(flag.long).help(flag.help).requires_all(release);
            match option.value {
                ValueType::Switch => {
                    arg.action(ArgAction::SetTrue).value_parser(BoolValueParser::new().map(Value::from))
                }
                ValueType::Number => {
                    arg.value_name("NUMBER").value_parser(clap::value_parser!(u32).map(Value::from))
                }
                // The alias is the field's own name. It is leaked because clap takes only static text.
                ValueType::Seconds => arg
                    .alias(&*option.field.replace('_', "-").leak())
                    .value_name("DURATION")
                    .value_parser(parse_seconds.map(Value::from)),
                ValueType::Choice(all) => {
                    arg.value_name("POLICY").ignore_case(true).value_parser(choice::<Value>(all))
                }
                ValueType::Checks => arg
                    .value_name("CHECK")
                    .action(ArgAction::Append)
                    .value_delimiter(',')
                    .value_parser(|text: &str| text.trim().parse::<Check>().map(|check| json!(check))),
                ValueType::Gate => arg
                    .value_name("STAGE")
                    .num_args(0..=1)
                    .require_equals(true)
                    .default_missing_value("true")
                    .value_parser(|text: &str| {
                        parse_approval(text).map(|it| it.map_or(false.into(), |it| json!(it)))
                    }),
            }
        }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl<const COMMANDS: u8> clap::FromArgMatches for Flags<COMMANDS> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let value = |option: &SpecOption| match option.value {
            ValueType::Checks => Some(matches.get_many::<Value>(option.field)?.cloned().collect()),
            _ => matches.get_one::<Value>(option.field).filter(|it| **it != false).cloned(),
        };
        let given =
            Self::declared().into_iter().filter_map(|(option, _)| Some((&*option.name, value(option)?)));
        Ok(Self(given.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

trait HelpOrder {
    fn inherited_flags_last(self) -> Self;
}

/// Moves the connection flags to the end of the help. A subcommand that is built lazily gets them before its
/// own flags, so help would list them first.
impl HelpOrder for clap::Command {
    fn inherited_flags_last(self) -> Self {
        let inherited = self.get_arguments().filter(|flag| flag.is_global_set());
        let ids: Vec<_> = inherited.map(|flag| flag.get_id().clone()).collect();
        // clap moves a flag to the end when it is edited, even if the edit changes nothing.
        ids.into_iter().fold(self, |command, id| command.mut_arg(id, |flag| flag))
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Waiting", inherited_flags_last())]
pub struct Waiting {
    /// Return once the Operation is accepted
    #[arg(long, conflicts_with = "timeout")]
    pub no_wait: bool,
    /// Stop waiting after this long, such as 90s or 5m; the Operation goes on
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Do not print the last lines of a failing container
    #[arg(long)]
    pub no_logs: bool,
    /// Print the Operation at the end, and progress to standard error
    #[arg(short, long, value_name = "FORMAT")]
    pub output: Option<Format>,
}

impl Waiting {
    /// The limit on waiting. As for `kubectl rollout status`, 0 means none.
    pub fn limit(&self) -> Option<Duration> {
        self.timeout.filter(|limit| !limit.is_zero())
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Operation")]
pub struct Submitting {
    /// The Operation's name; the same command under the same name finds it and writes nothing
    #[arg(long)]
    pub name: Option<String>,
    /// A label for the Operation; can be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = parse_label)]
    pub label: Vec<(String, String)>,
    /// The repository, commit, ref or url that the change comes from; can be repeated [default: from the CI system]
    #[arg(long, value_name = "KEY=VALUE", value_parser = |pair: &str| Source::default().set(pair).map(|()| pair.to_owned()))]
    pub source: Vec<String>,
    /// Clusters to change together; repeat it for each wave, which begins once the last has succeeded
    #[arg(long, value_name = "CONTEXT,...", requires = "name", conflicts_with = "no_wait")]
    pub wave: Vec<String>,
    /// Have the cluster check the changes, and store nothing
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "server")]
    dry_run: Option<DryRun>,
    #[command(flatten)]
    pub spec: Flags<{ Commands::Submit as u8 }>,
    #[command(flatten)]
    pub waiting: Waiting,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum DryRun {
    Server,
    None,
}

impl Submitting {
    pub fn is_dry_run(&self) -> bool {
        self.dry_run == Some(DryRun::Server)
    }

    pub fn requires_approval(&self) -> bool {
        self.spec.0.iter().any(|(field, _)| *field == "approval")
    }

    /// Whether a flag is given that only a new Operation takes, and `rollback NAME` does not.
    pub fn has_options(&self) -> bool {
        let sets_the_spec = self.spec.0.iter().any(|(field, _)| *field != "deleteData");
        self.name.is_some()
            || !self.label.is_empty()
            || !self.source.is_empty()
            || self.is_dry_run()
            || sets_the_spec
    }
}

// The Debug text of this struct is part of the digest of a chart, so renaming a field would break repeats.
#[derive(clap::Args, Debug)]
#[command(next_help_heading = "Success", inherited_flags_last())]
pub struct Success {
    /// What counts as success: a milestone such as OldPodsGone, or condition=TYPE [default: Ready]
    #[arg(long, value_name = "GOAL", value_parser = parse_goal)]
    until: Option<Until>,
    /// The same for one target, such as job/warm-up=Started; can be repeated
    #[arg(long, value_name = "TYPE/NAME=GOAL", value_parser = parse_target_goal)]
    until_for: Vec<(String, String, Until)>,
    /// A CEL expression that is true once a target is ready
    #[arg(long, value_name = "CEL", conflicts_with = "until")]
    until_current: Option<String>,
    /// A CEL expression that is true once a target has failed for good
    #[arg(long, value_name = "CEL", requires = "until_current")]
    until_failed: Option<String>,
    /// A CEL expression that is true while it is too early to tell
    #[arg(long, value_name = "CEL", requires = "until_current")]
    until_in_progress: Option<String>,
}

impl Success {
    pub fn is_given(&self) -> bool {
        self.until().is_some() || !self.until_for.is_empty()
    }

    /// Returns the goal that `--until-for` sets for each target. A target is given as apiVersion, kind and
    /// name.
    pub async fn of_each(
        &self,
        targets: &[[&str; 3]],
        client: &Client,
    ) -> anyhow::Result<Vec<Option<Until>>> {
        let (kinds, mut goals) = (Kinds::new(client), vec![None; targets.len()]);
        for (word, wanted, until) in &self.until_for {
            // A kind that the cluster does not know is no error, because its CRD may be among the manifests.
            let known = kinds.called(word).await.ok();
            let is_meant = |[api_version, kind, name]: &[&str; 3]| {
                let is_known =
                    known.as_ref().is_some_and(|it| it.kind == *kind && it.group() == group_of(api_version));
                name == wanted && (is_known || kind.eq_ignore_ascii_case(word))
            };
            anyhow::ensure!(
                targets.iter().any(is_meant),
                "--until-for names {word}/{wanted}, which is not among the targets"
            );
            targets
                .iter()
                .zip(&mut goals)
                .filter(|(it, _)| is_meant(it))
                .for_each(|(_, goal)| *goal = Some(until.clone()));
        }
        Ok(goals)
    }

    pub fn until(&self) -> Option<Until> {
        let expressions = self.until_current.clone().map(|current| Until {
            current: Some(current),
            failed: self.until_failed.clone(),
            in_progress: self.until_in_progress.clone(),
            ..Until::default()
        });
        self.until.clone().or(expressions)
    }
}

/// Parses a flag's value into an enum of `api`. `variants` are spelt as in JSON, and help shows them in kebab case.
pub fn choice<T>(variants: &'static [&'static str]) -> impl TypedValueParser<Value = T>
where
    T: DeserializeOwned + Clone + Send + Sync + 'static,
{
    let words = variants.iter().map(|it| PossibleValue::new(&*kebab_case(it).leak()).alias(*it));
    PossibleValuesParser::new(words).try_map(|word| {
        let word = word.replace('-', "");
        serde_json::from_value(json!(variants.iter().find(|it| it.eq_ignore_ascii_case(&word))))
    })
}

/// Spells `AfterReady` as `after-ready`, and `JSON` as `json`.
fn kebab_case(name: &str) -> String {
    let words = name.as_bytes().chunk_by(|this, next| this.is_ascii_uppercase() || next.is_ascii_lowercase());
    Vec::from_iter(words.map(String::from_utf8_lossy)).join("-").to_lowercase()
}

/// Accepts an Operation's bare name, or `TYPE/NAME` as `-o name` prints it.
pub fn parse_name(text: &str) -> Result<String, &'static str> {
    let Some((kind, name)) = text.split_once('/') else { return Ok(text.into()) };
    match kind.strip_suffix(&format!(".{GROUP}")).unwrap_or(kind) {
        "op" | "operation" | "operations" => Ok(name.into()),
        _ => Err(
            "expected an Operation; for an object, use `track TYPE/NAME`, `wait --for TYPE/NAME` or `list --for TYPE/NAME`",
        ),
    }
}

fn parse_label(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

fn parse_target_goal(text: &str) -> Result<(String, String, Until), String> {
    let parts = text.split_once('=').and_then(|(target, goal)| Some((target.split_once('/')?, goal)));
    let ((kind, name), goal) = parts.ok_or("expected TYPE/NAME=GOAL, such as deploy/web=OldPodsGone")?;
    Ok((kind.into(), name.into(), parse_goal(goal)?))
}

fn parse_goal(text: &str) -> Result<Until, String> {
    if let Some(condition) = text.strip_prefix("condition=") {
        return Ok(Until { condition: Some(condition.into()), ..Until::default() });
    }
    let milestone: Milestone =
        serde_json::from_value(text.into()).map_err(|error| format!("{error}, or condition=TYPE"))?;
    Ok(Until { milestone: Some(milestone), ..Until::default() })
}

/// Parses a duration such as `90s`, `1h30m` or `7d`. A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    if let Ok(seconds) = text.parse::<u32>() {
        return Ok(Duration::from_secs(seconds.into()));
    }
    let span = text.parse::<Span>().and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
    let duration = span.ok().and_then(|signed| Duration::try_from(signed).ok());
    duration.ok_or_else(|| "expected a duration such as 90s, 5m or 1h30m".into())
}

/// Parses a duration into whole seconds. It rounds up, so that a deadline never comes early.
fn parse_seconds(text: &str) -> Result<u32, String> {
    let seconds = parse_duration(text)?.as_nanos().div_ceil(1_000_000_000);
    seconds.try_into().map_err(|_| "the duration is too long".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_taken_in_kebab_case_and_as_json_spells_it() {
        let flag = Arg::new("it").value_parser(choice::<String>(&["AfterReady", "JSON"]));
        let command = clap::Command::new("test").arg(flag);
        for (word, variant) in [("after-ready", "AfterReady"), ("AfterReady", "AfterReady"), ("json", "JSON")]
        {
            let matches = command.clone().try_get_matches_from(["test", word]).unwrap();
            assert_eq!(matches.get_one::<String>("it").unwrap(), variant);
        }
    }

    #[test]
    fn durations_read_as_in_kubectl() {
        for (text, seconds) in
            [("0", 0), ("45", 45), ("90s", 90), ("1h30m", 5400), ("1.5m", 90), ("7d", 604800), ("10ms", 1)]
        {
            assert_eq!(parse_seconds(text), Ok(seconds), "{text}");
        }
        for text in ["", "-5s", "soon", "1 month", "9999999h"] {
            assert!(parse_seconds(text).is_err(), "{text}");
        }
    }
}
