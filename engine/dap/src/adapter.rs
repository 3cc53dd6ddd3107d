//! The life of a session, from `initialize` to `disconnect`, and which code answers each request.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use wavedbg_debugger::{Direction, Error, Motion};
use wavedbg_progress::Progress;

use crate::breakpoints::Wishes;
use crate::session::Session;
use crate::sources::Numbering;
use crate::wire::{Client, Request};
use crate::work::Work;
use crate::{Failure, Launch, Launcher};

pub struct Adapter {
    client: Client,
    work: Arc<Work>,
    launcher: Launcher,
    shows_progress: bool,
    numbering: Numbering,
    /// The breakpoints, which may be asked for before the launch.
    wishes: Wishes,
    is_configured: bool,
    session: Option<Session>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Initialize {
    lines_start_at1: Option<bool>,
    columns_start_at1: Option<bool>,
    supports_progress_reporting: Option<bool>,
    path_format: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Move {
    thread_id: u32,
    granularity: Option<String>,
}

/// What happens once a request is answered.
enum Sequel {
    Nothing,
    Initialized,
    Start,
    Travel(Motion, Direction),
    Terminate,
}

fn capabilities() -> Value {
    let filter = |name: &str, label: &str, default: bool| json!({"filter": name, "label": label, "default": default});
    json!({
        "supportsConfigurationDoneRequest": true,
        "supportsConditionalBreakpoints": true,
        "supportsHitConditionalBreakpoints": true,
        "supportsLogPoints": true,
        "supportsFunctionBreakpoints": true,
        "supportsDataBreakpoints": true,
        "supportsStepBack": true,
        "supportsSteppingGranularity": true,
        "supportsEvaluateForHovers": true,
        "supportsCompletionsRequest": true,
        "supportsExceptionInfoRequest": true,
        "supportsValueFormattingOptions": true,
        "supportsLoadedSourcesRequest": true,
        "supportsCancelRequest": true,
        "supportsTerminateRequest": true,
        "exceptionBreakpointFilters": [
            filter("error", "Findings: errors", true),
            filter("warning", "Findings: warnings", true),
            filter("note", "Findings: notes", false),
        ],
    })
}

impl Adapter {
    pub fn new(client: Client, work: Arc<Work>, launcher: Launcher) -> Self {
        let (shows_progress, numbering, wishes, is_configured, session) = Default::default();
        Self { client, work, launcher, shows_progress, numbering, wishes, is_configured, session }
    }

    pub fn handle(&mut self, request: &Request) {
        let (client, work) = (self.client.clone(), self.work.clone());
        work.perform(request, self.shows_progress.then_some(&client), |progress| {
            match self.answer(request, progress) {
                Ok((body, sequel)) => {
                    client.answer(request, body);
                    self.go_on(sequel, progress);
                }
                Err(_) if progress.is_cancelled() => client.refuse(request, "cancelled"),
                Err(failure) => client.refuse(request, &failure.to_string()),
            }
        });
    }

    fn answer(
        &mut self,
        request: &Request,
        progress: &Progress,
    ) -> Result<(Value, Sequel), Failure> {
        let (command, mut sequel) = (request.command.as_str(), Sequel::Nothing);
        let session = self.session.as_mut();
        let body = match command {
            "initialize" => {
                let given: Initialize = request.arguments()?;
                if given.path_format.is_some_and(|format| format != "path") {
                    return Err(Failure::Told(
                        "sources are named by paths, and not by URIs".into(),
                    ));
                }
                let first = |from_one: Option<bool>| u32::from(from_one.unwrap_or(true));
                self.numbering = Numbering {
                    line: first(given.lines_start_at1),
                    column: first(given.columns_start_at1),
                };
                self.shows_progress = given.supports_progress_reporting.unwrap_or(false);
                return Ok((capabilities(), Sequel::Initialized));
            }
            "launch" => {
                self.launch(&request.arguments()?, progress)?;
                return Ok((Value::Null, Sequel::Start));
            }
            "configurationDone" => {
                self.is_configured = true;
                return Ok((Value::Null, Sequel::Start));
            }
            "terminate" => return Ok((Value::Null, Sequel::Terminate)),
            // What they stop has ended by now.
            "cancel" | "pause" | "disconnect" => Value::Null,
            "setBreakpoints" => self.wishes.set_lines(request.arguments()?, session),
            "setFunctionBreakpoints" => self.wishes.set_functions(request.arguments()?, session),
            "setDataBreakpoints" => self.wishes.set_data(request.arguments()?, session),
            "setExceptionBreakpoints" => self.wishes.set_filters(request.arguments()?)?,
            "threads" => json!({"threads": session.map_or(Vec::new(), |it| it.threads())}),
            _ if let Some((motion, direction)) = motion_of(command) => {
                let given: Move = request.arguments()?;
                session.ok_or(Failure::NotLaunched)?.select_thread(given.thread_id)?;
                let by_event = given.granularity.is_some_and(|it| it == "instruction")
                    && matches!(motion, Motion::Next | Motion::Step);
                sequel = Sequel::Travel(if by_event { Motion::Event } else { motion }, direction);
                json!({"allThreadsContinued": true})
            }
            _ => {
                let answer =
                    inquiry(command).ok_or_else(|| Failure::UnknownRequest(command.into()))?;
                answer(session.ok_or(Failure::NotLaunched)?, request, progress)?
            }
        };
        Ok((body, sequel))
    }

    fn launch(&mut self, launch: &Launch, progress: &Progress) -> Result<(), Failure> {
        if self.session.is_some() {
            return Err(Failure::Told("a program is launched already".into()));
        }
        let launched = (self.launcher)(launch, progress).map_err(|error| {
            let place = error.place.map(|(path, line)| self.numbering.on_disk(&path, line));
            self.client.output("stderr", &error.message, place.unwrap_or(json!({})));
            Failure::Told(error.message)
        })?;
        if progress.is_cancelled() {
            return Err(Error::Cancelled.into());
        }
        let session = Session::new(launched, launch, self.client.clone(), self.numbering);
        self.wishes.bind_all(self.session.insert(session));
        Ok(())
    }

    fn go_on(&mut self, sequel: Sequel, progress: &Progress) {
        match (sequel, &mut self.session) {
            (Sequel::Initialized, _) => self.client.event("initialized", Value::Null),
            (Sequel::Terminate, _) => self.client.event("terminated", Value::Null),
            (Sequel::Start, Some(session)) if self.is_configured => {
                session.start(&self.wishes, progress)
            }
            (Sequel::Travel(motion, direction), Some(session)) => {
                session.travel(motion, direction, &self.wishes, progress);
            }
            (_, Some(session)) => session.tell_of_move(),
            (_, None) => {}
        }
    }
}

fn motion_of(command: &str) -> Option<(Motion, Direction)> {
    Some(match command {
        "continue" => (Motion::Continue, Direction::Forward),
        "reverseContinue" => (Motion::Continue, Direction::Backward),
        "next" => (Motion::Next, Direction::Forward),
        "stepBack" => (Motion::Next, Direction::Backward),
        "stepIn" => (Motion::Step, Direction::Forward),
        "stepOut" => (Motion::Finish, Direction::Forward),
        _ => return None,
    })
}

type Inquiry = fn(&mut Session, &Request, &Progress) -> Result<Value, Failure>;

/// The requests that ask a session something.
fn inquiry(command: &str) -> Option<Inquiry> {
    Some(match command {
        "stackTrace" => |session, request, _| session.stack_trace(request.arguments()?),
        "scopes" => |session, request, _| session.scopes(request.arguments()?),
        "variables" => |session, request, _| session.variables(request.arguments()?),
        "dataBreakpointInfo" => |session, request, _| Ok(session.data_id(request.arguments()?)),
        "evaluate" => |session, request, progress| session.evaluate(request.arguments()?, progress),
        "completions" => |session, request, _| Ok(session.completions(request.arguments()?)),
        "exceptionInfo" => |session, _, _| session.exception(),
        "source" => |session, request, _| session.sources.content(request.arguments()?),
        "loadedSources" => |session, _, _| Ok(session.loaded_sources()),
        "lanes" => |session, request, _| session.lanes(request.arguments()?),
        _ => return None,
    })
}
