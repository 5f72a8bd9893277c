//! The aggregated API server.

/// Most of the server's own work is JSON, in many small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    kube_operations::operations_apiserver()
}
