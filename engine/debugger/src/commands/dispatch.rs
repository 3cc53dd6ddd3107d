//! `dispatch N` goes to a dispatch. Without a number it says which one the cursor is in.

use super::{CommandRules, Form};

pub(super) const DISPATCH: CommandRules<Option<u32>> = CommandRules {
    forms: &[Form::new(
        "dispatch [N]",
        "go to a dispatch; `info dispatches` lists them",
        |words| words.optional(|words| words.number()),
    )],
    run: |debugger, number, progress| {
        let number = number.unwrap_or(debugger.dispatch());
        Ok(debugger.select_dispatch(number, progress)?.answer(debugger))
    },
};
