//! What a test does in the browser, and what it expects to see there.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use serde_json::{Value, json};

use crate::browser::{Browser, until};
use crate::cluster::CLUSTER;

pub const ENTER: &str = "\u{e007}";
pub const TAB: &str = "\u{e004}";

/// One Chromium is much cheaper than one for each test, so the tests take turns.
static BROWSER: LazyLock<Mutex<Browser>> =
    LazyLock::new(|| Mutex::new(Browser::start(&CLUSTER.sandbox).unwrap()));

pub struct Tab(MutexGuard<'static, Browser>);

impl Tab {
    pub fn open(url: &str) -> Self {
        let tab = Self(BROWSER.lock().unwrap_or_else(PoisonError::into_inner));
        tab.0.go("about:blank").unwrap();
        tab.take_console();
        tab.go(url);
        tab
    }

    /// Returns once the script has had its first update.
    #[track_caller]
    pub fn go(&self, url: &str) {
        self.0.go(url).unwrap();
        self.wait("document.documentElement.dataset.connection == 'live'");
    }

    #[track_caller]
    pub fn evaluate(&self, expression: &str) -> Value {
        self.0.evaluate(expression).unwrap()
    }

    /// A script that is cut short by a navigation counts as not yet true.
    #[track_caller]
    pub fn wait(&self, condition: &str) {
        if let Err(error) = until(condition, || Ok(self.0.evaluate(condition).is_ok_and(|it| it == true))) {
            panic!("{error}; the page says:\n{}", self.evaluate("document.body.innerText").as_str().unwrap());
        }
    }

    /// Waits until an element that can be seen has all of these texts.
    #[track_caller]
    pub fn sees(&self, selector: &str, texts: &[&str]) {
        let has_texts = format!("{}.every(text => it.textContent.includes(text))", json!(texts));
        self.wait(&format!("{}.some(it => it.checkVisibility() && {has_texts})", all(selector)));
    }

    #[track_caller]
    pub fn sees_no(&self, selector: &str) {
        self.wait(&format!("!{}.some(it => it.checkVisibility())", all(selector)));
    }

    /// Waits until the list of Operations has just these, in any order.
    #[track_caller]
    pub fn lists(&self, names: &[&str]) {
        let listed = format!("{}.map(it => it.textContent).sort().join()", all("#list strong a"));
        self.wait(&format!("{listed} == {}.sort().join()", json!(names)));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.wait(&format!("{}.length > 0", all(selector)));
        let found = self.0.send("/element", json!({"using": "css selector", "value": selector})).unwrap();
        let id = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.0.send(&format!("/element/{id}/click"), json!({})).unwrap();
    }

    pub fn press(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.0.send("/actions", json!({"actions": [keyboard]})).unwrap();
    }

    /// Sends a command of the DevTools protocol.
    pub fn devtools(&self, command: &str, parameters: Value) {
        self.0.send("/goog/cdp/execute", json!({"cmd": command, "params": parameters})).unwrap();
    }

    /// No script has failed, and nothing has broken the content security policy.
    #[track_caller]
    pub fn has_a_clean_console(&self) {
        assert_eq!(self.take_console(), json!([]));
    }

    fn take_console(&self) -> Value {
        self.0.send("/se/log", json!({"type": "browser"})).unwrap()
    }

    #[track_caller]
    pub fn fits_a_phone(&self) {
        let phone = json!({"width": 320, "height": 740, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", phone);
        self.wait("innerWidth == 320 && document.documentElement.scrollWidth <= 320");
        self.devtools("Emulation.clearDeviceMetricsOverride", json!({}));
    }
}

fn all(selector: &str) -> String {
    format!("[...document.querySelectorAll({})]", json!(selector))
}
