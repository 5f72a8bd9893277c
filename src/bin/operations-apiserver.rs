//! The aggregated API server.

fn main() {}
