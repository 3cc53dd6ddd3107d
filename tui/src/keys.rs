//! The one table of keys, which drives key handling, the hint bar and the help screen.

use ratatui::crossterm::event::KeyCode::{self, *};
use wavedbg_debugger::{Direction, FrameChoice, Goto, Motion};

/// What a key does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Move(Motion, Direction),
    Goto(Goto),
    Follow,
    Lane(i32),
    Wave(i32),
    Group(i32),
    Dispatch(i32),
    Rows(i32),
    Pages(i32),
    Pan(isize),
    Pane(i32),
    Enter,
    Fold,
    Why,
    Origin,
    OriginBack,
    Address,
    Other,
    Frame(FrameChoice),
    Map,
    Magnify(i32),
    Breakpoint,
    Radix,
    NextMemory,
    NextWrong,
    Prompt,
    Search,
    NextMatch,
    Zoom,
    Help,
    Close,
    Quit,
}

pub struct KeyBinding {
    /// How the keys are written.
    pub label: &'static str,
    pub meaning: &'static str,
    pub keys: &'static [(KeyCode, Effect)],
    /// Its text in the hint bar, and how early it is dropped when there is no room.
    pub hint: Option<(&'static str, &'static str, u8)>,
}

const fn bind(
    label: &'static str,
    meaning: &'static str,
    keys: &'static [(KeyCode, Effect)],
) -> KeyBinding {
    KeyBinding { label, meaning, keys, hint: None }
}

impl KeyBinding {
    const fn hint(self, key: &'static str, text: &'static str, rank: u8) -> Self {
        Self { hint: Some((key, text, rank)), ..self }
    }
}

/// A letter that moves forwards, and its capital that moves backwards.
macro_rules! both {
    ($key:literal, $motion:ident) => {
        &[
            (Char($key), Effect::Move(Motion::$motion, Direction::Forward)),
            (Char($key.to_ascii_uppercase()), Effect::Move(Motion::$motion, Direction::Backward)),
        ]
    };
}

#[rustfmt::skip]
pub const BINDINGS: &[KeyBinding] = &[
    bind("s S", "step to the next line, into calls; a capital goes backwards", both!('s', Step)).hint("s", "step", 0),
    bind("n N", "step over calls", both!('n', Next)).hint("n", "next", 4),
    bind("f F", "step out of this function", both!('f', Finish)),
    bind("i I", "step by one event", both!('i', Event)).hint("S", "back", 2),
    bind("c C", "continue to a breakpoint", both!('c', Continue)).hint("c", "continue", 5),
    bind("o O", "go to the next wave op", both!('o', WaveOp)).hint("o", "wave op", 1),
    bind("t T", "go to the next iteration of a loop", both!('t', Iteration)).hint("t", "loop", 8),
    bind("p P", "go to the next split", both!('p', Split)),
    bind("r R", "go to the next join", both!('r', Join)),
    bind("a A", "go to the next barrier", both!('a', Barrier)),
    bind("!", "go to the next finding", &[(Char('!'), Effect::Move(Motion::Finding, Direction::Forward))]).hint("!", "finding", 1),
    bind("g G", "go to the start or the end (also Home, End)", &[(Char('g'), Effect::Goto(Goto::Start)), (Home, Effect::Goto(Goto::Start)), (Char('G'), Effect::Goto(Goto::End)), (End, Effect::Goto(Goto::End))]),
    bind("b", "set or remove a breakpoint on the selected line", &[(Char('b'), Effect::Breakpoint)]).hint("b", "break", 7),
    bind("← →", "select a lane (also h, l)", &[(Left, Effect::Lane(-1)), (Char('h'), Effect::Lane(-1)), (Right, Effect::Lane(1)), (Char('l'), Effect::Lane(1))]).hint("←→", "lane", 1),
    bind("< >", "eight lanes further", &[(Char('<'), Effect::Lane(-8)), (Char('>'), Effect::Lane(8))]),
    bind("[ ]", "go to another wave", &[(Char('['), Effect::Wave(-1)), (Char(']'), Effect::Wave(1))]).hint("[]", "wave", 7),
    bind("{ }", "go to another workgroup", &[(Char('{'), Effect::Group(-1)), (Char('}'), Effect::Group(1))]),
    bind("d D", "go to the next dispatch", &[(Char('d'), Effect::Dispatch(1)), (Char('D'), Effect::Dispatch(-1))]).hint("d", "dispatch", 2),
    bind("z", "follow the selected lane, or stop following", &[(Char('z'), Effect::Follow)]),
    bind("y", "why is this lane off?", &[(Char('y'), Effect::Why)]).hint("y", "why", 1),
    bind("w", "where did this value come from? Again to go further", &[(Char('w'), Effect::Origin)]).hint("w", "origin", 6),
    bind("&", "where did the address of this access come from?", &[(Char('&'), Effect::Address)]),
    bind("u", "at a race, go to the other access", &[(Char('u'), Effect::Other)]),
    bind("K J", "show the caller's variables; go back down", &[(Char('K'), Effect::Frame(FrameChoice::Up(1))), (Char('J'), Effect::Frame(FrameChoice::Down(1)))]),
    bind("M", "map the workgroup: who is active, or the selected variable", &[(Char('M'), Effect::Map)]).hint("M", "map", 8),
    bind("( )", "zoom the picture out and in", &[(Char('('), Effect::Magnify(-1)), (Char(')'), Effect::Magnify(1))]),
    bind("Backspace", "go back along that trail", &[(Backspace, Effect::OriginBack)]),
    bind("Tab", "select the next pane; Shift-Tab the one before; a digit that pane", &[(Tab, Effect::Pane(1)), (BackTab, Effect::Pane(-1))]).hint("Tab", "pane", 3),
    bind("↑ ↓", "select a row (also k, j, PgUp, PgDn)", &[(Up, Effect::Rows(-1)), (Char('k'), Effect::Rows(-1)), (Down, Effect::Rows(1)), (Char('j'), Effect::Rows(1)), (PageUp, Effect::Pages(-1)), (PageDown, Effect::Pages(1))]),
    bind("H L", "scroll the source sideways", &[(Char('H'), Effect::Pan(-16)), (Char('L'), Effect::Pan(16))]),
    bind("Enter", "go to the selected row, or to the origin of its value", &[(Enter, Effect::Enter)]),
    bind("Space", "unfold a variable or its numbers, a call or an iteration", &[(Char(' '), Effect::Fold)]),
    bind("+", "give the selected pane the whole screen, or stop", &[(Char('+'), Effect::Zoom)]),
    bind("x", "show numbers in decimal, hex, bits or as floats", &[(Char('x'), Effect::Radix)]).hint("x", "hex", 9),
    bind("m", "show memory; again for the next buffer", &[(Char('m'), Effect::NextMemory)]).hint("m", "memory", 9),
    bind("e", "select the next wrong output", &[(Char('e'), Effect::NextWrong)]),
    bind("/ .", "search the source; go to the next match", &[(Char('/'), Effect::Search), (Char('.'), Effect::NextMatch)]).hint("/", "search", 9),
    bind(":", "type a command; Tab completes, ↑ recalls", &[(Char(':'), Effect::Prompt)]).hint(":", "command", 2),
    bind("?", "this help", &[(Char('?'), Effect::Help), (F(1), Effect::Help)]).hint("?", "help", 0),
    bind("Esc", "close the help or a message; cancel a recording", &[(Esc, Effect::Close)]),
    bind("q", "quit", &[(Char('q'), Effect::Quit)]).hint("q", "quit", 0),
];

pub fn effect_of(key: KeyCode) -> Option<Effect> {
    BINDINGS
        .iter()
        .flat_map(|binding| binding.keys)
        .find(|(own, _)| *own == key)
        .map(|(_, effect)| *effect)
}
