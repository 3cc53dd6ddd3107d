//! `note` and `save`.

use serde_json::json;
use trace_format::Contents;
use wavedbg_progress::Progress;

use super::{CommandRules, CommandWords, Completion, Form};
use crate::{Answer, Debugger, Error, SaveOptions, plural};

const FLAGS: [&str; 2] = ["--drop-buffers", "--drop-groups"];

/// An empty text removes the step's notes.
pub(super) const NOTE: CommandRules<String> = CommandRules {
    forms: &[Form::new(
        "note [TEXT]",
        "pin a remark to this step, or remove its remarks",
        |words| Ok(words.rest.to_owned()),
    )
    .completes(Completion::Names)],
    run: |debugger, text, _| {
        let step = debugger.place().step;
        if text.is_empty() {
            let removed = plural(debugger.remove_notes()?, "note");
            return Ok(Answer::new(format!("Removed {removed} from step {step}.")));
        }
        debugger.add_note(text)?;
        Ok(Answer::new(format!("Noted at step {step}; `save FILE` keeps it."))
            .with(json!({"step": step})))
    },
};

pub(super) const SAVE: CommandRules<SaveOptions> = CommandRules {
    forms: &[Form::new(
        "save [--drop-buffers] [--drop-groups] FILE",
        "write the trace with its notes and place",
        parse_save,
    )
    .completes(Completion::Words(|| FLAGS.to_vec()))],
    run: save,
};

fn parse_save(words: &CommandWords) -> Result<SaveOptions, Error> {
    let [drop_buffers, drop_groups] =
        FLAGS.map(|flag| words.rest.split_whitespace().any(|word| word == flag));
    let rest = words.rest.replace(FLAGS[0], "").replace(FLAGS[1], "");
    let path = rest.trim().trim_matches('"');
    match path.is_empty() || path.starts_with("--") {
        true => Err(words.usage()),
        false => Ok(SaveOptions { path: path.into(), drop_buffers, drop_groups }),
    }
}

fn save(debugger: &mut Debugger, save: &SaveOptions, progress: &Progress) -> Result<Answer, Error> {
    let (saved, mut losses) = (debugger.save(save, progress)?, Vec::new());
    let name = |(contents, buffer): &(Contents, String)| match contents {
        Contents::Input => format!("the input {buffer}"),
        Contents::Output => format!("the output {buffer}"),
        Contents::Expected => format!("the expected {buffer}"),
    };
    if !saved.dropped_buffers.is_empty() {
        let names = saved.dropped_buffers.iter().map(name).collect::<Vec<_>>().join(", ");
        losses.push(format!(
            "Dropped {names}: only what the recorded workgroups read and wrote there can be shown."
        ));
    }
    if saved.dropped_buffers.iter().any(|(contents, _)| *contents == Contents::Input) {
        losses.push("Without its inputs, no other workgroup can be recorded from it.".to_owned());
    }
    if saved.dropped_groups > 0 {
        let fate =
            if saved.cannot_rerun { "their steps are lost" } else { "`group` records them again" };
        losses
            .push(format!("Dropped {}; {fate}.", plural(saved.dropped_groups, "other workgroup")));
    }
    let (path, bytes) = (save.path.display().to_string(), saved.bytes);
    let answer = Answer::new(format!("Saved {path} ({bytes} bytes).")).and_lines(losses.clone());
    Ok(answer.with(json!({"path": path, "bytes": bytes, "lost": losses})))
}
