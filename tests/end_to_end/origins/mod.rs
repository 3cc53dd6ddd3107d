//! `origin` against a plain model, on generated shaders with local arrays, structs and calls.
//!
//! In these shaders each scalar is made of one other, so its history is a chain. The model keeps that
//! chain beside each scalar, and `origin` must show all its assignments and no others.

mod model;
mod program;
mod text;

use libtest_mimic::Trial;
use serde_json::Value;

use crate::support::{Need, Scratch, trial};
use model::Hop;
use program::{Program, THREADS};
use text::Language;

pub fn tests() -> Vec<Trial> {
    let languages: [(Language, &[Need]); 3] = [
        (Language::Slang, &[Need::Slangc]),
        (Language::Glsl, &[Need::Glslang]),
        (Language::Wgsl, &[]),
    ];
    let mut trials = Vec::new();
    for (language, needs) in languages {
        let name = |place| format!("origins::in_{language:?}_{place}").to_lowercase();
        trials.push(trial(&name("in_the_emulator"), needs, move || {
            (0..SEEDS).for_each(|seed| check(seed, language, ""))
        }));
        let on_device =
            move || (SEEDS..SEEDS + 2).for_each(|seed| check(seed, language, "--backend vulkan"));
        trials.push(trial(&name("on_a_device"), &[needs, &[Need::Vulkan]].concat(), on_device));
    }
    trials
}

const SEEDS: u64 = 6;
/// A tree has room for a chain of this many writes.
const MAX_CHAIN: usize = 16;

fn check(seed: u64, language: Language, options: &str) {
    let mut program = Program::generate(seed, language != Language::Wgsl);
    let source = text::write(&mut program, language);
    let scratch = Scratch::with(language.file(), &source);
    let histories: Vec<Vec<Vec<Hop>>> =
        (0..THREADS).map(|thread| model::run(&program, thread)).collect();
    let outputs =
        (0..program.outputs.len()).flat_map(|at| histories.iter().map(move |all| &all[at]));
    let asked: Vec<_> = outputs.enumerate().filter(|(_, hops)| hops.len() <= MAX_CHAIN).collect();
    scratch.write(
        "script",
        asked.iter().map(|(at, _)| format!("origin results[{at}]\n")).collect::<String>(),
    );
    let ran = scratch.run(&format!("run {} --script script --json {options}", language.file()));
    let answers = ran.exits(0).json_lines();
    assert!(answers.len() == asked.len() && asked.len() > 20);
    for (answer, (_, hops)) in answers.iter().zip(asked) {
        let tree = answer["text"].as_str().unwrap();
        // Every value is at least 1000, and a line, an index or the thread's number is not.
        let values = |entry: &Value| -> Vec<u32> {
            let words = entry["text"].as_str().unwrap().split(|c: char| !c.is_ascii_digit());
            words.filter_map(|word| word.parse().ok()).filter(|&value| value >= 1000).collect()
        };
        let entries = answer["sources"].as_array().unwrap();
        let shows = |entry: &Value, hop: &Hop| match entry["kind"] == "return" {
            true => !hop.is_assignment && values(entry).contains(&hop.value),
            false => entry["line"] == hop.line && values(entry) == [hop.value],
        };
        let missing =
            hops.iter().find(|hop| hop.is_assignment && !entries.iter().any(|it| shows(it, hop)));
        let is_false =
            |entry: &&Value| !values(entry).is_empty() && !hops.iter().any(|hop| shows(entry, hop));
        let wrong = entries.iter().find(is_false).map(|entry| &entry["text"]);
        assert!(
            missing.is_none() && wrong.is_none() && !tree.contains("cannot tell"),
            "seed {seed}: {missing:?} is missing, {wrong:?} is wrong\n{tree}\n{}",
            (1..)
                .zip(source.lines())
                .map(|(number, line)| format!("{number:>3} {line}\n"))
                .collect::<String>()
        );
    }
}
