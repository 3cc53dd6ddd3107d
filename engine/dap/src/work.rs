//! The request that is under way: showing its progress, and cancelling it.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::json;
use wavedbg_progress::Progress;

use crate::wire::{Client, Request};

/// A request that ends sooner shows no progress.
const TICK: Duration = Duration::from_millis(400);

#[derive(Default)]
pub struct Work(Mutex<State>);

#[derive(Default)]
struct State {
    current: Option<(i64, Arc<Progress>)>,
    /// The requests that were cancelled before they began.
    cancelled: BTreeSet<i64>,
    /// The moves before this request are to stop.
    paused_before: i64,
}

fn is_move(command: &str) -> bool {
    ["continue", "reverseContinue", "next", "stepIn", "stepOut", "stepBack"].contains(&command)
}

impl Work {
    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Looks at a request as soon as it arrives.
    pub fn notice(&self, request: &Request) {
        let (mut state, arguments) = (self.state(), &request.arguments);
        let named = || arguments["progressId"].as_str()?.parse().ok();
        let target = match request.command.as_str() {
            "cancel" => arguments["requestId"].as_i64().or_else(named),
            "pause" | "terminate" | "disconnect" => {
                state.paused_before = request.seq;
                state.current.as_ref().map(|(seq, _)| *seq)
            }
            _ => None,
        };
        match (&state.current, target) {
            (Some((seq, progress)), Some(target)) if *seq == target => progress.cancel(),
            (_, target) => state.cancelled.extend(target),
        }
    }

    /// Does a request's job. If it takes long, a client that shows progress is told of it.
    pub fn perform<T>(
        &self,
        request: &Request,
        watcher: Option<&Client>,
        job: impl FnOnce(&Progress) -> T,
    ) -> T {
        let (progress, mut state) = (Arc::new(Progress::default()), self.state());
        let is_paused = is_move(&request.command) && request.seq < state.paused_before;
        if state.cancelled.remove(&request.seq) || is_paused {
            progress.cancel();
        }
        state.current = Some((request.seq, progress.clone()));
        drop(state);
        let result = std::thread::scope(|scope| {
            let (_alive, ended) = mpsc::channel::<()>();
            if let Some(client) = watcher {
                let progress = &*progress;
                scope.spawn(move || show(request, progress, client, &ended));
            }
            job(&progress)
        });
        self.state().current = None;
        result
    }
}

fn show(request: &Request, progress: &Progress, client: &Client, ended: &mpsc::Receiver<()>) {
    let (id, mut has_begun) = (request.seq.to_string(), false);
    while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
        if !std::mem::replace(&mut has_begun, true) {
            let title =
                if request.command == "launch" { "Running the shader" } else { "Searching" };
            let body = json!({"progressId": id, "title": title, "requestId": request.seq, "cancellable": true});
            client.event("progressStart", body);
        }
        if let (done, total @ 1..) = progress.position() {
            let (message, share) =
                (format!("{done} of {total} workgroups"), done.min(total) * 100 / total);
            client.event(
                "progressUpdate",
                json!({"progressId": id, "message": message, "percentage": share}),
            );
        }
    }
    if has_begun {
        client.event("progressEnd", json!({"progressId": id}));
    }
}
