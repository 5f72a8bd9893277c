//! A loopback proxy for GET requests that can be cut, and can answer some paths itself.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

pub struct Proxy {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    is_cut: bool,
    /// A part of the path, and the status and body to answer with.
    answer: Option<(&'static str, u16, String)>,
    connections: Vec<TcpStream>,
}

impl Proxy {
    pub fn to(upstream: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = proxy.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || relay(client, upstream, &state));
            }
        });
        proxy
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Ends every connection, and each new one at once.
    pub fn cut(&self) {
        let mut state = self.state.lock().unwrap();
        state.is_cut = true;
        state.connections.drain(..).for_each(|it| drop(it.shutdown(Shutdown::Both)));
    }

    pub fn answer(&self, path: &'static str, status: u16, body: &str) {
        self.state.lock().unwrap().answer = Some((path, status, body.into()));
    }

    /// From now on it passes everything on.
    pub fn mend(&self) {
        let mut state = self.state.lock().unwrap();
        (state.is_cut, state.answer) = (false, None);
    }
}

fn relay(mut client: TcpStream, port: u16, state: &Mutex<State>) -> io::Result<()> {
    let mut upstream = TcpStream::connect(("127.0.0.1", port))?;
    match &mut *state.lock().unwrap() {
        State { is_cut: true, .. } => return Ok(()),
        State { connections, .. } => connections.extend([client.try_clone()?, upstream.try_clone()?]),
    }
    let (mut from, mut to) = (upstream.try_clone()?, client.try_clone()?);
    thread::spawn(move || {
        let _ = io::copy(&mut from, &mut to);
        to.shutdown(Shutdown::Both)
    });

    // For the Host and the Origin.
    let (here, there) = (client.local_addr()?.to_string(), upstream.peer_addr()?.to_string());
    let mut lines = BufReader::new(client.try_clone()?).lines().map_while(Result::ok);
    while let Some(request) = lines.next() {
        let headers = lines.by_ref().take_while(|line| !line.is_empty());
        let headers = String::from_iter(headers.map(|line| line.replace(&here, &there) + "\r\n"));
        let answer = state.lock().unwrap().answer.clone().filter(|(path, ..)| request.contains(path));
        match answer {
            Some((_, status, body)) => {
                write!(client, "HTTP/1.1 {status} \r\ncontent-length: {}\r\n\r\n{body}", body.len())?
            }
            None => write!(upstream, "{request}\r\n{headers}\r\n")?,
        }
    }
    upstream.shutdown(Shutdown::Both)
}
