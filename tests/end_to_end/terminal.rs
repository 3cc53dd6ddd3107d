//! The real binary on a pseudo-terminal, as a user drives it.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use libtest_mimic::Trial;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::debugger::TRIPLE;
use crate::support::{Scratch, project, trials, words};

pub fn tests() -> Vec<Trial> {
    trials![
        keys_lead_from_a_wrong_output_to_its_cause,
        watch_keeps_the_last_good_trace_and_the_place,
        diff_shows_both_traces_side_by_side,
        record_watches_with_no_screen,
    ]
}

/// Only a test that fails waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub struct Terminal {
    child: Box<dyn Child + Send + Sync>,
    keys: Box<dyn Write + Send>,
    output: Receiver<Vec<u8>>,
    parser: vt100::Parser,
    master: Box<dyn MasterPty + Send>,
}

impl Terminal {
    pub fn start(scratch: &Scratch, line: &str) -> Self {
        Self::start_with(scratch, &[], line)
    }

    pub fn start_with(scratch: &Scratch, environment: &[(&str, PathBuf)], line: &str) -> Self {
        let pair = native_pty_system()
            .openpty(PtySize { rows: 24, cols: 80, ..PtySize::default() })
            .unwrap();
        let mut command = CommandBuilder::new(env!("CARGO_BIN_EXE_wavedbg"));
        command.args(words(line));
        environment.iter().for_each(|(name, value)| command.env(name, value));
        command.cwd(scratch.path(""));
        let child = pair.slave.spawn_command(command).unwrap();
        let (mut reader, (sender, output)) =
            (pair.master.try_clone_reader().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(count @ 1..) = reader.read(&mut bytes) {
                sender.send(bytes[..count].to_vec()).ok();
            }
        });
        let keys = pair.master.take_writer().unwrap();
        Self { child, keys, output, parser: vt100::Parser::new(24, 80, 0), master: pair.master }
    }

    #[track_caller]
    pub fn wait(&mut self, what: &str, holds: impl Fn(&vt100::Screen) -> bool) {
        while !holds(self.parser.screen()) {
            match self.output.recv_timeout(PATIENCE) {
                Ok(bytes) => self.parser.process(&bytes),
                Err(_) => panic!("waited for `{what}`:\n{}", self.parser.screen().contents()),
            }
        }
    }

    /// Types keys, and waits until the text is on the screen.
    #[track_caller]
    pub fn press(&mut self, keys: &str, text: &str) {
        self.keys.write_all(keys.as_bytes()).unwrap();
        self.wait(text, |screen| screen.contents().contains(text));
    }

    pub fn process_id(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    /// The terminal's settings, such as whether it echoes and edits lines.
    pub fn modes(&self) -> String {
        format!("{:?}", self.master.get_termios().unwrap().local_flags)
    }

    /// Waits until the terminal is as it was, and returns the exit status.
    #[track_caller]
    pub fn ends(&mut self) -> u32 {
        self.wait("the normal screen", |screen| {
            !screen.alternate_screen()
                && !screen.hide_cursor()
                && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
        });
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.child.kill().ok();
        }
    }
}

fn keys_lead_from_a_wrong_output_to_its_cause() {
    let scratch = Scratch::new();
    let mut terminal = Terminal::start(
        &scratch,
        &format!("replay '{}'", project("tests/traces/wrong-scan.wavetrace")),
    );
    terminal.press("", "✗ sums[32]");
    terminal.press("\r", "line 23, wave 1, lane 0: store sums[32]");
    terminal.press("www", "line 17, wave 0, lane 31: store waveTotals[0]");
    terminal.press("y", "Lane 0 went the other way at the branch on line 16");
    terminal.press(":pri\tinW\t + val\t\r", "inWave + value = [ 1, 3, 6, 10,");
    terminal.press("?", "Reading the screen");
    terminal.press("qq", "");
    assert_eq!(terminal.ends(), 0);
}

fn watch_keeps_the_last_good_trace_and_the_place() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    let mut terminal = Terminal::start(&scratch, "run a.wgsl --watch --at 'until 4'");
    terminal.press("", "before line 4");
    scratch.write("a.wgsl", TRIPLE.replace("old * 3", "olde * 3"));
    terminal.press("", "still the last good trace");
    terminal.press("", "olde");
    terminal.press("", "old * 3");
    scratch.write("a.wgsl", format!("\n\n{}", TRIPLE.replace("data[id.x];", "77u;")));
    terminal.press("", "= 77 in every lane");
    terminal.press("", "▶6");
    terminal.press("q", "");
    assert_eq!(terminal.ends(), 0);
}

fn diff_shows_both_traces_side_by_side() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    scratch.run("record a.wgsl --buffer data=1,2,3,4 -o a.wavetrace").exits(0);
    scratch.run("record a.wgsl --buffer data=1,2,9,4 -o b.wavetrace").exits(0);
    let mut terminal = Terminal::start(&scratch, "diff a.wavetrace b.wavetrace");
    terminal.press("", "3 against 9");
    terminal.wait("two sources", |screen| screen.contents().matches("▶3").count() == 2);
    terminal.press("q", "The traces part at a.wgsl:3");
    assert_eq!(terminal.ends(), 1);
}

fn record_watches_with_no_screen() {
    let scratch = Scratch::with("a.wgsl", TRIPLE);
    let line = "record a.wgsl --watch --buffer data=1,2,3,4 --save data=out.bin -o a.wavetrace";
    let mut terminal = Terminal::start(&scratch, line);
    terminal.press("", "waiting for a save");
    scratch.write("a.wgsl", TRIPLE.replace("old * 3", "old * 1111"));
    terminal.wait("a second run", |screen| screen.contents().matches("for a save").count() > 1);
    assert_eq!(scratch.read("out.bin")[..4], 1111u32.to_le_bytes());
}
