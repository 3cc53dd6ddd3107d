//! Each pane as it is drawn over kept traces, and what holds at every size.

use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{
    Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Rect;
use ratatui::style::Color;
use trace_format::{BufferId, Execution, Progress, Trace, Writer};
use wavedbg_debugger::{Debugger, Host, NoHost};
use wavedbg_tui::{App, Look};

const COLOUR: Look = Look { colour: true, ascii: false };
const BARE: Look = Look { colour: false, ascii: true };

/// Names each instruction by its position.
struct Numbering;

impl Host for Numbering {
    fn record(
        &self,
        trace: &Trace,
        group: [u32; 3],
        progress: &Progress,
    ) -> Result<Execution, String> {
        NoHost.record(trace, group, progress)
    }

    fn last_writer(
        &self,
        trace: &Trace,
        byte: (BufferId, u32),
        progress: &Progress,
    ) -> Result<Option<Writer>, String> {
        NoHost.last_writer(trace, byte, progress)
    }

    fn disassemble(&self, trace: &Trace) -> Result<Vec<String>, String> {
        Ok((0..trace.dispatch.module.len()).map(|index| format!("instruction {index}")).collect())
    }
}

struct Screen {
    app: App,
    buffer: Buffer,
}

impl Screen {
    fn new(trace: &str, (columns, rows): (u16, u16), look: Look) -> Self {
        let path = format!("{}/../tests/traces/{trace}.wavetrace", env!("CARGO_MANIFEST_DIR"));
        let debugger = Debugger::new(
            Trace::open(path.as_ref()).expect("a kept trace opens"),
            Box::new(Numbering),
        );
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
}

#[test]
fn no_size_panics_and_a_bare_terminal_gets_only_ascii() {
    let sizes = [(0, 0), (1, 1), (2, 40), (7, 5), (12, 14), (23, 9), (40, 2), (41, 17), (120, 30)];
    for (size, trace) in
        sizes.into_iter().zip(["gallery-128", "gallery-4", "gallery-32"].into_iter().cycle())
    {
        let mut screen = Screen::new(trace, size, BARE);
        for key in "o2ooooooooo2y1 j\r345m789?j?:p é\r+\t\t".chars() {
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
