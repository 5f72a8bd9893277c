//! Teams that ship releases: revisions that overlap, ways back and removals, on objects that people edit too.

use std::rc::Rc;

use model::Key;

use super::{
    chance::{one_in, pick, within},
    objects::{BAD, STUCK},
    stories::{Step, Story, Verb},
    world::NAMESPACE,
};
use crate::api::{IfBusy, ReleaseOptions};

/// Begins the name of each object of a release. No other story writes these.
pub const PART: &str = "part-";
const RELEASES: u64 = 3;
const KINDS: [&str; 5] = ["ConfigMap", "Secret", "Ledger", "Deployment", "ConfigMap"];

/// The last is the same in every release.
fn part(release: u64, number: usize) -> Key {
    let owner = if number == KINDS.len() - 1 { RELEASES } else { release };
    (KINDS[number], NAMESPACE.into(), format!("{PART}{owner}-{number}"))
}

pub fn any_part() -> Key {
    part(within(0..RELEASES), within(0..KINDS.len() as u64) as usize)
}

pub fn invent(number: u64) -> Rc<Story> {
    let (name, release) = (format!("op-{number:04}"), within(0..RELEASES));
    let mut options = ReleaseOptions {
        if_busy: pick(&[IfBusy::Supersede, IfBusy::Wait, IfBusy::Wait, IfBusy::Refuse]),
        allow_large_prune: !one_in(8),
        ..ReleaseOptions::new(&format!("release-{release}"))
    };
    let mut steps = Vec::new();
    match within(0..12) {
        0 => options.remove = true,
        1 | 2 => options.to_revision = Some(within(0..3) as u32),
        _ => {
            options.adopt = one_in(2);
            let (stages, is_shared) = (pick(&[1, 1, 2]), one_in(4));
            for index in (0..KINDS.len() - usize::from(!is_shared)).filter(|_| !one_in(3)) {
                let quality = if one_in(8) { pick(&[BAD, STUCK]) } else { "" };
                let word = if one_in(3) { "common-0".into() } else { format!("{quality}{name}.{index}") };
                let stage = within(0..stages) as i64;
                steps.push(Step { stage, target: part(release, index), verb: Verb::Apply, field: "a", word });
            }
        }
    }
    let (rolls_back_on_failure, progress_deadline_seconds) = (one_in(2), within(8..30));
    Rc::new(Story { name, steps, release: Some(options), rolls_back_on_failure, progress_deadline_seconds })
}
