//! An install's configuration: how it is read from the Deployment, and how flags change it.

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::client::checked;
use crate::k8s::ObjectExt;

pub const NAMESPACE: &str = "kube-operations";
pub const DEPLOYMENT: &str = "operations-apiserver";
pub const DEFAULT_PORT: u16 = 8443;
const TRACKER_RIGHTS: &str =
    "The server may read the built-in kinds, but no Secret outside its own namespace";

#[derive(clap::Args, Default)]
#[group(id = "shape")]
pub struct Flags {
    /// The server's image, built from the project's Dockerfile [default: the one that is installed]
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    image: Option<String>,
    /// Let the server act as anyone, anywhere, unless --namespaces narrows that [default for a first install]
    #[arg(long, conflicts_with = "track_only")]
    full: bool,
    /// Give the server no right to impersonate, write targets or read Secrets; only `track` and observing then work
    #[arg(long)]
    track_only: bool,
    /// Let the server read these namespaces alone, and act only as their ServiceAccounts
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = object_name)]
    namespaces: Vec<String>,
    /// With --namespaces: a further user or ServiceAccount that it may act as; can be repeated
    #[arg(long, value_name = "NAME", value_parser = subject_name)]
    allow_user: Vec<String>,
    /// With --namespaces: a group that the allowed users keep; can be repeated
    #[arg(long, value_name = "NAME", value_parser = subject_name)]
    allow_group: Vec<String>,
    /// Leave out the webhook that pins ConfigMaps and Secrets
    #[arg(long)]
    no_atomic_config: bool,
    /// Put that webhook back; only a full install has it
    #[arg(long, conflicts_with = "no_atomic_config")]
    atomic_config: bool,
    /// The pods' port, which the control plane must reach; a private GKE cluster allows 10250 [default: 8443]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1024..))]
    port: Option<u16>,
    /// Run on the nodes' network, where the control plane cannot reach pod addresses
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(hide_possible_values = true)]
    host_network: Option<bool>,
    /// Keep every verdict in PostgreSQL: a Secret in kube-operations, whose key url names the database
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    archive_secret: Option<String>,
    /// What the archive calls this cluster [default: made from the UID of kube-system]
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    cluster_name: Option<String>,
    /// How long the archive keeps this cluster's Operations [default: 400]
    #[arg(long, value_name = "DAYS", value_parser = clap::value_parser!(u16).range(1..=36_500))]
    archive_retention_days: Option<u16>,
    /// Stop using the archive; its rows stay
    #[arg(long, conflicts_with_all = ["archive_secret", "archive_retention_days"])]
    no_archive: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub image: Option<String>,
    pub track_only: bool,
    /// The namespaces of a scoped install. The list is empty if the server may work in all.
    pub namespaces: Vec<String>,
    pub users: Vec<String>,
    pub groups: Vec<String>,
    pub atomic_config: bool,
    pub port: u16,
    pub host_network: bool,
    pub archive_secret: Option<String>,
    pub cluster_name: Option<String>,
    pub archive_retention_days: Option<u16>,
    /// What an administrator has set on the Deployment by hand, which an upgrade keeps.
    pub tuning: Tuning,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tuning {
    pub args: Vec<String>,
    pub replicas: Option<Value>,
    pub resources: Option<Value>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            image: None,
            track_only: false,
            namespaces: Vec::new(),
            users: Vec::new(),
            groups: Vec::new(),
            atomic_config: true,
            port: DEFAULT_PORT,
            host_network: false,
            archive_secret: None,
            cluster_name: None,
            archive_retention_days: None,
            tuning: Tuning::default(),
        }
    }
}

impl Flags {
    pub fn name_a_kind(&self) -> bool {
        self.say_whether_it_writes() || !self.namespaces.is_empty()
    }

    pub fn say_whether_it_writes(&self) -> bool {
        self.full || self.track_only
    }
}

impl Config {
    /// Reads the configuration from the server's Deployment. `may_act_as_anyone` says whether the
    /// cluster-wide impersonation binding exists.
    pub fn of(deployment: &Value, may_act_as_anyone: bool) -> Self {
        let pod = &deployment["spec"]["template"]["spec"];
        let server = &pod["containers"][0];
        let mut config = Self {
            image: server["image"].as_str().map(Into::into),
            atomic_config: false,
            host_network: pod["hostNetwork"] == true,
            ..Self::default()
        };
        config.tuning.replicas = deployment["spec"].get("replicas").cloned();
        // These are what earlier releases shipped. No one has chosen them, and the limit is too low for the budgets.
        let outdated =
            serde_json::json!({"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "512Mi"}});
        config.tuning.resources = server.get("resources").filter(|it| **it != outdated).cloned();
        let mut args = server["args"].items().iter().map(Value::text);
        while let Some(arg) = args.next() {
            let (flag, joined) = arg.split_once('=').map_or((arg, None), |(flag, value)| (flag, Some(value)));
            let mut value = || joined.or_else(|| args.next()).unwrap_or_default();
            match flag {
                "--atomic-config" => config.atomic_config = true,
                "--track-only" => config.track_only = true,
                "--secure-port" => config.port = value().parse().unwrap_or(DEFAULT_PORT),
                "--namespaces" => config.namespaces.extend(value().split(',').map(Into::into)),
                "--allow-user" => config.users.push(value().into()),
                "--allow-group" => config.groups.push(value().into()),
                "--archive-secret" => config.archive_secret = Some(value().into()),
                "--cluster-name" => config.cluster_name = Some(value().into()),
                "--archive-retention-days" => config.archive_retention_days = value().parse().ok(),
                _ => config.tuning.args.push(arg.into()),
            }
        }
        config.track_only |= !config.is_scoped() && !may_act_as_anyone;
        config
    }

    /// Applies the command's flags. A setting that no flag names stays as it is.
    pub fn changed_by(mut self, flags: Flags) -> Result<Self> {
        if flags.full {
            self.atomic_config |= !self.is_full();
            (self.track_only, self.namespaces, self.users, self.groups) = Default::default();
        }
        if flags.track_only {
            (self.track_only, self.users, self.groups) = (true, Vec::new(), Vec::new());
        }
        for (kept, mut given) in [
            (&mut self.namespaces, flags.namespaces),
            (&mut self.users, flags.allow_user),
            (&mut self.groups, flags.allow_group),
        ] {
            if !given.is_empty() {
                given.sort();
                given.dedup();
                *kept = given;
            }
        }
        if !self.users.is_empty() || !self.groups.is_empty() {
            ensure!(self.is_scoped(), "--allow-user and --allow-group need --namespaces");
            ensure!(
                !self.track_only,
                "a track-only install acts as no one; to change that, give --full with --namespaces"
            );
            ensure!(
                self.groups.is_empty() || self.users.iter().any(|user| account(user).is_none()),
                "--allow-group needs --allow-user: Kubernetes lets the server act as a group only in a user's name"
            );
        }
        ensure!(self.is_full() || !flags.atomic_config, "only a full install has atomic config");
        self.atomic_config =
            self.is_full() && !flags.no_atomic_config && (self.atomic_config || flags.atomic_config);
        self.image = flags.image.or(self.image);
        self.port = flags.port.unwrap_or(self.port);
        self.host_network = flags.host_network.unwrap_or(self.host_network);
        ensure!(
            !self.host_network || self.port != 10250,
            "on the nodes' network, port 10250 is the kubelet's"
        );
        self.archive_secret = flags.archive_secret.or(self.archive_secret).filter(|_| !flags.no_archive);
        ensure!(
            self.archive_secret.is_some() || flags.archive_retention_days.is_none(),
            "--archive-retention-days needs --archive-secret"
        );
        self.cluster_name = flags.cluster_name.or(self.cluster_name);
        self.archive_retention_days = flags.archive_retention_days.or(self.archive_retention_days);
        Ok(self)
    }

    pub fn is_scoped(&self) -> bool {
        !self.namespaces.is_empty()
    }

    pub fn is_full(&self) -> bool {
        !self.is_scoped() && !self.track_only
    }

    /// Whether this configuration gives up a namespace of `old`, or the right to write.
    pub fn is_narrower_than(&self, old: &Self) -> bool {
        let keeps_all = old.is_scoped() && old.namespaces.iter().all(|it| self.namespaces.contains(it));
        self.is_scoped() && !keeps_all || self.track_only && !old.track_only
    }

    /// The server's command-line arguments, which [`Self::of`] reads back.
    pub fn args(&self) -> Vec<String> {
        let mut args = vec![format!("--secure-port={}", self.port)];
        args.extend(self.atomic_config.then(|| "--atomic-config".into()));
        if self.is_scoped() {
            args.push(format!("--namespaces={}", self.namespaces.join(",")));
            args.extend(self.track_only.then(|| "--track-only".into()));
        }
        args.extend(self.users.iter().map(|user| format!("--allow-user={user}")));
        args.extend(self.groups.iter().map(|group| format!("--allow-group={group}")));
        args.extend(self.archive_secret.iter().map(|name| format!("--archive-secret={name}")));
        args.extend(self.cluster_name.iter().map(|name| format!("--cluster-name={name}")));
        args.extend(self.archive_retention_days.map(|days| format!("--archive-retention-days={days}")));
        [args, self.tuning.args.clone()].concat()
    }

    /// Describes the kind of install, and the most that its server is allowed to do.
    pub fn rights(&self) -> String {
        let (namespaces, named) =
            (self.namespaces.join(", "), [&self.users[..], &self.groups].concat().join(", "));
        match (self.is_scoped(), self.track_only) {
            (false, false) => {
                "This is a full install. The server may act as anyone, which equals cluster-admin.".into()
            }
            (false, true) => format!("This is a track-only install. {TRACKER_RIGHTS}."),
            (true, true) => {
                format!("This is a scoped, track-only install, in {namespaces}. {TRACKER_RIGHTS}.")
            }
            (true, false) => format!(
                "This is a scoped install. The server may read everything in {namespaces}, and has all the rights of \
                 the ServiceAccounts there{}{named}. It has no atomic config.",
                if named.is_empty() { "" } else { " and of " }
            ),
        }
    }
}

/// Splits a ServiceAccount's user name into namespace and name. Gives `None` for any other user.
pub fn account(user: &str) -> Option<(&str, &str)> {
    user.strip_prefix("system:serviceaccount:")?.split_once(':')
}

fn object_name(name: &str) -> Result<String> {
    Ok(checked(name)?.into())
}

fn subject_name(name: &str) -> Result<String> {
    ensure!(!name.trim().is_empty(), "the name is empty");
    ensure!(name != "system:masters", "that equals a full install: use --full");
    // The name becomes an argument of the server's container, where the kubelet would expand `$(...)`.
    ensure!(!name.contains("$("), "a name cannot hold \"$(\"");
    if let Some((namespace, _)) = account(name) {
        checked(namespace)?;
    }
    Ok(name.into())
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use serde_json::json;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        flags: Flags,
    }

    /// Installs with each set of flags in turn, reading the last install back from its Deployment.
    fn after(installs: &[&str]) -> Result<Config> {
        installs.iter().try_fold(Config::default(), |last, flags| {
            let pod = json!({"hostNetwork": last.host_network, "containers": [{"args": last.args()}]});
            let live = Config::of(&json!({"spec": {"template": {"spec": pod}}}), last.is_full());
            live.changed_by(
                Command::try_parse_from(["install"].into_iter().chain(flags.split_whitespace()))?.flags,
            )
        })
    }

    const SCOPED: &str = "--namespaces b,a --allow-user CN=alice,O=x --allow-group devs";

    #[test]
    fn an_upgrade_keeps_the_kind_and_the_options() {
        for flags in [
            "",
            "--track-only",
            "--no-atomic-config --port 9443 --host-network",
            SCOPED,
            "--archive-secret archive --cluster-name eu-1 --archive-retention-days 30",
            "--track-only --namespaces a",
        ] {
            assert_eq!(after(&[flags, ""]).unwrap(), after(&[flags]).unwrap(), "{flags}");
        }
    }

    #[test]
    fn an_upgrade_raises_the_memory_limit_of_an_earlier_release_and_keeps_one_that_was_chosen() {
        let is_kept = |limit: &str| {
            let resources =
                json!({"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": limit}});
            let deployment =
                json!({"spec": {"template": {"spec": {"containers": [{"resources": resources}]}}}});
            Config::of(&deployment, true).tuning.resources == Some(resources)
        };
        assert_eq!(["512Mi", "400Mi", "2Gi"].map(is_kept), [false, true, true]);
    }

    #[test]
    fn only_full_gives_back_what_was_taken_away() {
        let same =
            |installs: &[&str], fresh: &str| assert_eq!(after(installs).unwrap(), after(&[fresh]).unwrap());
        same(&["--track-only", "--namespaces a"], "--track-only --namespaces a");
        same(&[SCOPED, "--track-only"], "--track-only --namespaces a,b");
        same(&["--track-only", "--full --namespaces a"], "--namespaces a");
        same(&[SCOPED, "--full"], "");
        same(&["--archive-secret archive", "--no-archive"], "");
        same(&["--no-atomic-config", "--full"], "--no-atomic-config");
        same(&["--no-atomic-config --host-network", "--atomic-config --host-network=false"], "");
    }

    #[test]
    fn what_cannot_work_is_refused() {
        for (installs, why) in [
            (&["--track-only --namespaces a", "--allow-user alice"][..], "acts as no one"),
            (&["--track-only", "--atomic-config"], "only a full install"),
            (&["--allow-user alice"], "need --namespaces"),
            (&["--namespaces a --allow-group devs"], "needs --allow-user"),
            (&["--namespaces a --allow-user alice --allow-group system:masters"], "--full"),
            (&["--namespaces a,,b"], "not a valid name"),
            (&["--archive-retention-days 30"], "needs --archive-secret"),
            (&["--port 10250", "--host-network"], "the kubelet's"),
        ] {
            let error = after(installs).unwrap_err().to_string();
            assert!(error.contains(why), "{error}");
        }
    }

    #[test]
    fn flags_that_were_set_by_hand_stay() {
        let args = ["--secure-port", "9443", "--max-waits", "7", "--log-level=debug"];
        let live =
            Config::of(&json!({"spec": {"template": {"spec": {"containers": [{"args": args}]}}}}), true);
        assert_eq!(live.args(), ["--secure-port=9443", "--max-waits", "7", "--log-level=debug"]);
    }
}
