//! Which images a write has changed.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::{
    api::{ImageChange, TargetAction, TargetStatus},
    k8s::ObjectExt,
};

const MOST: usize = 10;
const LONGEST: usize = 300;

/// Where a pod, a workload of any kind and a CronJob keep their containers.
const POD_SPECS: [&str; 3] = ["/spec", "/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];

pub fn changed_images(before: Option<&Value>, after: &Value) -> Vec<ImageChange> {
    let (old, new) = (before.map(images).unwrap_or_default(), images(after));
    let shown = |text: &&str| text.chars().take(LONGEST).collect::<String>();
    let mut changed = BTreeSet::from_iter(old.keys().chain(new.keys()));
    changed.retain(|name| old.get(*name) != new.get(*name));
    let change = |name| {
        let [from, to] = [&old, &new].map(|images| images.get(name).map(shown));
        ImageChange { container: shown(name), from, to }
    };
    changed.into_iter().map(change).collect()
}

/// Notes in a target's status which images a write has changed. The first half of a recreate notes the old object's
/// images as removed, and the second half compares the new object's with those.
pub fn note_images(target: &mut TargetStatus, before: Option<&Value>, after: &Value) {
    let mut changes = changed_images(before, after);
    if target.action == Some(TargetAction::Recreated) {
        for removed in std::mem::take(&mut target.images) {
            match changes.iter_mut().find(|it| it.container == removed.container) {
                Some(change) => change.from = removed.from,
                None => changes.push(removed),
            }
        }
        changes.retain(|change| change.from != change.to);
    }
    target.more_images = changes.drain(changes.len().min(MOST)..).count() as u32;
    target.images = changes;
}

/// The images that an object runs, without their tags and digests.
pub fn image_repositories(object: &Value) -> BTreeSet<&str> {
    fn repository(image: &str) -> &str {
        let name = image.split('@').next().unwrap_or(image);
        // A colon before the last slash belongs to the registry's port.
        name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(repository, _)| repository)
    }
    images(object).into_values().map(repository).collect()
}

fn images(object: &Value) -> BTreeMap<&str, &str> {
    let pods = POD_SPECS.iter().filter_map(|pointer| object.pointer(pointer));
    let containers =
        pods.flat_map(|pod| pod["initContainers"].items().iter().chain(pod["containers"].items()));
    containers.filter_map(|it| it["name"].as_str().zip(it["image"].as_str())).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_containers_whose_image_differs_are_named() {
        let cron_job = |init: Value, app: &str| {
            let containers = json!([{"name": "app", "image": app}, {"name": "proxy", "image": "proxy:1"}]);
            let template = json!({"spec": {"initContainers": init, "containers": containers}});
            json!({"spec": {"jobTemplate": {"spec": {"template": template}}}})
        };
        let (old, new) =
            (cron_job(json!([{"name": "seed", "image": "seed:1"}]), "app:1"), cron_job(Value::Null, "app:2"));
        let expected = json!([{"container": "app", "from": "app:1", "to": "app:2"}, {"container": "seed", "from": "seed:1"}]);
        assert_eq!(json!(changed_images(Some(&old), &new)), expected);
        assert_eq!(json!(changed_images(None, &new)[0]), json!({"container": "app", "to": "app:2"}));
        assert_eq!(changed_images(Some(&new), &new), []);
    }

    #[test]
    fn a_repository_has_its_registrys_port_and_no_version() {
        for image in
            ["host:5000/app", "host:5000/app:1", "host:5000/app:1@sha256:ab", "host:5000/app@sha256:ab"]
        {
            let pod = json!({"spec": {"containers": [{"name": "app", "image": image}]}});
            assert_eq!(image_repositories(&pod), ["host:5000/app"].into(), "{image}");
        }
    }
}
