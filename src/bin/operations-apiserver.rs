//! The aggregated API server.

fn main() -> std::process::ExitCode {
    kube_operations::operations_apiserver()
}
