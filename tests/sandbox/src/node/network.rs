//! What the pods of the simulated node answer over HTTP.
//!
//! kube-apiserver has this as its `HTTP_PROXY`, so a request through a pod's proxy ends here and never leaves the machine.

use std::net::Ipv4Addr;

use anyhow::Result;
use k8s_openapi::jiff::Timestamp;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::{Client, Port, Task};

pub(crate) fn start(admin: &Client, port: &Port) -> Result<Task> {
    let (listener, admin) = (std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port.number))?, admin.clone());
    listener.set_nonblocking(true)?;
    Ok(Task::spawn(async move {
        let Ok(listener) = TcpListener::from_std(listener) else { return };
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(answer(admin.clone(), stream));
        }
    }))
}

/// A pod answers on the ports that it declares, with the code in its variable `HTTP_STATUS`, or else with 200. At
/// `/metrics` it reports one such answer a second. Any other connection is closed.
async fn answer(admin: Client, mut stream: TcpStream) -> Option<()> {
    let (mut lines, mut uri) = (BufReader::new(&mut stream).lines(), None);
    while let Some(line) = lines.next_line().await.ok()?.filter(|line| !line.is_empty()) {
        uri = uri.or(line.strip_prefix("X-Forwarded-Uri: ").map(String::from));
    }
    let (address, path) = uri.as_deref()?.split_once("/proxy")?;
    let (pod, port) = address.rsplit_once(':')?;
    let container = admin.request("GET", pod).exchange().await.body["spec"]["containers"][0].clone();
    container["ports"].as_array()?.iter().find(|it| it["containerPort"].as_u64() == port.parse().ok())?;
    let variable = container["env"].as_array().into_iter().flatten().find(|it| it["name"] == "HTTP_STATUS");
    let code = variable.and_then(|it| it["value"].as_str()).unwrap_or("200");
    let (code, body) = match path {
        "/metrics" => {
            ("200", format!("http_requests_total{{code=\"{code}\"}} {}\n", Timestamp::now().as_second()))
        }
        _ => (code, String::new()),
    };
    let head =
        format!("HTTP/1.1 {code} \r\nContent-Type: text/plain; version=0.0.4\r\nConnection: close\r\n\r\n");
    stream.write_all((head + &body).as_bytes()).await.ok()
}
