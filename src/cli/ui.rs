//! `kubectl op ui`: a read-only web page on loopback, fed with the user's own credentials.
//!
//! `routes` answers the browser, and a `visit` gathers what one view needs from the `sources`, the
//! `archive` and the `health` of failed targets. All that follows, from `summary` to `html`, is pure.

mod address;
mod archive;
mod attention;
mod axis;
mod detail;
mod effect;
mod gantt;
mod guard;
mod health;
mod html;
mod informer;
mod lanes;
mod refreshed;
mod routes;
mod sources;
mod summary;
mod trouble;
mod visit;

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use tokio::net::TcpListener;

use self::guard::Guard;
use self::sources::Sources;
use super::connection::Connection;
use super::{Exit, output};

pub const EXAMPLES: &str = "\
Examples:
  # Open the page, for every namespace that you may read
  kubectl op ui

  # Read one namespace only
  kubectl op ui -n shop

  # On a remote machine, behind: ssh -L 8042:127.0.0.1:8042
  kubectl op ui --port 8042 --no-open";

#[derive(clap::Args)]
pub struct Args {
    /// The port to listen on, at 127.0.0.1 [default: any that is free]
    #[arg(long, value_name = "PORT")]
    port: Option<u16>,
    /// Print the address, and start no browser
    #[arg(long)]
    no_open: bool,
}

pub async fn run(args: Args, connection: &Connection) -> Result<Exit> {
    let sources = Sources::open(connection)?;
    let port = args.port.unwrap_or(0);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .await
        .with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
    let guard = Guard::new(listener.local_addr()?.port(), secret());
    output::result(&guard.address())?;
    output::note("Whoever has this address on this machine sees what you may. Press Ctrl-C to stop.");

    // Other users can read a browser's command line, so the browser gets a one-time ticket in place of the
    // token.
    let ticket = (!args.no_open).then(secret);
    if let Some(ticket) = &ticket
        && let Err(error) = open::that_detached(guard.address_with(ticket))
    {
        output::note(&format!("No browser could be started ({error}), so open the address yourself."));
    }
    tokio::select! {
        served = axum::serve(listener, routes::router(guard, ticket, sources)) => served?,
        interrupted = tokio::signal::ctrl_c() => interrupted?,
    }
    Ok(Exit::Succeeded)
}

fn secret() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}
