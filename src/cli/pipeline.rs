//! What the plugin learns from the CI system that runs it, and the summary that it leaves there.

use std::{env, fs::OpenOptions, io::Write};

use super::{output, report, text};
use crate::api::{Operation, Source};

/// The most targets that a summary lists.
const MOST_TARGETS: usize = 50;

/// The source that the CI system's variables describe, with the values of `--source` in place of theirs. A way
/// back or a removal does not deploy the commit that the job has checked out, so it names only the job.
pub fn source(flags: &[String], goes_back: bool) -> Source {
    let mut source = detected(|name| env::var(name).ok());
    if goes_back {
        source = Source { url: source.url, ..Source::default() };
    }
    // The flag's parser has checked each pair.
    flags.iter().for_each(|pair| _ = source.set(pair));
    source
}

fn detected(variable: impl Fn(&str) -> Option<String>) -> Source {
    let get = |name| variable(name).unwrap_or_default();
    let [repository, commit, ref_, url] = if variable("GITHUB_ACTIONS").is_some() {
        let repository = format!("{}/{}", get("GITHUB_SERVER_URL"), get("GITHUB_REPOSITORY"));
        let url = format!("{repository}/actions/runs/{}", get("GITHUB_RUN_ID"));
        [repository, get("GITHUB_SHA"), get("GITHUB_REF_NAME"), url]
    } else if variable("GITLAB_CI").is_some() {
        ["CI_PROJECT_URL", "CI_COMMIT_SHA", "CI_COMMIT_REF_NAME", "CI_JOB_URL"].map(get)
    } else if variable("JENKINS_URL").is_some() {
        ["GIT_URL", "GIT_COMMIT", "GIT_BRANCH", "BUILD_URL"].map(get)
    } else {
        Default::default()
    };
    Source { repository, commit, ref_, url }
}

/// Adds the Operation to the job's summary in GitHub Actions. A failure to do so does not change the exit code.
pub fn summarize(operation: &Operation, context: Option<&str>) {
    let Some(path) = env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else { return };
    let file = OpenOptions::new().create(true).append(true).open(path);
    if let Err(error) = file.and_then(|mut file| file.write_all(summary(operation, context).as_bytes())) {
        output::note(&format!("Warning: the job's summary cannot be written: {error}"));
    }
}

/// All text from users and objects is in a code block, whose lines are indented, so that none of it can be markup.
fn summary(operation: &Operation, context: Option<&str>) -> String {
    let mut lines = Vec::from_iter(context.map(|context| format!("In {context}:")));
    lines.extend(report::conclusion(operation));
    let what = |index| report::changes::of_target(operation, index, " -> ");
    let changed = report::changes::altered(operation).into_iter();
    let changed = Vec::from_iter(
        changed.map(|(index, it, _)| format!("{}: {}", report::label(operation, it), what(index))),
    );
    let more = changed.len().checked_sub(MOST_TARGETS).filter(|count| *count > 0);
    lines.extend(changed.into_iter().take(MOST_TARGETS).chain(more.map(|count| format!("and {count} more"))));
    let block = String::from_iter(lines.iter().map(|line| format!("    {}\n", text::clean(line))));
    format!("\n### kubectl op: {}\n\n{block}", operation.status.phase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ci_system_is_known_by_its_variables() {
        let told = |variables: &str| {
            let find =
                |name: &str| variables.split(' ').find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
            detected(|name| find(name).map(String::from)).to_string()
        };
        assert_eq!(
            told(
                "GITHUB_ACTIONS=true GITHUB_SERVER_URL=https://gh GITHUB_REPOSITORY=a/b GITHUB_SHA=c1 GITHUB_REF_NAME=main GITHUB_RUN_ID=7"
            ),
            "c1 on main in https://gh/a/b, by https://gh/a/b/actions/runs/7"
        );
        assert_eq!(told("GITLAB_CI=true CI_COMMIT_SHA=c2 CI_JOB_URL=https://gl/9"), "c2, by https://gl/9");
        assert_eq!(told("JENKINS_URL=https://j GIT_COMMIT=c3 GIT_BRANCH=origin/main"), "c3 on origin/main");
        assert_eq!(told("GIT_COMMIT=c4"), "");
    }

    #[test]
    fn a_message_cannot_leave_the_code_block() {
        let mut operation = report::tests::failed_release();
        operation.status.error.as_mut().unwrap().message = "bad\n```\r# <img src=x>".into();
        let summary = summary(&operation, None);
        assert!(summary.contains("<img") && summary.contains("deployment/web: spec"), "{summary}");
        assert!(
            summary.split(['\n', '\r']).skip(3).all(|it| it.is_empty() || it.starts_with("    ")),
            "{summary}"
        );
    }
}
