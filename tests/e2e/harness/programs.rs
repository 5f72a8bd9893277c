//! Running kubectl, kubectl-op and helm as an actor, with its namespace as the default.

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, Stdio};

use sandbox::Tool;

use super::{Actor, Value};

const KUBECTL_OP: &str = env!("CARGO_BIN_EXE_kubectl-op");

/// A Python that has the packages of `tests/e2e/requirements.txt`.
pub fn python() -> String {
    Run::of(&mut Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/e2e/python-env")))
        .ok()
        .trim_end()
        .into()
}

/// How a program ended.
#[derive(Debug)]
pub struct Run {
    /// The exit code, or -1 after a signal.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Runs a command to its end.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the program starts");
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    /// Asserts success, and returns stdout.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    /// Asserts success, and parses stdout.
    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).expect("stdout is JSON")
    }
}

impl Actor {
    /// The real kubectl. It finds the built plugin too, as `kubectl op`.
    #[track_caller]
    pub fn kubectl(&self, args: &[&str]) -> Run {
        Run::of(self.command(Tool::Kubectl.path().expect("kubectl")).args(args))
    }

    #[track_caller]
    pub fn kubectl_op(&self, args: &[&str]) -> Run {
        Run::of(self.command(KUBECTL_OP).args(args))
    }

    #[track_caller]
    pub fn helm(&self, args: &[&str]) -> Run {
        Run::of(self.command(Tool::Helm.path().expect("helm")).args(args))
    }

    /// Any program, with this actor's `KUBECONFIG`, and kubectl, kubectl-op and helm on its `PATH`.
    #[track_caller]
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let [kubectl, helm] = [Tool::Kubectl, Tool::Helm].map(|tool| tool.path().expect("the tool"));
        let ours = [Path::new(KUBECTL_OP), &kubectl, &helm].map(|path| path.with_file_name(""));
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(ours.into_iter().chain(std::env::split_paths(&inherited)));
        let mut command = Command::new(program);
        command.current_dir(self.files.path()).stdin(Stdio::null());
        command.env("PATH", path.expect("a PATH")).env("KUBECONFIG", self.kubeconfig());
        // The plugin would take the CI system that runs these tests for the pipeline of each deploy.
        for variable in ["GITHUB_ACTIONS", "GITHUB_STEP_SUMMARY", "GITLAB_CI", "JENKINS_URL"] {
            command.env_remove(variable);
        }
        command.env("KUBECACHEDIR", self.files.path().join(".cache"));
        command
    }

    /// The path of a kubeconfig for this actor.
    #[track_caller]
    pub fn kubeconfig(&self) -> String {
        let mut config = self.cluster.kubeconfig.clone();
        for context in config.contexts.iter_mut().filter_map(|named| named.context.as_mut()) {
            context.namespace = Some(self.namespace.clone());
        }
        for user in config.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
            user.impersonate.clone_from(&self.user);
        }
        let mut file = tempfile::Builder::new()
            .prefix(".kubeconfig")
            .tempfile_in(self.files.path())
            .expect("the folder is writable");
        serde_json::to_writer(&mut file, &config).expect("the folder is writable");
        file.into_temp_path().keep().expect("the folder is writable").display().to_string()
    }

    /// Writes a file in the folder where programs run, and returns its path. `name` may hold folders.
    #[track_caller]
    pub fn file(&self, name: &str, content: &str) -> String {
        let path = self.files.path().join(name);
        std::fs::create_dir_all(path.with_file_name("")).expect("the folder is writable");
        std::fs::write(&path, content).expect("the folder is writable");
        path.display().to_string()
    }

    /// Writes manifests to a file, and returns its path.
    #[track_caller]
    pub fn manifest_file(&self, name: &str, manifests: &[Value]) -> String {
        self.file(name, &super::yaml_stream(manifests))
    }
}
