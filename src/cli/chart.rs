//! Renders a chart with the user's own Helm, as `helm install` or `helm upgrade` would.

mod definitions;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use ring::digest;
use serde_json::Value;

use super::connection::Connection;
use super::files::{self, Manifest};
use super::{output, releases};
use crate::api::{ReleaseOptions, RevisionAction};
use crate::client::{Call, Client, checked};

/// Helm prints this before each file.
const SOURCE: &str = "\n---\n# Source: ";
/// Links to folders are followed, as Helm follows them, so they could form a loop.
const DEEPEST_FOLDER: usize = 20;

#[derive(clap::Args)]
#[command(next_help_heading = "Chart")]
pub struct Chart {
    /// A chart, as Helm names it: a folder, an archive, REPO/NAME or oci://...
    #[arg(long, value_name = "CHART", requires = "release", conflicts_with_all = ["filename", "kustomize"])]
    chart: Option<String>,
    /// A file of values, or - for standard input; can be repeated
    #[arg(long, value_name = "FILE", requires = "chart")]
    values: Vec<PathBuf>,
    /// A value, as for Helm; can be repeated
    #[arg(long, value_name = "KEY=VALUE", requires = "chart")]
    set: Vec<String>,
    /// The version of the chart [default: the latest]
    #[arg(long, value_name = "VERSION", requires = "chart")]
    version: Option<String>,
}

struct Rendered {
    /// From the `crds` folders, which are no part of the release.
    definitions: Vec<Manifest>,
    templates: Vec<Manifest>,
}

impl Chart {
    pub fn is_given(&self) -> bool {
        self.chart.is_some()
    }

    fn reference(&self) -> &str {
        self.chart.as_deref().unwrap_or_default()
    }

    /// The manifests of the release. Absent CRDs are created first, or in a dry run are among the manifests.
    pub async fn render(
        &self,
        release: &ReleaseOptions,
        client: &Client,
        connection: &Connection,
        is_dry_run: bool,
    ) -> Result<Vec<Manifest>> {
        let is_upgrade = is_upgrade(release, client).await?;
        // Helm 3 asks the cluster for its capabilities only when it validates.
        let is_helm_3 = run(helm().args(["version", "--template={{.Version}}"]), &[])?.starts_with("v3.");
        let template = |is_live: bool| {
            let mut helm = helm();
            helm.args(["template", "--include-crds", "--skip-tests"])
                .arg(format!("--namespace={}", client.namespace()));
            helm.args(is_upgrade.then_some("--is-upgrade"));
            if is_live {
                helm.args(["--dry-run=server", "--take-ownership"]).args(is_helm_3.then_some("--validate"));
                connection.configure_helm(&mut helm)?;
            }
            self.template(helm, &release.name)
        };
        let live = template(true);
        let absent = match &live {
            Ok(rendered) => definitions::absent(&rendered.definitions, client).await?,
            // Helm cannot check objects of a kind that the chart has yet to define.
            Err(_) => {
                definitions::absent(&template(false).map(|it| it.definitions).unwrap_or_default(), client)
                    .await?
            }
        };
        if absent.is_empty() {
            return Ok(live?.templates);
        }
        if !is_dry_run {
            definitions::create(&absent, client).await?;
            return Ok(template(true)?.templates);
        }
        let rendered = live.or_else(|_| {
            output::note("Warning: the chart's CRDs do not exist yet, so it is rendered without the cluster");
            template(false)
        });
        Ok([absent, rendered?.templates].concat())
    }

    fn template(&self, mut helm: Command, name: &str) -> Result<Rendered> {
        let mut input = Vec::new();
        for path in &self.values {
            // Helm may run more than once, and a pipe gives its values only once.
            if path == Path::new("-") || path.exists() && !path.is_file() {
                ensure!(input.is_empty(), "only one --values can be a pipe");
                input = files::bytes(path)?;
                helm.arg("--values=-");
            } else {
                helm.arg("--values").arg(path);
            }
        }
        helm.args(self.set.iter().map(|value| format!("--set={value}")));
        helm.args(self.version.iter().map(|version| format!("--version={version}")));
        split(&run(helm.args(["--", name, self.reference()]), &input)?)
    }

    /// Stands for all that the manifests are made from, so that a repeat is known even if they hold random values.
    pub fn digest(&self, flags: &str) -> Result<String> {
        let (mut context, chart) = (digest::Context::new(&digest::SHA256), Path::new(self.reference()));
        let mut add = |bytes: &[u8]| context.update(digest::digest(&digest::SHA256, bytes).as_ref());
        add(format!("{:?}", (&self.set, flags)).as_bytes());
        for path in &self.values {
            let is_url = path.to_string_lossy().contains("://");
            add(&if is_url { path.as_os_str().as_encoded_bytes().into() } else { files::bytes(path)? });
        }
        if chart.exists() {
            add_files(chart, DEEPEST_FOLDER, &mut add)
                .with_context(|| format!("cannot read {}", chart.display()))?;
        } else {
            let mut helm = helm();
            helm.args(["show", "chart"])
                .args(self.version.iter().map(|version| format!("--version={version}")));
            add(run(helm.args(["--", self.reference()]), &[])?.as_bytes());
        }
        Ok(hex::encode(context.finish()))
    }
}

/// Hidden files, such as those of version control, differ between checkouts of one chart.
fn add_files(path: &Path, depth: usize, add: &mut impl FnMut(&[u8])) -> Result<()> {
    if !path.is_dir() {
        add(&std::fs::read(path)?);
        return Ok(());
    }
    ensure!(depth > 0, "its folders are nested too deep");
    let mut names = path.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort();
    for name in names {
        add(name.as_encoded_bytes());
        add_files(&path.join(name), depth - 1, add)?;
    }
    Ok(())
}

async fn is_upgrade(release: &ReleaseOptions, client: &Client) -> Result<bool> {
    let history =
        releases::find(client, &release.name).await?.map(|it| it.status.history).unwrap_or_default();
    let has_been_installed = history.iter().any(|it| it.restorable || it.action == RevisionAction::Upgrade);
    if has_been_installed || !release.adopt {
        return Ok(has_been_installed);
    }
    let call = Call::get(format!("/api/v1/namespaces/{}/secrets", checked(client.namespace())?));
    let call = call
        .query("labelSelector", &format!("owner=helm,name={}", checked(&release.name)?))
        .query("limit", "1");
    let records =
        client.send::<Value>(&call).await.context("cannot look for Helm's record of the release")?.1;
    Ok(records["items"][0].is_object())
}

fn helm() -> Command {
    Command::new("helm")
}

fn run(helm: &mut Command, input: &[u8]) -> Result<String> {
    let started = helm.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = started.context("--chart needs helm on the PATH")?;
    let stdin = child.stdin.take();
    let output = std::thread::scope(|scope| {
        // If Helm ends early, its own message says why.
        scope.spawn(move || stdin.map(|mut stdin| stdin.write_all(input)));
        child.wait_with_output()
    })?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "helm failed: {}", complaint.trim().trim_start_matches("Error: "));
    complaint.lines().for_each(output::note);
    Ok(String::from_utf8(output.stdout)?)
}

fn split(text: &str) -> Result<Rendered> {
    let mut rendered = Rendered { definitions: Vec::new(), templates: Vec::new() };
    for file in format!("\n{text}").split(SOURCE).skip(1) {
        let (source, text) = file.split_once('\n').unwrap_or((file, ""));
        // The path is CHART, then charts/NAME for each subchart, and then the folder.
        let folder = source.split('/').skip(1).step_by(2).find(|it| *it != "charts");
        let list = if folder == Some("crds") { &mut rendered.definitions } else { &mut rendered.templates };
        // The split has taken the last line's end, which counts in a block of text.
        list.extend(files::parse(format!("{text}\n").as_bytes(), source)?);
    }
    Ok(rendered)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_crds_folders_are_apart() {
        let file = |source: &str| format!("---\n# Source: {source}\nkind: A\n---\nkind: B\n");
        let sources = [
            "a/crds/x.yaml",
            "a/charts/crds/crds/x.yaml",
            "a/templates/crds/x.yaml",
            "a/charts/crds/templates/x.yaml",
        ];
        let rendered = split(&format!("Pulled: a\n{}", sources.map(file).concat())).unwrap();
        let source = |it: &Manifest| it.origin.split(':').next().unwrap().to_owned();
        assert_eq!(
            Vec::from_iter(rendered.definitions.iter().map(source)),
            [0, 0, 1, 1].map(|it| sources[it])
        );
        assert_eq!(Vec::from_iter(rendered.templates.iter().map(source)), [2, 2, 3, 3].map(|it| sources[it]));
    }
}
