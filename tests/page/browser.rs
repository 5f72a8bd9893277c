//! Headless Chromium, driven over the WebDriver protocol. The benchmark uses it too.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use sandbox::{Port, Process, Sandbox};
use serde_json::{Value, json};

/// Generous, since the machine may be loaded.
const PATIENCE: Duration = Duration::from_secs(120);
/// With these it talks to nothing but the page.
const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1280,900",
];

pub struct Browser {
    agent: ureq::Agent,
    /// The URL of the WebDriver session.
    session: String,
    _driver: (Process, Port),
}

/// Chromium and its driver.
pub fn programs() -> Result<[PathBuf; 2]> {
    let find = |variable: &str, names: &[&str]| {
        let folders = Vec::from_iter(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        let mut on_path = names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
        let found = std::env::var_os(variable).map(PathBuf::from).or_else(|| on_path.find(|it| it.is_file()));
        found.with_context(|| format!("{} is not on PATH: install it, or set {variable}", names[0]))
    };
    Ok([
        find("CHROMIUM", &["chromium", "chromium-browser", "google-chrome"])?,
        find("CHROMEDRIVER", &["chromedriver"])?,
    ])
}

impl Browser {
    /// It runs among the sandbox's processes, so it ends when they do.
    pub fn start(sandbox: &Sandbox) -> Result<Self> {
        let ([chromium, driver], port) = (programs()?, Port::reserve()?);
        let name = format!("chromium-{}", port.number);
        let mut command = Command::new(driver);
        command.arg(format!("--port={}", port.number)).env("TMPDIR", sandbox.dir());
        let process = sandbox.run(&name, command)?;

        let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None);
        let agent = config.timeout_global(Some(PATIENCE)).build().new_agent();
        let root = format!("http://127.0.0.1:{}", port.number);
        until("chromedriver answers", || Ok(agent.get(format!("{root}/status")).call().is_ok()))?;

        let mut flags = Vec::from(FLAGS.map(String::from));
        flags.push(format!("--user-data-dir={}", sandbox.dir().join(name).display()));
        // Chromium refuses to run as root with its own sandbox.
        let owner = std::os::unix::fs::MetadataExt::uid(&sandbox.dir().metadata()?);
        flags.extend((owner == 0).then(|| "--no-sandbox".into()));
        let wanted = json!({
            "goog:chromeOptions": {"binary": chromium, "args": flags},
            "goog:loggingPrefs": {"browser": "WARNING"},
            "timeouts": {"script": PATIENCE.as_millis()},
        });
        let mut browser = Self { agent, session: format!("{root}/session"), _driver: (process, port) };
        let opened = browser.send("", json!({"capabilities": {"alwaysMatch": wanted}}))?;
        browser.session += &format!("/{}", opened["sessionId"].as_str().context("no session was opened")?);
        Ok(browser)
    }

    /// Sends one command of the protocol.
    pub fn send(&self, path: &str, body: Value) -> Result<Value> {
        let mut reply = self.agent.post(format!("{}{path}", self.session)).send(body.to_string())?;
        let mut answer: Value = serde_json::from_str(&reply.body_mut().read_to_string()?)?;
        ensure!(reply.status().is_success(), "{path}: {}", answer["value"]["message"]);
        Ok(answer["value"].take())
    }

    /// Returns once the document has loaded.
    pub fn go(&self, url: &str) -> Result<()> {
        self.send("/url", json!({"url": url})).map(drop)
    }

    /// The value of a JavaScript expression, or of the promise that it gives.
    pub fn evaluate(&self, expression: &str) -> Result<Value> {
        self.send("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.agent.delete(&self.session).call();
    }
}

pub fn until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !holds()? {
        ensure!(began.elapsed() < PATIENCE, "timed out waiting until {what}");
        std::thread::sleep(
            (began.elapsed() / 10).clamp(Duration::from_millis(5), Duration::from_millis(250)),
        );
    }
    Ok(())
}
