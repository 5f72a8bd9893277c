//! Watches every Operation through a chaos run, moving from door to door, and notes what it saw.

use std::collections::HashMap;
use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::faults::caller::Door;
use crate::faults::story::verdict_of;
use crate::harness::*;

const PAUSE: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Witness {
    /// By name: the UID, and the verdict once there is one.
    seen: HashMap<String, (Value, Option<Value>)>,
    wrongs: Vec<String>,
    events: usize,
    expiries: usize,
}

pub fn watch(doors: &[Door], operations: &str, is_over: &AtomicBool) -> Witness {
    let (mut witness, mut version) = (Witness::default(), None::<u64>);
    for door in doors.iter().cycle().take_while(|_| !is_over.load(Ordering::SeqCst)) {
        let Some(from) = version else {
            if let Ok(list) = door.call("GET", operations, &Value::Null).success() {
                list["items"].as_array().into_iter().flatten().for_each(|op| witness.see(op));
                version = Some(version_of(&list));
            }
            std::thread::sleep(PAUSE);
            continue;
        };
        let path = format!("{operations}?watch=true&timeoutSeconds=2&resourceVersion={from}");
        for event in door.request("GET", &path).watch().into_iter().flatten() {
            let object = &event["object"];
            match event["type"].as_str() {
                Some("ERROR") if object["code"] == 410 => {
                    (version, witness.expiries) = (None, witness.expiries + 1)
                }
                Some("ERROR") => {}
                Some("ADDED" | "MODIFIED") if Some(version_of(object)) > version => {
                    let is_known = witness.seen.contains_key(&name_of(object));
                    if is_known == (event["type"] == "ADDED") {
                        witness.wrongs.push(format!("an event was missed or repeated before {event}"));
                    }
                    witness.see(object);
                    (version, witness.events) = (Some(version_of(object)), witness.events + 1);
                }
                _ => witness.wrongs.push(format!("after version {version:?} came {event}")),
            }
        }
        std::thread::sleep(PAUSE);
    }
    witness
}

fn version_of(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

impl Witness {
    fn see(&mut self, op: &Value) {
        let now = (op["metadata"]["uid"].clone(), (op["status"]["done"] == true).then(|| verdict_of(op)));
        if let Some(before) = self.seen.insert(name_of(op), now.clone())
            && (before.0 != now.0 || before.1.is_some() && before.1 != now.1)
        {
            self.wrongs.push(format!("{before:?} became {op}"));
        }
    }

    /// What it saw that should not be, given all that is stored in the end.
    pub fn contradictions(&mut self, stored: &[Value]) -> Vec<String> {
        assert!(self.events > 0, "the watches showed nothing");
        stored.iter().for_each(|op| self.see(op));
        if self.seen.len() > stored.len() {
            self.wrongs.push(format!("{} Operations were seen and are gone", self.seen.len() - stored.len()));
        }
        std::mem::take(&mut self.wrongs)
    }
}

impl fmt::Display for Witness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "watch events checked: {}, with {} new lists after 410", self.events, self.expiries)
    }
}
