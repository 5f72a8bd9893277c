//! The flags that tune Operations.

#[derive(Clone, Debug, clap::Args)]
pub struct Settings {
    /// A name that no other live replica has. One that restarts under its old name resumes its
    /// Operations at once [default: random]
    #[arg(long, env = "POD_NAME", value_name = "NAME")]
    pub replica_name: Option<String>,

    /// The most that spec.timeoutSeconds may be
    #[arg(long, default_value_t = 86_400, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    pub max_timeout_seconds: u32,

    /// How long a finished Operation is kept unless its spec says otherwise
    #[arg(long, default_value_t = 604_800, value_name = "SECONDS")]
    pub default_ttl_seconds: u32,

    /// How many finished Operations a namespace keeps; the oldest go first
    #[arg(long, default_value_t = 1000, value_name = "COUNT")]
    pub max_finished_per_namespace: usize,

    /// How long a finished Operation is spared by the limits on counts and bytes
    #[arg(long, default_value_t = 3600, value_name = "SECONDS")]
    pub min_retention_seconds: u32,

    /// How much the server may keep in etcd; the heaviest namespace's oldest history goes first
    #[arg(long, default_value_t = 512 << 20, value_name = "BYTES")]
    pub max_stored_bytes: usize,

    /// How much one namespace may keep in etcd; its oldest history goes first
    #[arg(long, default_value_t = 128 << 20, value_name = "BYTES")]
    pub max_stored_bytes_per_namespace: usize,

    /// How much of a replica's memory all records may take; the heaviest namespace's oldest Operations go first
    #[arg(long, default_value_t = 96 << 20, value_name = "BYTES")]
    pub max_cached_bytes: usize,

    /// How many observed Operations a namespace keeps; the oldest go first
    #[arg(long, default_value_t = 1000, value_name = "COUNT")]
    pub max_observed_per_namespace: usize,

    /// How much all observed Operations may store; the heaviest namespace's oldest go first
    #[arg(long, default_value_t = 64 << 20, value_name = "BYTES")]
    pub max_observed_bytes: usize,

    /// How much of a replica's memory the watches of targets may take before the heaviest namespaces' wait
    #[arg(long, default_value_t = 96 << 20, value_name = "BYTES")]
    pub max_watched_bytes: usize,
}
