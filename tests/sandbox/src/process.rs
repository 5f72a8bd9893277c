//! Child processes, and a folder, that do not outlive us however we end.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal};

/// Waits for its standard input to close, which the kernel does even if we are killed.
const GUARDIAN: &str = r#"trap '' HUP INT TERM; read -r _; kill -s KILL -- "-$1"
[ -n "$SANDBOX_KEEP" ] || rm -rf "$2" 2>/dev/null || { sleep 1; rm -rf "$2"; }"#;

/// A temporary folder and a process group, with a guardian process that removes both.
pub(crate) struct Workspace {
    pub dir: PathBuf,
    /// Leads the group, so that its id is not reused while the guardian may still signal it.
    leader: Child,
    guardian: Child,
}

impl Workspace {
    pub fn create() -> Result<Self> {
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let dir = tempfile::Builder::new().prefix("kube-sandbox-").permissions(private).tempdir()?;
        let shell = |script| {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", script, "sandbox-guardian"]).process_group(0);
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
            command
        };
        let leader = shell("read -r _").spawn().context("cannot run /bin/sh")?;
        let guardian = shell(GUARDIAN).arg(leader.id().to_string()).arg(dir.path()).spawn()?;
        Ok(Self { dir: dir.keep(), leader, guardian })
    }

    pub fn log(&self, name: &str) -> PathBuf {
        self.dir.join(format!("{name}.log"))
    }

    /// Starts `command` in the group. It runs in the folder, and logs to `NAME.log` there.
    pub fn start(&self, name: &str, mut command: Command) -> Result<Process> {
        let log = self.log(name);
        let file = File::options().create(true).append(true).open(&log)?;
        command.current_dir(&self.dir).process_group(self.leader.id().try_into()?);
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file);
        let child = command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?;
        Ok(Process { name: name.into(), log, command, child })
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        // `wait` closes the child's standard input first.
        let _ = self.guardian.wait();
        let _ = self.leader.wait();
    }
}

/// A program in a sandbox's process group. Dropping this ends it.
pub struct Process {
    name: String,
    log: PathBuf,
    command: Command,
    child: Child,
}

impl Process {
    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    /// Whether it has yet to end.
    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Fails with the end of the log if the process has ended.
    pub(crate) fn check(&mut self) -> Result<()> {
        match self.child.try_wait()? {
            Some(status) => bail!("{} ended with {status}:\n{}", self.name, tail(&self.log)),
            None => Ok(()),
        }
    }

    pub(crate) fn signal(&mut self, signal: Signal) {
        // The id of a child that has been reaped may be someone else's by now.
        if self.is_running() {
            let _ = rustix::process::kill_process(Pid::from_child(&self.child), signal);
        }
    }

    /// The end of its log.
    pub fn last_lines(&self) -> String {
        tail(&self.log)
    }

    /// Ends it abruptly.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    /// Kills it if it runs, and starts it again.
    pub fn restart(&mut self) -> Result<()> {
        self.kill();
        self.child = self.command.spawn().with_context(|| format!("cannot restart {}", self.name))?;
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The last lines of a log.
pub(crate) fn tail(log: &Path) -> String {
    let text = std::fs::read_to_string(log).unwrap_or_default();
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(15)..].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_pipe_ends_even_a_stopped_process_and_removes_the_folder() {
        let mut workspace = Workspace::create().unwrap();
        let mut sleep = Command::new("sleep");
        sleep.arg("1000");
        let mut process = workspace.start("sleep", sleep).unwrap();
        process.signal(Signal::STOP);
        assert!(process.is_running());

        // All that the guardian sees of our death.
        workspace.leader.stdin.take();
        workspace.guardian.stdin.take();

        crate::wait_until("the process ends", || Ok(!process.is_running())).unwrap();
        workspace.guardian.wait().unwrap();
        assert_eq!(workspace.dir.exists(), std::env::var_os("SANDBOX_KEEP").is_some());
    }
}
