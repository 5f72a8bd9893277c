//! Runs the real engine in several replicas, and crashes, freezes and cuts them off.

use std::{sync::Arc, time::Duration};

use clap::Parser;
use futures::channel::oneshot;

use super::{
    chance::{one_in, pause, pick, within},
    executor::{OUTSIDE, Process},
    network::Network,
    world::{SERVER_NAMESPACE, world},
};
use crate::{
    cluster::{Access, Cluster},
    engine::{Engine, Settings},
    runtime::timeout,
};

/// kube-apiserver cuts a proxied request at this.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Replica {
    process: Process,
    /// `None` until it is ready.
    engine: Option<Arc<Engine>>,
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    settings: Settings,
}

/// Under the name of the one before it, as when a container restarts, or under a new one.
pub fn start(name: String) {
    let world = world();
    let process = world.executor.start_process(within(0..7200) as i64 - 3600);
    world.log("", format!("process {process} starts as {name}"));
    world.replicas.borrow_mut().push(Replica { process, engine: None });
    world.executor.spawn_in(process, async move {
        let cluster = Cluster::over(Network(process));
        let engine = loop {
            let (access, settings) =
                (Access::new(cluster.clone()), Flags::parse_from(["", "--replica-name", &name]).settings);
            if let Ok(engine) = Engine::start(
                cluster.clone(),
                access,
                SERVER_NAMESPACE.into(),
                settings,
                &mut Default::default(),
            )
            .await
            {
                break engine;
            }
        };
        let world = super::world::world();
        world
            .replicas
            .borrow_mut()
            .iter_mut()
            .filter(|it| it.process == process)
            .for_each(|it| it.engine = Some(engine.clone()));
    });
}

/// Runs a request in some replica. `None` if no answer came.
pub async fn request<T: 'static>(handle: impl AsyncFnOnce(Arc<Engine>) -> T + 'static) -> Option<T> {
    let ready: Vec<_> =
        world().replicas.borrow().iter().filter_map(|it| Some((it.process, it.engine.clone()?))).collect();
    let (process, engine) = (!ready.is_empty()).then(|| pick(&ready))?;
    let (answer, answered) = oneshot::channel();
    world().executor.spawn_in(process, async move { drop(answer.send(handle(engine).await)) });
    timeout(REQUEST_TIMEOUT, answered).await?.ok()
}

/// Strikes once, and returns when that fault is over.
pub async fn strike() {
    let world = world();
    // A process does not stop in the middle of an instant. What it has begun by then is on the network.
    while !world.executor.is_idle() {
        pause(0..1).await;
    }
    let processes: Vec<_> = world.replicas.borrow().iter().map(|it| it.process).collect();
    if processes.is_empty() {
        return;
    }
    let process = pick(&processes);
    let remove = || world.replicas.borrow_mut().extract_if(.., |it| it.process == process).next();
    match within(0..10) {
        0..=3 => {
            let engine = remove().and_then(|it| it.engine).filter(|_| one_in(4));
            world.log(
                "",
                format!("process {process} {}", if engine.is_some() { "is told to stop" } else { "crashes" }),
            );
            if let Some(engine) = engine {
                let (stopped, has_stopped) = oneshot::channel();
                world.executor.spawn_in(process, async move {
                    engine.stop().await;
                    _ = stopped.send(());
                });
                timeout(Duration::from_secs(30), has_stopped).await;
            }
            world.executor.kill(process);
            pause(if one_in(2) { 0..2000 } else { 0..25_000 }).await;
            start(
                world
                    .promises
                    .borrow()
                    .lease_of(process)
                    .filter(|_| one_in(2))
                    .unwrap_or(format!("replica-after-{process}")),
            );
        }
        4..=6 => {
            world.log("", format!("process {process} freezes"));
            world.executor.set_frozen(process, true);
            pause(100..30_000).await;
            world.log("", format!("process {process} wakes"));
            world.executor.set_frozen(process, false);
        }
        7 | 8 => {
            let process = if one_in(3) { OUTSIDE } else { process };
            world.log("", format!("process {process} is cut off"));
            world.cut_off.borrow_mut().insert(process);
            pause(100..25_000).await;
            world.log("", format!("process {process} is back"));
            world.cut_off.borrow_mut().remove(&process);
        }
        _ => {
            world.log("", "the history is compacted, and every watch ends".into());
            world.api.borrow_mut().compact();
            world.watchers.borrow_mut().clear();
        }
    }
}
