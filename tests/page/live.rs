//! Updates, and both connections that can be lost.

use crate::cluster::{Namespace, applying, config_map, deployment, page_behind_proxy};
use crate::proxy::Proxy;
use crate::tab::Tab;

#[test]
#[ignore = "needs Chromium"]
fn the_page_follows_the_cluster_and_catches_up_after_a_lost_connection() {
    let namespace = Namespace::create("live");
    let (page, to_cluster) = page_behind_proxy();
    let address: http::Uri = page.address.parse().unwrap();
    let to_plugin = Proxy::to(address.port_u16().unwrap());
    let tab = Tab::open(&format!("{}{}?namespace=live", to_plugin.url(), address.path()));
    tab.sees(".pulse .on", &["Live"]);
    tab.evaluate("document.querySelector('[name=author]').focus()");
    tab.press("half typed");

    namespace.submit("one", applying(deployment("web", "web:missing")));
    tab.sees("#list tr", &["one", "Blocked"]);
    namespace.cancel("one");
    tab.sees("#list tr", &["one", "Cancelled"]);

    to_cluster.cut();
    tab.sees(".notice", &["The connection to the cluster is lost"]);
    tab.sees_no(".pulse .on");
    namespace.run("two", applying(config_map("two")), "Succeeded");
    namespace.kubectl(&["delete", "operation", "one"]);
    tab.lists(&["one"]);
    to_cluster.mend();
    tab.lists(&["two"]);
    tab.sees_no(".notice");

    to_plugin.cut();
    tab.sees(".notice", &["The connection to kubectl op ui is lost"]);
    tab.sees(".pulse .off", &["Offline"]);
    tab.fits_a_phone();
    namespace.run("three", applying(config_map("three")), "Succeeded");
    to_plugin.mend();
    tab.lists(&["two", "three"]);
    tab.sees_no(".notice");

    namespace.kubectl(&["delete", "operation", "two"]);
    tab.lists(&["three"]);
    // So there was no reload either.
    assert_eq!(tab.evaluate("document.activeElement.value"), "half typed");
}
