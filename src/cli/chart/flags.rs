//! The flags that choose a chart and say how it is rendered. They mean what they mean to `helm upgrade`.

use super::values::Values;

#[derive(clap::Args)]
#[command(next_help_heading = "Chart")]
pub struct Chart {
    /// A chart, as Helm names it: a folder, an archive, REPO/NAME or oci://...
    #[arg(long, value_name = "CHART", requires = "release", conflicts_with_all = ["filename", "kustomize"])]
    chart: Option<String>,
    #[command(flatten)]
    pub(super) values: Values,
    #[command(flatten)]
    options: Options,
    /// Do not create what the chart's crds folders hold
    #[arg(long, requires = "chart", conflicts_with_all = ["filename", "kustomize"])]
    pub(super) skip_crds: bool,
    /// Do not run the chart's install and upgrade hooks
    #[arg(long, requires = "chart", conflicts_with_all = ["filename", "kustomize"])]
    pub(super) no_hooks: bool,
    /// Do not print the chart's NOTES.txt after a success
    #[arg(long, hide_short_help = true, requires = "chart", conflicts_with_all = ["filename", "kustomize"])]
    pub hide_notes: bool,
}

// These flags are only passed on to Helm. A doc comment would replace the command's own summary.
#[derive(clap::Args)]
#[group(id = "helm_options", requires = "chart", conflicts_with_all = ["filename", "kustomize"])]
struct Options {
    /// The version of the chart [default: the latest]
    #[arg(long, value_name = "VERSION")]
    version: Option<String>,
    /// The repository in which to look for the chart
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// Also consider development versions of the chart
    #[arg(long, hide_short_help = true)]
    devel: bool,
    /// Fetch the chart's dependencies if they are missing
    #[arg(long, hide_short_help = true)]
    dependency_update: bool,
    /// The user name for the chart's repository
    #[arg(long, hide_short_help = true, value_name = "NAME")]
    username: Option<String>,
    /// The password for the chart's repository
    #[arg(long, hide_short_help = true)]
    password: Option<String>,
    /// Send those credentials to other domains too
    #[arg(long, hide_short_help = true)]
    pass_credentials: bool,
    /// The certificate authority of the chart's repository
    #[arg(long, hide_short_help = true, value_name = "FILE")]
    ca_file: Option<String>,
    /// A client certificate for the chart's repository
    #[arg(long, hide_short_help = true, value_name = "FILE")]
    cert_file: Option<String>,
    /// The key of that client certificate
    #[arg(long, hide_short_help = true, value_name = "FILE")]
    key_file: Option<String>,
    /// Do not check the repository's certificate; Helm calls this --insecure-skip-tls-verify
    #[arg(long, hide_short_help = true)]
    chart_insecure_skip_tls_verify: bool,
    /// Fetch the chart over HTTP without TLS
    #[arg(long, hide_short_help = true)]
    plain_http: bool,
    /// Check the chart's signature
    #[arg(long, hide_short_help = true)]
    verify_chart: bool,
    /// The public keys for --verify-chart
    #[arg(long, hide_short_help = true, value_name = "FILE")]
    keyring: Option<String>,
    /// Do not check the values against the chart's schema
    #[arg(long, hide_short_help = true)]
    skip_schema_validation: bool,
    /// Let templates look up host names
    #[arg(long, hide_short_help = true)]
    enable_dns: bool,
    /// Add the notes of subcharts to the chart's own
    #[arg(long, hide_short_help = true)]
    render_subchart_notes: bool,
    /// What rewrites the rendered manifests: a plugin in Helm 4, a program in Helm 3
    #[arg(long, value_name = "NAME")]
    post_renderer: Option<String>,
    /// An argument for the post-renderer; can be repeated
    #[arg(long, hide_short_help = true, value_name = "ARGUMENT", allow_hyphen_values = true)]
    post_renderer_args: Vec<String>,
}

fn switches<const N: usize>(switches: [(&str, bool); N]) -> impl Iterator<Item = String> {
    switches.into_iter().filter(|(_, is_on)| *is_on).map(|(name, _)| format!("--{name}"))
}

impl Chart {
    pub fn is_given(&self) -> bool {
        self.chart.is_some()
    }

    pub(super) fn reference(&self) -> &str {
        self.chart.as_deref().unwrap_or_default()
    }

    pub(super) fn is_from_repository(&self) -> bool {
        self.options.repo.is_some()
    }

    /// The flags with which Helm finds and loads the chart.
    pub(super) fn loading_flags(&self) -> impl Iterator<Item = String> {
        let it = &self.options;
        let values = [
            ("version", &it.version),
            ("repo", &it.repo),
            ("username", &it.username),
            ("password", &it.password),
            ("ca-file", &it.ca_file),
            ("cert-file", &it.cert_file),
            ("key-file", &it.key_file),
            ("keyring", &it.keyring),
        ];
        let values =
            values.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?)));
        values.chain(switches([
            ("devel", it.devel),
            ("dependency-update", it.dependency_update),
            ("pass-credentials", it.pass_credentials),
            ("insecure-skip-tls-verify", it.chart_insecure_skip_tls_verify),
            ("plain-http", it.plain_http),
            ("verify", it.verify_chart),
            ("skip-schema-validation", it.skip_schema_validation),
        ]))
    }

    /// The flags that change what Helm makes of the chart.
    pub(super) fn rendering_flags(&self) -> impl Iterator<Item = String> {
        let it = &self.options;
        let renderer = it.post_renderer.iter().map(|name| format!("--post-renderer={name}"));
        let arguments =
            it.post_renderer_args.iter().map(|argument| format!("--post-renderer-args={argument}"));
        let others =
            switches([("enable-dns", it.enable_dns), ("render-subchart-notes", it.render_subchart_notes)]);
        renderer.chain(arguments).chain(others)
    }
}
