//! The parsers that read what users send, compiled from the product's own files.

#[path = "../../../src"]
mod product {
    pub mod manifest;
    pub mod server {
        pub mod syntax;
    }
}

pub use product::manifest;
pub use product::server::syntax;
