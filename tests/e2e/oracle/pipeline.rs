//! The team's commands, and which check each must pass.

use std::rc::Rc;
use std::time::Instant;

use super::checks::{self, Difference, Outcome};
use super::memory::{Release, Revision, Wish};
use super::preview::unlike_the_diff;
use super::snapshot::*;
use super::week::Week;
use crate::harness::*;

const FAIL_FAST: &str = "--fail-after-blocked=3s";
/// Far longer than any rollout of the simulated node takes, even on a busy machine.
const TIMEOUT: &str = "--timeout=60s";
const DELETE_DATA: &str = "--delete-data";
/// The flags that a refusal may name, and how many teams in a hundred then add them.
const HINTS: [(&str, &str, u32); 6] = [
    ("apply", "--force-conflicts", 90),
    ("apply", "--adopt", 90),
    ("apply", "--allow-large-prune", 70),
    ("apply", "--recreate=if-immutable", 90),
    ("rollback --release", "--force", 90),
    ("", DELETE_DATA, 30),
];

/// What happens while a command's Operation runs.
#[derive(Clone, Copy, Default, PartialEq)]
enum Meanwhile {
    #[default]
    Nothing,
    Cancel,
    Interference,
    /// It waits for an approval, which someone else gives.
    Approval,
    /// Nobody waits for it, and the next revision comes while it is blocked.
    NextRevision,
}

#[derive(Default)]
struct Command {
    /// How the command is called in the statistics and in findings.
    title: &'static str,
    args: Vec<String>,
    wish: Option<Wish>,
    undoes: Option<Rc<Revision>>,
    meanwhile: Meanwhile,
    is_previewed: bool,
}

impl Command {
    fn new(title: &'static str, args: &[&str]) -> Self {
        Self { title, args: args.iter().map(|&arg| arg.into()).collect(), ..Self::default() }
    }

    fn has(&self, flag: &str) -> bool {
        self.args.iter().any(|arg| arg == flag)
    }
}

impl Week<'_> {
    /// Applies a release's manifests. A bad revision has one mistake, which is never committed.
    pub fn ship(&mut self, release: &Release, is_bad: bool) {
        let repository = self.repositories.get_mut(release).unwrap();
        let mut said = repository.review(&self.live, &mut self.dice);
        let mut manifests = repository.clone();
        let has_gates = self.platform.help["apply"].contains("--require-approval");
        let is_checked = has_gates && manifests.has_web_server() && self.dice.percent(20);
        said.extend(is_bad.then(|| manifests.spoil(is_checked, &mut self.dice)).flatten());
        said.into_iter().for_each(|it| self.say(format!("commit: {it}")));
        self.namespaces.extend(manifests.keys().map(|key| key.namespace));

        let name = self.dice.unique("run");
        self.context.manifest_file(&format!("{name}.yaml"), &manifests.0);
        let (file, name) = (format!("--filename={name}.yaml"), format!("--name={name}"));
        let mut command =
            Command::new("apply", &["apply", &format!("--release={}", release.name), &file, &name]);
        let is_at_home = manifests.keys().all(|key| key.namespace == release.namespace);
        let is_sound = checks::is_sound(&self.memory, release, &self.live);
        let rolls_back = self.dice.percent(if is_bad { 65 } else { 30 });
        let ignores_replicas = self.dice.percent(10);
        let recreates = self.dice.percent(30);
        command.meanwhile = match is_bad && !rolls_back && self.dice.percent(60) {
            true if !recreates && !is_checked && self.dice.percent(50) => Meanwhile::NextRevision,
            true => Meanwhile::Cancel,
            false if has_gates && self.dice.percent(15) => Meanwhile::Approval,
            false => self.dice.weighted(&[(5, Meanwhile::Nothing), (1, Meanwhile::Interference)]),
        };
        let is_left_running = command.meanwhile == Meanwhile::NextRevision;
        let flags = [
            (is_at_home && !self.dice.percent(self.omits_namespace), &*format!("-n={}", release.namespace)),
            (rolls_back, "--on-failure=rollback"),
            ((rolls_back || is_bad || !is_sound) && !is_left_running, FAIL_FAST),
            (ignores_replicas, "--ignore-field=/spec/replicas"),
            (recreates, "--recreate=if-immutable"),
            (is_checked, "--verify=http:8080"),
            (command.meanwhile == Meanwhile::Approval, "--require-approval"),
            (self.dice.percent(25), "--force-conflicts"),
        ]
        .map(|(is_given, flag)| is_given.then(|| flag.to_owned()));
        command.args.extend(flags.into_iter().flatten());
        command.is_previewed = !is_bad && command.meanwhile == Meanwhile::Nothing && self.dice.percent(50);
        command.wish = Some(Wish { manifests, ignores_replicas });

        match self.run_following_hints(release, command) {
            None => self.revert(release),
            Some(3) if is_left_running => {
                let blocked = self.memory.history(release).last().unwrap().operation.clone();
                self.ship_for_better_or_worse(release);
                self.cancel(&blocked);
            }
            Some(_) => {}
        }
    }

    /// Takes the repository back to what last succeeded, less what has since moved to another release.
    fn revert(&mut self, release: &Release) {
        let successes = self.memory.history(release).iter().filter(|it| it.code == 0);
        if let Some(wish) = successes.filter_map(|it| it.wish.as_ref()).rfind(|it| !it.manifests.0.is_empty())
        {
            let mut manifests = wish.manifests.clone();
            manifests.0.retain(|it| !self.is_named_by_another(release, &Key::of(it)));
            // A claim keeps what it has become, or else every later apply would be refused.
            for claim in manifests.0.iter_mut().filter(|it| it["kind"] == CLAIM) {
                if let Some(live) = self.live.get(&Key::of(claim)) {
                    for field in ["resources", "storageClassName"] {
                        claim["spec"][field] = live.whole["spec"][field].clone();
                    }
                }
            }
            self.repositories.insert(release.clone(), manifests);
            self.say("commit: revert to what last succeeded".into());
        }
    }

    /// Someone presses "re-run" on one of the last few pipelines.
    pub fn run_again(&mut self, release: &Release) -> Option<()> {
        let applies = self.memory.history(release).iter().filter(|it| it.args[0] == "apply" && it.code == 0);
        let Revision { args, wish, .. } = Revision::clone(self.dice.pick(applies.rev().take(2))?);
        self.run(release, &Command { title: "a re-run", args, wish, ..Command::default() });
        Some(())
    }

    pub fn go_to_revision(&mut self, release: &Release) -> Option<()> {
        let history = self.memory.history(release);
        let (present, earlier) = history.rsplit(|it| it.args[0] == "delete").next()?.split_last()?;
        let is_fit = |it: &&Rc<Revision>| it.code == 0 && it.wish.is_some();
        let target = self.dice.pick(earlier.iter().rev().take(4).filter(is_fit))?.clone();
        let is_previous =
            Rc::ptr_eq(&target, earlier.last()?) && present.wish.is_some() && !present.was_rolled_back();

        let mut command = self.command_on("rollback --release", "rollback", release);
        if !is_previous || self.dice.percent(50) {
            command.args.push(format!("--to-revision={}", target.operation["status"]["revision"]));
            command.is_previewed =
                self.platform.help["diff"].contains("--to-revision") && self.dice.percent(50);
        }
        command.wish.clone_from(&target.wish);
        if self.run_following_hints(release, command) == Some(0) && self.dice.percent(60) {
            self.revert(release);
        }
        Some(())
    }

    pub fn undo(&mut self, release: &Release) -> Option<()> {
        let last = self.memory.history(release).last();
        let last = last.filter(|it| it.args[0] == "apply" && !it.was_rolled_back())?.clone();
        let namespace = format!("-n={}", text(&last.operation["metadata"]["namespace"]));
        let command = Command::new("rollback NAME", &["rollback", &name_of(&last.operation), &namespace]);
        // There is nothing sound to go back to after two bad revisions, and this command cannot fail fast.
        checks::is_sound(&self.memory, release, &last.before).then_some(())?;
        self.run_following_hints(release, Command { undoes: Some(last), ..command });
        Some(())
    }

    pub fn remove(&mut self, release: &Release) -> Option<()> {
        self.memory.history(release).last().filter(|it| it.args[0] != "delete")?;
        let mut command = self.command_on("delete --release", "delete", release);
        command.args.extend(self.dice.percent(30).then(|| DELETE_DATA.into()));
        self.run_following_hints(release, Command { wish: Some(Wish::default()), ..command });
        Some(())
    }

    /// A command with no manifests names the namespace in which the release was last seen.
    fn command_on(&self, title: &'static str, verb: &str, release: &Release) -> Command {
        let last = &self.memory.history(release).last().unwrap().operation;
        let namespace = format!("-n={}", text(&last["metadata"]["namespace"]));
        Command::new(
            title,
            &[verb, &format!("--release={}", release.name), &namespace, "--fail-after-blocked=10s"],
        )
    }

    /// Gives the exit code, or `None` if the command stayed refused.
    fn run_following_hints(&mut self, release: &Release, mut command: Command) -> Option<i32> {
        loop {
            let run = self.run(release, &command);
            if run.code != 2 {
                return Some(run.code);
            }
            let (_, flag, _) = HINTS.iter().find(|(title, flag, chance)| {
                let name = flag.split('=').next().unwrap();
                let is_named =
                    run.stderr.contains(name) || (name == "--recreate" && run.stderr.contains("immutable"));
                let is_known = self.platform.help[command.args[0].as_str()].contains(name);
                command.title.starts_with(title)
                    && is_named
                    && is_known
                    && !command.has(flag)
                    && self.dice.percent(*chance)
            })?;
            command.args.push((*flag).into());
        }
    }

    fn plugin(&mut self, args: &[String], more: &[&str]) -> Run {
        let run = Run::of(self.context.command(&self.platform.plugin).args(args).args(more));
        let is_progress = |line: &&str| run.code == 0 && !line.starts_with("Warning");
        let lines = Vec::from_iter(run.stderr.lines().filter(|line| !is_progress(line)));
        let (args, last_lines) = (args.join(" "), lines[lines.len().saturating_sub(8)..].join("\n"));
        self.say(format!("$ kubectl op {args}  # exit {}\n{last_lines}", run.code));
        run
    }

    fn preview(&mut self, command: &Command) -> Run {
        let is_for_diff =
            |arg: &&String| !["--name=", "--fail-after", "--verify"].iter().any(|it| arg.starts_with(it));
        let mut args = Vec::from_iter(command.args.iter().filter(is_for_diff).cloned());
        args[0] = "diff".into();
        let diff = self.plugin(&args, &[]);
        self.report.commands.push(("diff", diff.code));
        diff
    }

    /// Runs a command to its verdict. Also gives the object that someone changed meanwhile.
    fn submit(&mut self, command: &Command) -> (Run, Option<Key>) {
        if command.meanwhile == Meanwhile::Nothing {
            return (self.plugin(&command.args, &["-o=json", TIMEOUT]), None);
        }
        let accepted = self.plugin(&[&command.args[..], &["--no-wait".into()]].concat(), &["-o=json"]);
        let Ok(operation) = serde_json::from_str::<Value>(&accepted.stdout) else { return (accepted, None) };
        let (mut interference, mut timeout) = (None, TIMEOUT);
        match (command.meanwhile, &command.wish) {
            (Meanwhile::Interference, Some(wish)) => interference = self.interfere(&wish.manifests),
            (Meanwhile::Approval, _) => self.approve(&operation),
            (Meanwhile::NextRevision, _) if self.comes_to_a_halt(&operation) => timeout = "--timeout=0",
            _ => drop(self.on_operation("cancel", &operation, &[])),
        }
        (self.on_operation("wait", &operation, &["-o=json", timeout]), interference)
    }

    /// Whether the Operation soon waits for an image, with no recreate halfway, so that it will write no more.
    fn comes_to_a_halt(&self, operation: &Value) -> bool {
        let (actor, start) = (self.context.within(text(&operation["metadata"]["namespace"])), Instant::now());
        let is_halted =
            |now: &Value| items(&now["status"]["blockers"]).any(|it| it["reason"] == "ImagePullBackOff");
        let now = actor.until(operation, "it halts", |now| {
            is_halted(now) || now["status"]["done"] == true || start.elapsed().as_secs() > 10
        });
        is_halted(&now)
            && !items(&now["spec"]["changes"])
                .any(|it| it["recreate"] == "IfImmutable" && it["apply"]["kind"] != "Job")
    }

    /// Approves an Operation, which must have left everything as it was.
    fn approve(&mut self, operation: &Value) {
        let now = Snapshot::take(&self.platform.cluster.admin, &self.namespaces);
        let is_new =
            |(key, it): &(&Key, &Object)| self.live.get(key).is_none_or(|old| old.fields != it.fields);
        let written = now.authored().filter(is_new).map(|(key, _)| Difference {
            kind: "an object was written".into(),
            detail: format!("{key} was written"),
        });
        let written = written.collect();
        self.find("5, before an approval", written);
        self.on_operation("approve", operation, &["--as=approver", "--as-group=system:masters"]);
    }

    fn cancel(&mut self, operation: &Value) {
        self.on_operation("cancel", operation, &[]);
        self.on_operation("wait", operation, &[TIMEOUT]);
    }

    fn on_operation(&mut self, verb: &str, operation: &Value, more: &[&str]) -> Run {
        let namespace = format!("-n={}", text(&operation["metadata"]["namespace"]));
        self.plugin(&[verb.into(), name_of(operation), namespace], more)
    }

    fn run(&mut self, release: &Release, command: &Command) -> Run {
        let diff = command.is_previewed.then(|| self.preview(command));
        let (run, interference) = self.submit(command);
        self.report.commands.push((command.title, run.code));
        if run.code == 2 {
            return run;
        }
        let operation: Value =
            serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("no Operation in {run:?}"));
        if run.code == 3 && command.meanwhile != Meanwhile::NextRevision {
            self.cancel(&operation);
        }
        if let Some(wish) =
            command.wish.as_ref().filter(|it| command.title == "apply" && !it.ignores_replicas)
        {
            for manifest in &wish.manifests.0 {
                self.memory.note_scaling(
                    manifest,
                    manifest["spec"]["replicas"].as_u64().unwrap_or(1),
                    &self.live,
                );
            }
        }
        // The snapshot already has what was done by hand meanwhile, and nothing that the command did.
        let before = self.live.clone();
        self.look(command.title, command.has(DELETE_DATA));
        let revision = Revision {
            step: self.report.steps,
            args: command.args.clone(),
            operation,
            code: run.code,
            wish: command.wish.clone(),
            before,
            after: self.live.clone(),
            holders_before: self.memory.holders.clone(),
        };
        self.check(release, command, &revision, interference.as_ref());
        if let Some(diff) = diff.filter(|_| run.code == 0) {
            let namespace = text(&revision.operation["metadata"]["namespace"]);
            let differences = unlike_the_diff(&diff, namespace, &revision.before, &revision.after);
            if !differences.is_empty() {
                self.say(format!("The diff was:\n{}", diff.stdout));
            }
            self.find(&format!("4, after {}", command.title), differences);
        }
        if command.title != "a re-run" {
            self.remember(release, command, revision);
        }
        run
    }

    fn check(
        &mut self,
        release: &Release,
        command: &Command,
        revision: &Revision,
        interference: Option<&Key>,
    ) {
        let outcome = Outcome { platform: self.platform, memory: &self.memory, release, revision };
        let history = self.memory.history(release);
        // A rollback rightly says that it failed if someone has deleted what it was to restore.
        let is_deleted_by_hand = interference.is_some_and(|key| !revision.before.has(key));
        let code = if revision.code == 4 && is_deleted_by_hand { 1 } else { revision.code };
        let (check, differences) = match (code, &command.wish, &command.undoes) {
            (0, Some(wish), _)
                if command.has("--verify=http:8080") && answers_badly(wish, &revision.after) =>
            {
                let kind = String::from("a release that answers 500 has succeeded");
                ("5, after a check".into(), vec![Difference { detail: kind.clone(), kind }])
            }
            (0, Some(wish), _) => {
                (format!("2, after {}", command.title), outcome.unlike_a_fresh_install(wish, interference))
            }
            (0, _, Some(undone)) => (
                "3, after rollback NAME".into(),
                outcome.not_as_before(undone, &history[..history.len() - 1]),
            ),
            (1, ..) if revision.was_rolled_back() => {
                // To the checks, an automatic rollback is a run that left everything as it found it.
                let undone = Revision { after: revision.before.clone(), ..revision.clone() };
                ("3, after an automatic rollback".into(), outcome.not_as_before(&undone, history))
            }
            (3 | 4, ..)
                if revision.was_rolled_back()
                    && checks::is_sound(&self.memory, release, &revision.before) =>
            {
                let kind = format!("it did not succeed, and the exit code was {}", revision.code);
                let detail = format!("{kind}: {}", revision.operation["status"]["rollback"]);
                ("3, after an automatic rollback".into(), vec![Difference { kind, detail }])
            }
            _ => return,
        };
        self.find(&check, differences);
    }

    fn remember(&mut self, release: &Release, command: &Command, revision: Revision) {
        let is_wished = |key: &Key| command.wish.as_ref().is_some_and(|it| it.manifests.find(key).is_some());
        let (code, was_rolled_back) = (revision.code, revision.was_rolled_back());
        let history = self.memory.history(release);
        let last_success =
            history.iter().rfind(|it| it.code == 0).and_then(|it| it.wish.clone()).unwrap_or_default();
        self.memory.note_revision(release, Rc::new(revision));
        match (command.args[0].as_str(), &command.undoes) {
            (_, Some(undone)) => self.memory.give_back(release, undone, code == 0),
            ("rollback", _) => self.memory.doubt_taken(release, |key| !is_wished(key)),
            ("delete", _) if code == 0 => self.memory.holders.retain(|_, it| it.release() != Some(release)),
            _ if was_rolled_back => {
                self.memory.doubt_taken(release, |key| last_success.manifests.find(key).is_none())
            }
            _ => {}
        }
        let ignores_replicas = command.wish.as_ref().is_some_and(|wish| wish.ignores_replicas);
        self.note_counts_left_alone(|key| ignores_replicas && is_wished(key));
        if code != 0 {
            self.delete_stuck_pods();
        }
    }
}

/// Whether one of the workloads has pods that answer 500.
fn answers_badly(wish: &Wish, live: &Snapshot) -> bool {
    let mut objects = wish.manifests.keys().filter_map(|key| live.get(&key));
    objects
        .any(|it| it.whole["spec"].to_string().contains("HTTP_STATUS") && it.whole["spec"]["replicas"] != 0)
}
