//! The three views.

use serde_json::{Value, json};

use crate::cluster::{Namespace, applying, config_map, deployment, page, page_behind_proxy};
use crate::tab::{ENTER, TAB, Tab};

fn rolled_back_if_blocked(mut spec: Value) -> Value {
    (spec["onFailure"], spec["failAfterBlockedSeconds"]) = ("Rollback".into(), 2.into());
    spec
}

#[test]
#[ignore = "needs Chromium"]
fn the_timeline_shows_lanes_and_links_and_keeps_its_filters_in_the_url() {
    let namespace = Namespace::create("timeline");
    namespace.submit("overtaken", applying(deployment("api", "api:missing")));
    namespace.until_blocked("overtaken");
    namespace.submit_as("alice", "stuck", applying(deployment("api", "api:also-missing")));
    namespace.run("good", applying(deployment("web", "web:1")), "Succeeded");
    namespace.run("bad", rolled_back_if_blocked(applying(deployment("web", "web:missing"))), "Failed");
    let undo = namespace.verdict("bad")["rollback"]["name"].take();
    let undo = undo.as_str().unwrap();

    let page = page(&[]);
    let tab = Tab::open(&format!("{}?namespace=timeline", page.address));
    tab.lists(&["good", "bad", undo, "overtaken", "stuck"]);
    tab.sees("#attention .Blocked", &["stuck", "api:also-missing", "alice"]);
    tab.sees(".lane:first-of-type:has(a.Blocked):has(a.Superseded)", &["api"]);
    tab.sees(".lane:has(a.Failed):has(a.Succeeded)", &["web"]);
    tab.sees(".links .rollback", &[]);
    tab.sees(".links .link:not(.rollback)", &[]);
    tab.fits_a_phone();

    tab.click(".total.Failed");
    tab.lists(&["bad", "overtaken"]);
    tab.sees("#list tr", &["overtaken", "Superseded by stuck"]);
    tab.wait("document.documentElement.dataset.connection == 'live'");
    tab.press("/web:miss");
    tab.lists(&["bad"]);
    tab.wait("location.search == '?q=web%3Amiss&namespace=timeline&phase=Failed'");

    namespace.kubectl(&["label", "namespace", "timeline", "kube-operations.dev/observe=true"]);
    for (query, expected) in
        [("author=alice", &["stuck"][..]), ("lane=deployment/web&phase=Succeeded", &["good", undo])]
    {
        tab.go(&format!("{}?namespace=timeline&{query}", page.address));
        tab.lists(expected);
    }
    tab.click("option[value=Observed]");
    tab.sees("main", &["No Operation matches"]);
    namespace.kubectl(&["set", "image", "deploy/web", "app=web:3"]);
    tab.sees("#list tr", &["web:1 → web:3", "observed"]);
    tab.click(".lane a.Succeeded use");
    tab.sees("#verdict", &["Succeeded", "Observed from"]);
    tab.has_a_clean_console();
}

#[test]
#[ignore = "needs Chromium"]
fn an_operation_shows_its_cause_its_course_and_commands_to_copy() {
    let namespace = Namespace::create("operation");
    namespace.run("first", applying(deployment("web", "web:1")), "Succeeded");
    let mut web = deployment("web", "web:missing");
    // kube-apiserver warns of this one.
    web["spec"]["template"]["metadata"]["annotations"] =
        json!({"scheduler.alpha.kubernetes.io/critical-pod": ""});
    let changes = json!([
        {"apply": config_map("before")},
        {"stage": 1, "apply": web},
        {"stage": 2, "patch": {"apiVersion": "v1", "kind": "ConfigMap", "name": "before", "body": {"data": {"a": "b"}}}},
    ]);
    namespace.submit("second", json!({"changes": changes}));

    let page = page(&["--as", "it's me", "--as-group", "system:masters"]);
    let tab = Tab::open(&format!("{}operation?namespace=operation&name=second", page.address));
    tab.sees("main > #verdict:first-child", &["Blocked", "second", "web:missing"]);
    tab.sees("#course", &["Stage 0", "configmap/before", "Stage 1", "deployment/web", "Stage 2 · not begun"]);
    tab.sees("#course .held:has(.bar)", &["ImagePull"]);
    tab.sees("#changes", &["- web:1", "+ web:missing", "spec.template.spec.containers"]);
    tab.sees("#warnings", &["critical-pod"]);
    tab.sees("#commands", &["kubectl op rollback second -n operation"]);
    tab.fits_a_phone();

    tab.devtools(
        "Browser.grantPermissions",
        json!({"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}),
    );
    tab.click("button.copy");
    let copied = r"/^kubectl op cancel second -n operation --context \S+ --as 'it'\\''s me'/";
    tab.wait(&format!("navigator.clipboard.readText().then(text => {copied}.test(text))"));

    namespace.cancel("second");
    tab.sees("#verdict .lead", &["Cancelled: ", "admin"]);
    tab.wait("!document.body.innerText.includes('op cancel')");
    tab.has_a_clean_console();
}

#[test]
#[ignore = "needs Chromium"]
fn releases_show_revisions_objects_and_figures_by_keyboard_and_in_both_themes() {
    let namespace = Namespace::create("releases");
    let revision = |image| {
        let changes = json!([{"apply": config_map("settings")}, {"apply": deployment("web", image)}]);
        json!({"release": {"name": "shop"}, "changes": changes})
    };
    namespace.run("shop-1", revision("web:1"), "Succeeded");
    let mut bad = revision("web:missing");
    bad["failAfterBlockedSeconds"] = 1.into();
    namespace.run("shop-2", bad, "Failed");

    let page = page(&["-n", "releases"]);
    let tab = Tab::open(&page.address);
    tab.sees(".lane", &["shop", "release"]);
    // Past the skip link, the name and the Timeline.
    tab.press(&(TAB.repeat(4) + ENTER));
    tab.sees(".release tr", &["1 Install", "Succeeded", "shop-1"]);
    tab.sees(".release tr", &["2 Upgrade", "Failed", "shop-2", "web:missing"]);
    tab.sees(
        ".release",
        &["configmap/settings", "deployment/web", "rollback --release shop --to-revision 1"],
    );
    tab.sees("#figures", &["Deploys a day", "2 in all", "50%", "1 of 2", "Time to recover"]);
    tab.fits_a_phone();

    let background = |scheme| {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        tab.devtools("Emulation.setEmulatedMedia", features);
        tab.evaluate("getComputedStyle(document.body).backgroundColor")
    };
    assert_ne!(background("light"), background("dark"));
    tab.has_a_clean_console();
}

#[test]
#[ignore = "needs Chromium"]
fn markup_in_names_messages_and_logs_stays_text() {
    const MARKUP: &str = r#""'><mark id=injected>&amp;<img src=x onerror=alert(1)>"#;
    let namespace = Namespace::create("markup");
    // The name of a Role, like that of a user, can be almost anything.
    let role =
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": MARKUP}});
    namespace.submit_as(MARKUP, "name", applying(role.clone()));
    let mut crashing = deployment("web", MARKUP);
    crashing["spec"]["template"]["spec"]["containers"][0]["command"] = json!(["false"]);
    let changes = json!([{"apply": role}, {"apply": crashing}]);
    namespace.submit_as(MARKUP, "crash", json!({"release": {"name": "shop"}, "changes": changes}));
    let mut unpullable = applying(deployment("api", &format!("missing{MARKUP}")));
    unpullable["failAfterBlockedSeconds"] = 1.into();
    namespace.run("message", unpullable, "Failed");

    // The simulated node keeps no logs, so the proxy answers for it.
    let (page, proxy) = page_behind_proxy();
    proxy.answer("/log?", 200, &format!("</pre></script>{MARKUP}\n\ndata: second\n"));
    let tab = Tab::open(&page.address);
    let query = String::from_iter(form_urlencoded::byte_serialize(MARKUP.as_bytes()));
    for (path, selectors) in [
        ("?namespace=markup".into(), &[".lane .label", "#attention .why", "#list td:nth-child(4)"][..]),
        ("operation?namespace=markup&name=message".into(), &["#verdict .lead", "#changes", "#moments"]),
        ("operation?namespace=markup&name=crash".into(), &["#log pre", "#course", "#verdict .facts"]),
        ("releases?namespace=markup".into(), &[".revisions"]),
        (format!("?namespace={query}&author={query}&q={query}&lane={query}"), &["h1", ".chosen"]),
        (format!("operation?namespace=markup&name={query}"), &["h1"]),
    ] {
        tab.go(&format!("{}{path}", page.address));
        selectors.iter().for_each(|selector| tab.sees(selector, &[MARKUP]));
        assert_eq!(tab.evaluate("document.querySelector('mark, [onerror]')"), Value::Null, "{path}");
        tab.fits_a_phone();
    }
    tab.has_a_clean_console();
}
