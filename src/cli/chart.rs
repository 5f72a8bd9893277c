//! Renders a chart with the user's own Helm, as `helm upgrade --install` would.

mod definitions;
mod digest;
mod flags;
mod helm;
mod history;
mod values;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};

pub use self::flags::Chart;
pub use self::history::add_revisions_by_helm;
use self::history::{Previous, WITHOUT_LAST_VALUES};
use super::connection::Connection;
use super::files::Manifest;
use super::output;
use crate::api::ReleaseOptions;
use crate::client::Client;
use crate::helm::{DEPLOYED, MOST_STORED_BYTES, Record};

/// A chart, rendered as the next revision of a release.
pub struct Rendering {
    pub manifests: Vec<Manifest>,
    /// Helm's record of the revision. A preview that was rendered without the cluster has an empty one.
    pub record: Record,
    /// The number that the templates saw as `.Release.Revision`.
    pub number: u32,
    pub changes_values: bool,
}

impl Rendering {
    /// The record as the server takes it.
    pub fn encoded_record(&self) -> String {
        let encoded = self.record.encode();
        if encoded.len() <= MOST_STORED_BYTES {
            return encoded;
        }
        output::note(
            "Warning: Helm's record would be too large for a Secret, so the chart's files are left out of it",
        );
        let mut smaller = self.record.clone();
        smaller.drop_chart_files();
        smaller.encode()
    }
}

/// All that Helm needs to render one revision.
struct Renderer<'a> {
    chart: &'a Chart,
    name: &'a str,
    previous: &'a Previous,
    client: &'a Client,
    connection: &'a Connection,
}

impl Chart {
    /// Renders the chart as the release's next revision. CRDs that the cluster lacks are created first, or in
    /// a dry run are added to the manifests.
    pub async fn render(
        &self,
        release: &ReleaseOptions,
        flags: &super::options::Submitting,
        client: &Client,
        connection: &Connection,
        is_dry_run: bool,
    ) -> Result<Rendering> {
        let previous = &Previous::read(release, flags.name.as_deref(), client, connection).await?;
        let check_values = |keeps_last_values: bool| match &previous.values_unknown {
            Some(why) if keeps_last_values && !self.values.reset_values => {
                bail!(
                    "the last values of release {} are not known, since {why}; {WITHOUT_LAST_VALUES}",
                    release.name
                )
            }
            _ => Ok(()),
        };
        check_values(self.values.keep_the_last())?;
        let renderer = Renderer { chart: self, name: &release.name, previous, client, connection };
        let (manifests, record) = renderer.render(is_dry_run, flags.requires_approval()).await?;
        // As in Helm, a values file with nothing in it counts as no values.
        check_values(!record.has_values())?;
        if previous.has_lost_values && !record.has_values() && !self.values.reset_values {
            output::note("Warning: the release has kept no values, so the chart's defaults are used");
        }
        let changes_values = record.values() != previous.record.values();
        Ok(Rendering { manifests, record, number: previous.next_number, changes_values })
    }
}

impl Renderer<'_> {
    async fn render(&self, is_dry_run: bool, requires_approval: bool) -> Result<(Vec<Manifest>, Record)> {
        let mut rendered = self.dry_run();
        let may_have_definitions =
            |record: &Record| definitions::may_be_in(record, Path::new(self.chart.reference()));
        // A dry run leaves out the `crds` folders of subcharts, and may fail until their CRDs exist.
        if !self.chart.skip_crds && rendered.as_ref().map_or(true, |(record, _)| may_have_definitions(record))
        {
            let template = match self.template(false).or_else(|_| self.template(true)) {
                Ok(template) => template,
                Err(error) => return Err(rendered.err().unwrap_or(error)),
            };
            let absent = definitions::absent(&template.definitions, self.client).await?;
            match (&rendered, absent.is_empty(), is_dry_run) {
                (_, true, _) => {}
                (_, _, false) => {
                    definitions::create(&absent, requires_approval, self.client, self.connection).await?;
                    rendered = self.dry_run();
                }
                (Ok((record, _)), ..) => {
                    let manifests = helm::manifests(record, self.chart.no_hooks)?;
                    return Ok(([absent, manifests].concat(), record.clone()));
                }
                (Err(_), ..) => {
                    output::note(
                        "Warning: the chart's CRDs do not exist yet, so it is rendered without the cluster, and as revision 1",
                    );
                    let templates = helm::without_unused_hooks(template.templates, self.chart.no_hooks);
                    return Ok(([absent, templates].concat(), Record::default()));
                }
            }
        }
        let (record, warnings) = rendered?;
        // Helm warns of CRDs in any dry run of an install, though they exist by now.
        warnings.lines().filter(|line| !line.contains("contains CRDs")).for_each(output::note);
        Ok((helm::manifests(&record, self.chart.no_hooks)?, record))
    }

    fn template(&self, is_live: bool) -> Result<helm::Files> {
        let folder = temporary_folder()?;
        let mut template = helm::command("template");
        template.arg("--include-crds").arg("--output-dir").arg(folder.path());
        template.args((self.previous.next_number > 1).then_some("--is-upgrade"));
        if is_live {
            // Helm 3 asks the cluster for its capabilities only when it validates.
            template.args(helm::is_version_3()?.then_some("--validate"));
            self.use_cluster(&mut template)?;
        }
        self.pass_last_values(&mut template, folder.path())?;
        self.run(template)?;
        helm::Files::read(folder.path())
    }

    /// Renders the chart by a dry run of an install or upgrade, and returns its record and Helm's warnings. Helm gets a
    /// storage in memory that holds only the revision before, from which it takes the number and the last values.
    fn dry_run(&self) -> Result<(Record, String)> {
        let is_upgrade = self.previous.next_number > 1;
        let mut previous = self.previous.record.outline();
        (previous.name, previous.namespace) = (self.name.into(), self.client.namespace().into());
        (previous.version, previous.info.status) = (self.previous.next_number - 1, DEPLOYED.into());
        previous.ensure_chart();
        let folder = temporary_folder()?;
        let storage = folder.path().join("storage");
        std::fs::write(
            &storage,
            helm::as_yaml(&serde_json::to_string(is_upgrade.then_some(previous).as_slice())?),
        )?;

        let mut dry_run = helm::command(if is_upgrade { "upgrade" } else { "install" });
        dry_run.env("HELM_DRIVER", "memory").env("HELM_MEMORY_DRIVER_DATA", storage);
        // The server dry-runs every manifest, so Helm need not fetch the cluster's schemas to check them.
        dry_run.args(["--output=json", "--disable-openapi-validation"]).args(self.chart.rendering_flags());
        if is_upgrade {
            dry_run.args(self.chart.values.reuse_flag());
        } else {
            self.pass_last_values(&mut dry_run, folder.path())?;
        }
        self.use_cluster(&mut dry_run)?;
        let printed = self.run(dry_run)?;
        Ok((helm::parse_record(&printed.text)?, printed.warnings))
    }

    /// Only `helm upgrade` knows a previous revision. Other commands get its values in a file, before the given ones.
    fn pass_last_values(&self, helm: &mut Command, folder: &Path) -> Result<()> {
        let last_values = self.previous.record.values();
        if self.chart.values.keep_the_last() && !last_values.is_null() {
            let file = folder.join("last-values");
            std::fs::write(&file, helm::as_yaml(&last_values.to_string()))?;
            helm.arg("--values").arg(file);
        }
        Ok(())
    }

    fn use_cluster(&self, helm: &mut Command) -> Result<()> {
        // Helm reads each object of a dry run, and its default rate limit would make a large chart wait.
        helm.args(["--dry-run=server", "--take-ownership", "--qps=1000", "--burst-limit=2000"]);
        self.connection.configure_helm(helm)
    }

    fn run(&self, mut command: Command) -> Result<helm::Output> {
        let input = self.chart.values.pass_to(&mut command)?;
        command.arg(format!("--namespace={}", self.client.namespace())).args(self.chart.loading_flags());
        helm::run(command.args(["--", self.name, self.chart.reference()]), &input)
    }
}

/// A folder that only this user can read, since values and rendered Secrets go into it.
fn temporary_folder() -> Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.tempdir().context("cannot make a temporary folder for Helm")
}
