//! Free loopback ports that stay free while their program restarts.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};

use anyhow::{Context, Result};

/// Below the range from which the kernel picks ports for outgoing connections.
const RANGE: std::ops::Range<u16> = 20000..30000;

/// A port of 127.0.0.1 that no other sandbox takes while this is held.
pub struct Port {
    /// The port.
    pub number: u16,
    /// Holding the UDP port of the same number keeps other sandboxes off the TCP one.
    _claim: UdpSocket,
}

impl Port {
    /// Finds a free one.
    pub fn reserve() -> Result<Self> {
        let claim = |number| {
            let claim = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
            Some(Self { number, _claim: claim })
        };
        (0..1000).find_map(|_| claim(rand::random_range(RANGE))).context("found no free port on 127.0.0.1")
    }

    pub(crate) fn url(&self, scheme: &str) -> String {
        format!("{scheme}://127.0.0.1:{}", self.number)
    }
}
