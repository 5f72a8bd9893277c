//! The cards, which follow their targets.

use serde_json::json;

use crate::cluster::{Namespace, applying, config_map, deployment, page};
use crate::tab::Tab;

#[test]
#[ignore = "needs Chromium"]
fn a_card_stays_in_any_period_until_its_target_is_well_or_gone() {
    let namespace = Namespace::create("attention");
    let names = Vec::from_iter((0..9).map(|number| format!("app-{number}")));
    names.iter().for_each(|name| namespace.submit(name, applying(deployment(name, "app:missing"))));
    for name in &names {
        namespace.until_blocked(name);
        namespace.cancel(name);
    }
    let page = page(&[]);
    // No Operation has ended within a period that begins in the future.
    let tab = Tab::open(&format!("{}?namespace=attention&since=2999-01-01", page.address));
    let has_cards =
        |count: usize| tab.wait(&format!("document.querySelectorAll('#attention li').length == {count}"));
    tab.sees(".total.Failed", &["9"]);
    has_cards(8);
    tab.click("#attention .left-out a");
    has_cards(9);
    tab.sees("#attention li", &["deployment/app-0", "ImagePullBackOff", "app:missing"]);

    tab.wait("document.documentElement.dataset.connection == 'live'");
    tab.evaluate("document.querySelector('[data-key=\"attention/app-5\"] a').focus()");
    namespace.kubectl(&["set", "image", "deploy/app-0", "app=app:1"]);
    namespace.kubectl(&["delete", "deploy/app-8"]);
    has_cards(7);
    assert_eq!(tab.evaluate("document.activeElement.textContent"), "app-5");
    tab.has_a_clean_console();
}

#[test]
#[ignore = "needs Chromium"]
fn going_back_brings_the_rows_of_that_address() {
    let namespace = Namespace::create("back");
    for name in ["one", "two"] {
        namespace.run(name, applying(config_map(name)), "Succeeded");
    }
    let page = page(&[]);
    let tab = Tab::open(&format!("{}?namespace=back", page.address));
    tab.evaluate("location.hash = 'list'");
    tab.press("/one");
    tab.lists(&["one"]);
    tab.evaluate("history.back()");
    tab.lists(&["one", "two"]);
    tab.wait("document.querySelector('[name=q]').value == ''");
}

#[test]
#[ignore = "needs Chromium"]
fn a_release_shows_what_awaits_approval_and_links_only_to_what_is_kept() {
    let namespace = Namespace::create("approving");
    let revision =
        |image| json!({"release": {"name": "shop"}, "changes": [{"apply": deployment("web", image)}]});
    for (name, image) in [("shop-1", "web:1"), ("shop-2", "web:2"), ("shop-3", "web:3")] {
        namespace.run(name, revision(image), "Succeeded");
    }
    namespace.kubectl(&["delete", "operation", "shop-1"]);
    let mut held = revision("web:4");
    (held["approval"], held["source"]) =
        (json!({}), json!({"commit": "0123abc", "url": "javascript:alert(1)"}));
    namespace.submit("shop-4", held);

    let page = page(&[]);
    let tab = Tab::open(&format!("{}releases?namespace=approving", page.address));
    tab.sees(".release tr", &["Queued", "shop-4", "approve"]);
    tab.sees(".release tr:not(:has(a))", &["shop-1", "no longer kept", "web:1"]);
    let open = |name| tab.go(&format!("{}operation?namespace=approving&name={name}", page.address));
    open("shop-4");
    tab.sees("#verdict", &["kubectl op approve shop-4 -n approving --uid", "0123abc"]);
    tab.sees("#changes", &["What would change", "- web:3", "+ web:4"]);
    tab.sees_no("a[href^=javascript]");
    tab.fits_a_phone();
    for (name, is_offered) in [("shop-2", false), ("shop-3", true), ("shop-4", false)] {
        open(name);
        assert_eq!(tab.evaluate("document.body.innerText.includes('op rollback')"), is_offered, "{name}");
    }
}
