//! Messages on the wire: a header with the length, and then JSON.

use std::io::{BufRead, Read, Write};
use std::sync::{Arc, Mutex, PoisonError};

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use trace_format::printable;

/// The largest message, and the longest line of a header.
const MAX_BYTES: u64 = 16 << 20;
const MAX_HEADER_BYTES: u64 = 4096;

/// What the answer to a message without a number refers to, so that it fails no other request.
const NO_SEQ: i64 = i32::MAX as i64;

pub struct Request {
    pub seq: i64,
    pub command: String,
    pub arguments: Value,
}

impl Request {
    pub fn arguments<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        match &self.arguments {
            Value::Null => T::deserialize(json!({})),
            given => T::deserialize(given),
        }
    }
}

/// The requests up to the end of the input. What is no request gets an error here.
pub fn requests(mut input: impl BufRead, client: &Client) -> impl Iterator<Item = Request> {
    std::iter::from_fn(move || {
        loop {
            let message = next_body(&mut input)?.and_then(|body| {
                serde_json::from_slice::<Value>(&body)
                    .map_err(|error| format!("it is no JSON: {error}"))
            });
            let field = |name| message.as_ref().ok().and_then(|it| it.get(name));
            let request = Request {
                seq: field("seq").and_then(Value::as_i64).filter(|seq| *seq > 0).unwrap_or(NO_SEQ),
                command: field("command").and_then(Value::as_str).unwrap_or_default().to_owned(),
                arguments: field("arguments").cloned().unwrap_or_default(),
            };
            let is_request = field("type").is_some_and(|kind| kind == "request");
            match message {
                Ok(_) if is_request && !request.command.is_empty() => return Some(request),
                Ok(_) => {
                    client.refuse(&request, "a request needs the type `request` and a command")
                }
                Err(problem) => {
                    client.refuse(&request, &format!("a message is malformed: {problem}"))
                }
            }
        }
    })
}

/// None at the end of the input.
fn next_body(input: &mut impl BufRead) -> Option<Result<Vec<u8>, String>> {
    let (mut length, mut has_header) = (None, false);
    loop {
        let mut line = Vec::new();
        input
            .take(MAX_HEADER_BYTES)
            .read_until(b'\n', &mut line)
            .ok()
            .filter(|count| *count > 0)?;
        let line = String::from_utf8_lossy(&line).to_ascii_lowercase();
        // The rest of a message whose length was wrong may stand before the next header.
        match line.rsplit_once("content-length:") {
            Some((_, number)) => length = number.trim().parse::<u64>().ok(),
            None if line.trim().is_empty() && has_header => break,
            None => {}
        }
        has_header |= !line.trim().is_empty();
    }
    Some(match length {
        None => Err("its header has no Content-Length".to_owned()),
        Some(length) if length > MAX_BYTES => {
            Err(format!("it is larger than {} MiB", MAX_BYTES >> 20))
        }
        Some(length) => {
            let mut body = vec![0; length as usize];
            input.read_exact(&mut body).ok()?;
            Ok(body)
        }
    })
}

/// The editor. Any thread may write to it.
#[derive(Clone)]
pub struct Client(Arc<Mutex<(Box<dyn Write + Send>, u64)>>);

impl Client {
    pub fn new(output: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new((Box::new(output), 0))))
    }

    /// A client that has left is noticed by the end of its input.
    fn send(&self, mut message: Value) {
        let (output, seq) = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        *seq += 1;
        message["seq"] = json!(seq);
        drop_nulls(&mut message);
        let body = message.to_string();
        write!(output, "Content-Length: {}\r\n\r\n{body}", body.len())
            .and_then(|()| output.flush())
            .ok();
    }

    pub fn answer(&self, request: &Request, body: Value) {
        self.send(
            json!({"type": "response", "request_seq": request.seq, "command": request.command,
            "success": true, "body": body}),
        );
    }

    pub fn refuse(&self, request: &Request, problem: &str) {
        // Braces in the format itself would be taken for variables.
        let problem = printable(problem);
        let error = json!({"id": 1, "format": "{problem}", "variables": {"problem": problem}});
        self.send(
            json!({"type": "response", "request_seq": request.seq, "command": request.command,
            "success": false, "message": problem, "body": {"error": error}}),
        );
    }

    pub fn event(&self, name: &str, body: Value) {
        self.send(json!({"type": "event", "event": name, "body": body}));
    }

    /// Writes lines to the console. `place` may have a source and a line.
    pub fn output(&self, category: &str, text: &str, mut place: Value) {
        place["category"] = json!(category);
        place["output"] = json!(format!("{}\n", printable(text.trim_end_matches('\n'))));
        self.event("output", place);
    }
}

/// The protocol leaves out what has no value.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(drop_nulls);
        }
        Value::Array(elements) => elements.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
