//! What holds when things break: handles survive, nothing is written twice, Secret values stay
//! hidden and storage is bounded. Each test has a sandbox of its own, and so covers several things.

mod archive;
pub mod caller;
mod canary;
mod chaos;
mod charts;
mod crashes;
mod etcd;
mod eviction;
mod fixtures;
mod namespaces;
pub mod notifications;
mod observing;
mod proxy;
pub mod records;
mod replicas;
mod retention;
pub mod story;
mod tenants;
mod upgrade;
mod waves;

use crate::harness::*;

#[test]
fn the_store_hides_secrets_opens_old_records_and_stays_bounded() {
    let cluster = Cluster::private(Setup { replicas: 0, ..Setup::default() });
    let proxy = proxy::Proxy::insert(&cluster);
    let start = |flags: &[&'static str]| {
        let args = [flags, &["--log-level=trace", "--shutdown-delay-seconds=1"]].concat();
        let replica = cluster.server().start_replica(Setup { args, ..Setup::default() }.replica()).unwrap();
        cluster.server().wait_until_served().unwrap();
        replica
    };
    story::define_ledgers(&cluster);

    // The next replica starts before the last one stops, so that the APIService stays available.
    let first = start(&[]);
    canary::a_secret_value_shows_nowhere(&cluster.namespace(), &first);

    let second = start(&retention::FLAGS);
    replicas::shut_down(&first);
    retention::the_ttl_removes_a_record_and_its_secrets(&cluster.namespace());
    retention::the_oldest_finished_make_way(&cluster.namespace());
    retention::a_full_namespace_gets_429(&cluster.namespace());
    retention::metrics_count_what_happened(&cluster.namespace(), &second);
    replicas::shut_down(&second);

    let third = start(&[]);
    a_blocker_shows_once_its_access_review_works(&cluster.namespace(), &proxy);
    // These restart their replica, and so talk to it directly.
    fixtures::records_of_earlier_releases_work(&cluster, &proxy, &third);
    fixtures::a_record_that_makes_its_driver_panic_is_set_aside(&cluster.namespace(), &third);
    fixtures::a_newer_format_is_left_alone(&cluster.namespace(), &third);
}

#[test]
fn tenants_are_kept_apart() {
    let cluster = Cluster::private(Setup {
        args: vec![tenants::SMALL_CACHE, tenants::FEW_WATCHES],
        ..Setup::default()
    });
    let (ns, replica) = (cluster.namespace(), cluster.server().replicas().remove(0));
    tenants::large_operations_hold_bounded_memory(&cluster.namespace(), &ns, &replica);
    tenants::a_full_cache_turns_away_only_the_heavy([(); 3].map(|()| cluster.namespace()));
    tenants::watches_past_their_share_wait_for_room(&cluster.namespace(), &ns);
    tenants::digests_of_a_secret_depend_on_the_key(&ns, &replica);
    tenants::with_no_room_for_secrets_nothing_is_written_unseen(&cluster.namespace());
}

fn a_blocker_shows_once_its_access_review_works(ns: &Namespace, proxy: &proxy::Proxy) {
    let user = ns.user("carol");
    ns.grant_role(&user, "edit");
    proxy.lose_reviews_of(Some("pods"));
    let op = user
        .submit_change(json!({"apply": deployment("web").pod_spec(json!({"nodeSelector": {"no": "node"}}))}));
    eventually("the pod is unschedulable", || {
        ns.list("Pod", "app=web")
            .iter()
            .any(|pod| pod["status"]["conditions"][0]["reason"] == "Unschedulable")
    });
    assert!(!ns.stays_running(&op)["status"]["blockers"].to_string().contains("Unschedulable"));
    proxy.lose_reviews_of(None);
    ns.blocker(&op, "Unschedulable");
}
