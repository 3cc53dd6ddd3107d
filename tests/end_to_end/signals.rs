//! Leaving early: by a signal, by Ctrl-C, or with notes that are not saved.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use libtest_mimic::Trial;

use crate::debugger::TRIPLE;
use crate::support::{Ran, Scratch, trials, words};
use crate::terminal::Terminal;

pub fn tests() -> Vec<Trial> {
    trials![
        a_signal_leaves_the_terminal_sane,
        ctrl_c_is_no_fault_of_the_compiler,
        a_signal_leaves_no_temporary_file,
        a_write_that_fails_leaves_the_old_file_and_no_other,
        quitting_asks_before_it_drops_notes,
    ]
}

fn kill(signal: &str, id: u32) {
    Ran::of(Command::new("sh").args(["-c", "kill \"$0\" \"$1\"", signal, &id.to_string()]))
        .exits(0);
}

/// A shader whose compiler makes the file `started`, and then waits for as long as that is there.
fn with_slow_compiler() -> Scratch {
    let scratch = Scratch::with("a.comp", "#version 450\nvoid main() {}\n");
    let script = "#!/bin/sh\ncase $1 in --version) exit;; esac\n: > started\nwhile [ -e started ]; do sleep 0.05; done\n";
    scratch.write("glslang", script);
    std::fs::set_permissions(scratch.path("glslang"), PermissionsExt::from_mode(0o755)).unwrap();
    std::fs::create_dir(scratch.path("tmp")).unwrap();
    scratch
}

fn wait_for_compiler(scratch: &Scratch) {
    let begun = Instant::now();
    while !scratch.path("started").exists() {
        assert!(begun.elapsed() < Duration::from_secs(60), "the compiler never started");
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn a_signal_leaves_the_terminal_sane() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    for signal in ["-TERM", "-INT", "-HUP"] {
        let mut terminal = Terminal::start(&scratch, "run a.wgsl");
        terminal.press("", "q quit");
        assert!(!terminal.modes().contains("ICANON"));
        kill(signal, terminal.process_id());
        assert_ne!(terminal.ends(), 0);
        assert!(terminal.modes().contains("ICANON"), "{signal}");
    }
}

fn ctrl_c_is_no_fault_of_the_compiler() {
    for (command, words) in [
        ("run", "interrupted"),
        ("check", "interrupted"),
        ("test --expect o=1", "stopped with 1 to go"),
    ] {
        let scratch = with_slow_compiler();
        let line = format!("{command} a.comp --build plain --compiler ./glslang");
        let mut terminal = Terminal::start(&scratch, &line);
        wait_for_compiler(&scratch);
        terminal.press("\x03", words);
        assert_ne!(terminal.ends(), 0);
    }
}

fn a_signal_leaves_no_temporary_file() {
    for (signal, number) in [("-TERM", 15), ("-ALRM", 14)] {
        let scratch = with_slow_compiler();
        let mut command = scratch.command(words("run a.comp --compiler ./glslang"));
        let mut child =
            command.env("TMPDIR", scratch.path("tmp")).stdin(Stdio::null()).spawn().unwrap();
        wait_for_compiler(&scratch);
        assert_ne!(scratch.path("tmp").read_dir().unwrap().count(), 0);
        kill(signal, child.id());
        assert_eq!(child.wait().unwrap().signal(), Some(number));
        assert_eq!(scratch.path("tmp").read_dir().unwrap().count(), 0);
    }
}

fn a_write_that_fails_leaves_the_old_file_and_no_other() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    scratch.run("record a.wgsl -o a.wavetrace").exits(0);
    let old = scratch.read("a.wavetrace");
    let line = "record a.wgsl --buffer data=random:9999 -o a.wavetrace";
    scratch.run_limited("-f 8", line).exits(2).says("cannot write a.wavetrace");
    assert_eq!(scratch.read("a.wavetrace"), old);
    assert_eq!(scratch.path("").read_dir().unwrap().count(), 2);
}

fn quitting_asks_before_it_drops_notes() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    let mut terminal = Terminal::start(&scratch, "run a.wgsl");
    terminal.press("", "q quit");
    terminal.press(":note look\rq", "lose the unsaved notes?");
    terminal.press("n:save a.wavetrace\r", "Saved a.wavetrace");
    terminal.press("q", "");
    assert_eq!(terminal.ends(), 0);

    let mut terminal = Terminal::start(&scratch, "replay a.wavetrace");
    terminal.press("", "q quit");
    terminal.press(":note again\r", "Noted at step");
    terminal.press("\x03", "lose the unsaved notes?");
    terminal.press("y", "");
    assert_eq!(terminal.ends(), 0);
}
