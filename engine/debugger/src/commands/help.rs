//! `help` and `quit`.

use super::{CommandRules, Form, spellings};
use crate::{Answer, AnswerKind};

pub(super) const HELP: CommandRules<()> = CommandRules {
    forms: &[Form::new("help", "list the commands", |_| Ok(())).aliases(&["h"])],
    run: |_, (), _| {
        let lines =
            help_lines().into_iter().map(|(syntax, meaning)| format!("{syntax:<22}  {meaning}"));
        Ok(Answer { kind: AnswerKind::Help, ..Answer::lines(lines, "") })
    },
};

pub(super) const QUIT: CommandRules<()> = CommandRules {
    forms: &[Form::new("quit", "leave", |_| Ok(())).aliases(&["q", "exit"])],
    run: |_, (), _| Ok(Answer { kind: AnswerKind::Quit, ..Answer::default() }),
};

/// Each command's syntax, with what it does.
pub fn help_lines() -> Vec<(&'static str, &'static str)> {
    let listed = spellings().filter(|spelling| !spelling.meaning.is_empty());
    let (reversible, others): (Vec<_>, Vec<_>) =
        listed.partition(|spelling| spelling.is_reversible);
    let line = |spelling: &super::Spelling| (spelling.syntax, spelling.meaning);
    let lines =
        reversible.into_iter().map(line).chain([("reverse-COMMAND", "any of those, backwards")]);
    lines.chain(others.into_iter().map(line)).collect()
}
