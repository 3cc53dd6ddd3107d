//! Each pane as it is drawn over kept traces, and what holds at every size.

use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{
    Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Rect;
use ratatui::style::Color;
use trace_format::{Summary, Trace, TraceError};
use wavedbg_debugger::{CodeKind, CodeLine, Debugger, Host, HostError, TraceSource};
use wavedbg_progress::Progress;
use wavedbg_tui::{App, Look, Update};

const COLOUR: Look = Look { colour: true, ascii: false };
const BARE: Look = Look { colour: false, ascii: true };

/// Names each instruction by its position.
struct Numbering;

impl Host for Numbering {
    fn disassemble(&self, trace: &Trace) -> Result<Vec<CodeLine>, HostError> {
        let line = |index| CodeLine { text: format!("instruction {index}"), kind: CodeKind::Other };
        Ok((0..trace.dispatch.module.len()).map(line).collect())
    }
}

fn kept(name: &str) -> Trace {
    let path = format!("{}/../tests/traces/{name}.wavetrace", env!("CARGO_MANIFEST_DIR"));
    wavedbg_spirv::upgraded(Trace::open(path.as_ref()).expect("a kept trace opens"))
}

/// Kept traces, as the dispatches of one file.
struct Series(&'static [&'static str]);

const SERIES: Series = Series(&["workgroup-scan", "gallery-32", "wrong-scan"]);

impl TraceSource for Series {
    fn summaries(&self) -> Vec<Option<Summary>> {
        self.0.iter().map(|name| Some(kept(name).summary())).collect()
    }

    fn opening(&self) -> (u32, Trace) {
        (0, kept(self.0[0]))
    }

    fn read(&self, number: u32) -> Result<Trace, TraceError> {
        let missing = TraceError::NoDispatch { number, count: self.0.len() };
        self.0.get(number as usize).map(|name| kept(name)).ok_or(missing)
    }
}

struct Screen {
    app: App,
    buffer: Buffer,
}

impl Screen {
    fn new(trace: &str, size: (u16, u16), look: Look) -> Self {
        Self::of(kept(trace), size, look)
    }

    fn of(traces: impl TraceSource + 'static, (columns, rows): (u16, u16), look: Look) -> Self {
        let debugger = Debugger::new(traces, Box::new(Numbering));
        let mut screen = Self {
            app: App::new(debugger, look),
            buffer: Buffer::empty(Rect::new(0, 0, columns, rows)),
        };
        screen.send(&Event::FocusGained);
        screen
    }

    fn send(&mut self, event: &Event) {
        self.app.handle(event);
        self.app.work(&Progress::default());
        self.buffer.reset();
        self.app.render(&mut self.buffer);
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            let code = match key {
                '\r' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '↑' => KeyCode::Up,
                '⌫' => KeyCode::Backspace,
                _ => KeyCode::Char(key),
            };
            self.send(&Event::Key(code.into()));
        }
        self
    }

    /// Clicks on the last place where a text is shown.
    fn click(&mut self, text: &str) {
        let screen = self.text();
        let found = (0..)
            .zip(screen.lines())
            .filter_map(|(row, line)| Some((row, line[..line.find(text)?].chars().count() as u16)));
        let (row, column) = found.last().unwrap_or_else(|| panic!("`{text}` is not in:\n{screen}"));
        let kind = MouseEventKind::Down(MouseButton::Left);
        self.send(&Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE }));
    }

    fn text(&self) -> String {
        let rows = self.buffer.content.chunks(self.buffer.area.width.max(1).into());
        let line = |cells: &[ratatui::buffer::Cell]| {
            cells.iter().map(|cell| cell.symbol()).collect::<String>()
        };
        rows.map(|cells| line(cells).trim_end().to_owned() + "\n").collect()
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        assert!(self.text().contains(text), "`{text}` is not in:\n{}", self.text());
        self
    }
}

/// Snapshots, each of the screen after some keys.
macro_rules! screens {
    ($($name:ident: $trace:literal, $size:expr, $look:expr, $keys:literal;)*) => {$(
        #[test]
        fn $name() {
            insta::assert_snapshot!(Screen::new($trace, $size, $look).press($keys).text());
        }
    )*};
}

screens! {
    helpers_in_the_masks: "2/light-loop", (120, 36), COLOUR, ":until 31\rhy";
    target_with_its_wave: "2/light-loop", (100, 30), BARE, ":pixel 6,2\rv+";
    findings_lead_the_first_screen: "gallery-32", (80, 24), COLOUR, "";
    source_and_lanes: "gallery-4", (80, 24), COLOUR, ":until 25\rb";
    lanes_unfolded_in_hex: "gallery-32", (80, 24), COLOUR, ":until 21\r1kkkjj x";
    scan: "gallery-32", (80, 24), COLOUR, "o>";
    reduction_of_vectors: "gallery-4", (80, 24), COLOUR, "oo";
    ballot: "gallery-32", (80, 24), COLOUR, "ooo";
    shuffle: "gallery-32", (80, 24), COLOUR, "oooolll";
    quad_swap_across_x: "gallery-32", (80, 24), COLOUR, "ooooo";
    quad_swap_across_y: "gallery-4", (80, 24), COLOUR, "oooooo";
    quad_swap_across_the_diagonal_in_ascii: "gallery-32", (80, 24), BARE, "ooooooo";
    quad_read_of_an_exited_lane: "gallery-32", (80, 24), COLOUR, "GO";
    matching: "gallery-32", (80, 24), COLOUR, "oooooooo";
    partitions_of_128_lanes: "gallery-128", (80, 24), COLOUR, "ooooooooo>";
    timeline: "gallery-4", (80, 24), COLOUR, "tt3+";
    stack: "gallery-32", (80, 24), COLOUR, ":until 11\r4";
    waves: "gallery-32", (80, 24), COLOUR, "a5";
    memory_with_wrong_outputs: "wrong-scan", (80, 24), COLOUR, "";
    origin: "wrong-scan", (80, 24), COLOUR, "\r";
    instructions: "gallery-4", (80, 24), COLOUR, "o9";
    log: "gallery-4", (80, 24), COLOUR, "a:info locals\r";
    help: "gallery-4", (200, 44), COLOUR, "?";
    every_pane_at_once: "gallery-32", (200, 60), COLOUR, ":until 32\ro";
    wide_wave_in_ascii: "gallery-128", (200, 60), BARE, "o";
    quad_swap_of_vectors: "2/wide-32", (80, 24), COLOUR, "oo";
    map_of_active_threads: "2/ramp", (80, 24), BARE, ":until 11\r:map\r";
    map_of_a_value: "2/ramp", (80, 24), BARE, "G:map red\r";
    picture_with_a_wrong_texel: "2/ramp", (80, 24), BARE, "v";
}

#[test]
fn every_lane_of_wide_values_is_on_one_screen() {
    let looks =
        [("colour", COLOUR), ("plain", Look { colour: false, ascii: false }), ("ascii", BARE)];
    for (lanes, size) in [32, 64].into_iter().flat_map(|it| [(it, (80, 24)), (it, (160, 50))]) {
        for (name, look) in looks {
            let mut screen = Screen::new(&format!("2/wide-{lanes}"), size, look);
            screen.press(":until 12\r1");
            for label in ["colour.x", "colour.y", "colour.z", "colour.w", "bright", "*key"] {
                let is_row =
                    |line: &str| line.chars().skip(1).collect::<String>().starts_with(label);
                assert!(screen.text().lines().any(is_row), "{label}:\n{}", screen.text());
            }
            insta::assert_snapshot!(format!("wide_{lanes}_{}_{name}", size.0), screen.text());
        }
    }
}

#[test]
fn a_texel_is_one_key_from_the_thread_that_wrote_it() {
    let mut screen = Screen::new("2/ramp", (80, 24), COLOUR);
    // The thread at 5,2 of a workgroup 8 wide is lane 21.
    screen.press("v").shows("ramp[5,2]").press("\r").shows("lane 21");
}

#[test]
fn no_size_panics_and_a_bare_terminal_gets_only_ascii() {
    let sizes = [(0, 0), (1, 1), (2, 40), (7, 5), (12, 14), (23, 9), (40, 2), (41, 17), (120, 30)];
    for (size, trace) in
        sizes.into_iter().zip(["gallery-128", "gallery-4", "gallery-32"].into_iter().cycle())
    {
        let mut screen = Screen::new(trace, size, BARE);
        for key in "o2ooooooooo2y1 j\r345m789Mlv)(?j?:p é\r+\t\t".chars() {
            assert!(screen.press(&key.to_string()).text().is_ascii());
            assert!(screen.buffer.content.iter().all(|cell| cell.fg == Color::Reset));
        }
    }
}

#[test]
fn partitions_differ_in_colour_too() {
    let mut screen = Screen::new("gallery-4", (80, 24), COLOUR);
    let row =
        screen.press("oooooooo").text().lines().position(|line| line.starts_with("│part")).unwrap();
    let cells = &screen.buffer.content[row * 80..][..80];
    let colours: Vec<_> = cells
        .iter()
        .filter(|cell| ["A", "B", "C"].contains(&cell.symbol()))
        .map(|cell| cell.fg)
        .collect();
    assert_eq!(colours, [Color::Cyan, Color::Magenta, Color::Green, Color::Cyan]);
}

#[test]
fn the_mouse_chooses_tabs_lanes_rows_and_breakpoints() {
    let mut screen = Screen::new("gallery-4", (80, 24), COLOUR);
    screen.click("19");
    screen.shows("Breakpoint 1 at gallery.slang:19.").press("c");
    screen.click("Lanes");
    screen.click("3");
    screen.shows("lane 3");
    screen.click("Timeline");
    screen.click("WavePrefixSum");
    screen.click("WavePrefixSum");
    screen.shows("after WavePrefixSum");
}

#[test]
fn the_prompt_completes_recalls_and_explains() {
    let mut screen = Screen::new("gallery-4", (80, 24), COLOUR);
    screen
        .press(":reverse-s\t")
        .shows("reverse-step  reverse-stepi")
        .press("x\r")
        .shows("did you mean");
    screen.press(":until w\t\r").shows("WavePrefixSum ·").press("n:↑").shows(":until wave-op");
    screen.press("\r/wavematch\r").shows("Found on line 29").press("\r").shows("o runs WaveMatch");
}

#[test]
fn dispatches_lead_the_first_screen_when_another_has_trouble() {
    insta::assert_snapshot!(Screen::of(SERIES, (80, 24), COLOUR).text());
}

#[test]
fn keys_and_rows_go_to_a_dispatch_and_every_pane_follows() {
    let mut screen = Screen::of(SERIES, (80, 24), BARE);
    screen
        .press("\r")
        .shows("inactive-lane-read")
        .press("=j\r")
        .shows("dispatch 2 of 3")
        .press("k\r")
        .shows("dispatch 1 of 3")
        .press("0")
        .shows("gallery.slang");
    screen.press("D").shows("dispatch 0 of 3").press("D").shows("dispatch 2 of 3");
    for key in "6d6\r8d8123459=d7d".chars() {
        assert!(screen.press(&key.to_string()).text().is_ascii());
    }
}

#[test]
fn a_new_run_keeps_the_dispatch_the_place_the_notes_and_the_breakpoints() {
    let mut screen = Screen::of(SERIES, (80, 24), COLOUR);
    screen.press("o:note early\rd:until 25\rbd:until barrier\r");
    let state = |app: &App| {
        let debugger = app.debugger();
        let breakpoints: Vec<_> =
            debugger.breakpoints().iter().map(|each| each.command()).collect();
        (debugger.dispatch(), debugger.place(), debugger.notes().to_vec(), breakpoints)
    };
    let before = state(&screen.app);
    assert_eq!((before.0, before.2.len(), before.3.len()), (2, 1, 1));
    screen.app.update(Update::Finished(Box::new(SERIES)));
    screen.send(&Event::FocusGained);
    assert_eq!(state(&screen.app), before);
    screen.app.update(Update::Finished(Box::new(Series(&["workgroup-scan"]))));
    screen.send(&Event::FocusGained);
    assert_eq!(screen.app.debugger().dispatch(), 0);
}
