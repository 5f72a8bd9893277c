//! Commit statuses, against stand-ins for GitHub and GitLab.

use super::Receiver;
use crate::harness::*;

const REPOSITORY: &str = "https://git.example.com/acme/shop";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

fn deploy(ns: &Actor, manifest: Value) -> Value {
    let source = json!({"repository": "git@git.example.com:acme/shop.git", "commit": COMMIT, "url": "https://ci.example.com/7"});
    let spec = json!({"changes": [{"apply": manifest}], "source": source, "failAfterBlockedSeconds": 1, "onFailure": "Rollback"});
    ns.verdict(&ns.submit(spec))
}

pub fn a_commit_shows_its_latest_deploy(ns: &Namespace, stranger: &Namespace, receiver: &Receiver) {
    let repositories = json!([{"url": REPOSITORY, "namespaces": [ns.name]}]);
    receiver.answer("github", Some("422"));
    for (name, format) in [("github", "GitHub"), ("gitlab", "GitLab")] {
        let spec = json!({"format": format, "namespaces": null, "repositories": repositories, "statusPrefix": "prod"});
        receiver.sink(ns, name, spec);
    }
    deploy(stranger, config_map("forged", json!({})));
    let good = deploy(ns, deployment("web"));
    receiver.gets("github", &good, "422");
    let bad = deploy(ns, deployment("web").image(MISSING_IMAGE));
    receiver.answer("github", None);

    let told = receiver.gets("github", &bad, "204");
    assert_eq!([&told["project"], &told["commit"]], ["acme/shop", COMMIT]);
    assert_eq!(
        told["status"],
        json!({
            "state": "failure", "context": format!("prod/{}/deployment/web", ns.name), "target_url": "https://ci.example.com/7",
            "description": format!("Failed (Blocked): operation/{}", name_of(&bad)),
        })
    );
    assert_eq!(receiver.gets("gitlab", &bad, "204")["project"], "acme/shop");
    // An edit of the Secret has the refused success tried again at once, and that must not turn the commit green.
    super::set_secret(
        ns,
        "github",
        json!({"url": format!("{}/github/", receiver.url), "token": "the-token"}),
    );
    std::thread::sleep(std::time::Duration::from_secs(3));
    let taken = |sink| {
        let requests = receiver.requests(sink).into_iter().filter(|it| it["answer"] == "204");
        Value::from_iter(requests.map(|mut it| it["status"]["state"].take()))
    };
    assert_eq!((taken("github"), taken("gitlab")), (json!(["failure"]), json!(["success", "failed"])));
}
