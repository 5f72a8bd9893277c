//! The kubectl plugin.

fn main() -> std::process::ExitCode {
    kube_operations::kubectl_op()
}
