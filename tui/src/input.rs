//! Keys and clicks become changes of state, or commands to run.

use ratatui::crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Position;
use trace_format::{FileId, Group, Lane, Location, Place};
use wavedbg_debugger::{
    BreakpointKind, CodePosition, Command, Expression, Goto, Radix, Subject, Travel,
};

use crate::app::{App, Work};
use crate::keys::{Effect, effect_of};
use crate::panes::{Gaze, Pane};
use crate::prompt::Asking;

/// What Enter or a click does.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Run(Command),
    Lane(Lane),
    Show(Pane),
    Key(Effect),
    Memory(usize),
    Gaze(Gaze),
    /// A texel of the plane with this index.
    Texel(usize, [u32; 2]),
    /// The same of a target, and the lane that shades it for a triangle, or else last.
    Pixel(usize, [u32; 2], Option<u32>),
    Breakpoint(Location),
    /// A row of the timeline, with the step that folds it if it can be folded.
    Timeline(Place, Option<usize>),
    /// A variable, and whether Enter unfolds it instead of asking for its origin.
    Variable(Subject, bool),
}

impl App {
    /// Handles a key, a click or a paste. Whatever it asks of the debugger waits for [`Self::work`].
    pub fn handle(&mut self, event: &Event) {
        match event {
            Event::Key(key) if key.kind == KeyEventKind::Release => {}
            Event::Key(key) if self.is_leaving => self.confirm_leaving(*key),
            Event::Mouse(_) | Event::Paste(_) if self.is_leaving => {}
            Event::Key(key) if self.prompt.asking.is_some() => self.type_key(*key),
            Event::Key(key) => self.press(*key),
            Event::Mouse(mouse) => self.point(*mouse),
            Event::Paste(text) => self.prompt.paste(text),
            Event::Resize(..) | Event::FocusGained | Event::FocusLost => {}
        }
    }

    fn ask(&mut self, command: Command) {
        self.pending = Some(Work::Run(command.name().to_owned(), Ok(command)));
    }

    /// Asking to quit a second time means yes too.
    fn confirm_leaving(&mut self, key: KeyEvent) {
        (self.is_leaving, self.message) = (false, None);
        match (key.code, key.modifiers.contains(KeyModifiers::CONTROL)) {
            (KeyCode::Char('y' | 'Y' | 'q'), false) | (KeyCode::Char('c' | 'd'), true) => {
                self.has_quit = true;
            }
            (KeyCode::Char(':'), false) => self.apply(Effect::Prompt),
            _ => {}
        }
    }

    fn press(&mut self, key: KeyEvent) {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            if matches!(key.code, KeyCode::Char('c' | 'd')) {
                self.leave();
            }
            return;
        }
        let effect = effect_of(key.code);
        let has_key = |pane: &Pane| pane.rules().key.map(KeyCode::Char) == Some(key.code);
        if self.focus == Pane::Help && !matches!(effect, Some(Effect::Rows(_) | Effect::Pages(_))) {
            self.focus = Pane::Source;
        } else if let Some(pane) = self.tabs().into_iter().find(has_key) {
            self.message = None;
            self.show(pane);
        } else if let Some(effect) = effect {
            self.apply(effect);
        }
    }

    fn apply(&mut self, effect: Effect) {
        self.message = None;
        let (place, view) = (self.debugger.place(), self.drawn.view(self.focus));
        let (page, action) = (view.window.rows.max(2) as i32 - 1, view.action.clone());
        let step = match effect {
            Effect::Lane(by) => Some([by, 0]),
            Effect::Rows(by) => Some([0, by]),
            Effect::Pages(by) => Some([0, by * 8]),
            _ => None,
        };
        if let Some((arrows, step)) = self.focus.rules().arrows.zip(step) {
            return arrows(self, step).into_iter().for_each(|action| self.act(action));
        }
        let is_picture = self.focus == Pane::Picture;
        match effect {
            Effect::Other => self.ask(Command::Other(())),
            Effect::Address => self.ask(Command::Origin(Subject::Address(None))),
            Effect::Frame(choice) => self.ask(Command::Frame(choice)),
            Effect::Map => self.ask(Command::Map(match action {
                Some(Action::Variable(Subject::Variable(part), _)) => {
                    Expression::parse(&part.name).ok()
                }
                Some(Action::Variable(Subject::Scalar(expression, _), _)) => Some(expression),
                _ => None,
            })),
            Effect::Magnify(by) => {
                self.zoom_picture(by);
                self.show(Pane::Picture);
            }
            Effect::NextMemory if is_picture => self.next_picture(),
            Effect::NextWrong if is_picture && self.next_wrong_texel() => {}
            Effect::Move(motion, direction) => {
                self.ask(Command::Move(Travel { motion, direction, count: 1 }))
            }
            Effect::Goto(target) => self.ask(Command::Goto(target)),
            Effect::Follow => self.ask(Command::Follow(None)),
            Effect::OriginBack => self.ask(Command::Origin(Subject::Back)),
            Effect::Quit => self.ask(Command::Quit(())),
            Effect::Dispatch(by) => {
                let (number, count) = (self.debugger.dispatch(), self.debugger.summaries().len());
                let after = |steps: i64| {
                    (i64::from(number) + steps * i64::from(by)).rem_euclid(count as i64) as u32
                };
                let next = (1..=count as i64).map(after).find(|it| !self.debugger.is_left_out(*it));
                self.ask(Command::Dispatch(next));
            }
            Effect::Lane(by) => {
                let lanes: Vec<_> = self
                    .debugger
                    .here()
                    .iter()
                    .flat_map(|step| step.wave.present().lanes())
                    .collect();
                let next = lanes
                    .partition_point(|lane| *lane < place.lane)
                    .saturating_add_signed(by as isize);
                if let Some(lane) = lanes.get(next).or(lanes.last()) {
                    self.act(Action::Lane(*lane));
                }
            }
            Effect::Wave(by) => {
                let count = self.debugger.here().map_or(1, |step| step.wave.siblings().len());
                self.ask(Command::Wave((place.wave as i32 + by).rem_euclid(count as i32) as u32));
            }
            Effect::Group(by) => {
                let [width, height, depth] =
                    self.debugger.recording().trace().dispatch.groups.map(|n| i128::from(n.max(1)));
                let [x, y, z] = place.group.coordinates().map(i128::from);
                let index = ((z * height + y) * width + x + i128::from(by))
                    .rem_euclid(width * height * depth);
                let group = [index % width, index / width % height, index / width / height];
                self.ask(Command::Group(Group::Workgroup(group.map(|axis| axis as u32))));
            }
            Effect::Rows(by) => self.scroll(self.focus, by),
            Effect::Pages(by) => self.scroll(self.focus, by * page),
            Effect::Pan(by) => self.panned = self.panned.saturating_add_signed(by).min(1024),
            Effect::Pane(by) => {
                let tabs = self.tabs();
                let position = tabs.iter().position(|pane| *pane == self.focus).unwrap_or(0) as i32;
                self.show(tabs[(position + by).rem_euclid(tabs.len() as i32) as usize]);
            }
            Effect::Enter => action.into_iter().for_each(|action| self.act(action)),
            Effect::Fold => match action {
                Some(Action::Variable(Subject::Variable(part), _)) => {
                    toggle(&mut self.unfolded, part.name)
                }
                Some(Action::Timeline(_, Some(step))) => toggle(&mut self.folds, step),
                _ => {}
            },
            Effect::Why => {
                // Asked of a lane that runs, the question is meant for one that does not.
                let off = self.debugger.here().filter(|step| step.mask().contains(place.lane));
                let lane = off.and_then(|step| (step.wave.present() & !step.mask()).first());
                self.ask(Command::Why(lane));
            }
            Effect::Origin => match (self.focus, action) {
                (_, Some(Action::Variable(subject, _))) => self.ask(Command::Origin(subject)),
                (Pane::Memory | Pane::Origin | Pane::Picture, Some(action)) => self.act(action),
                _ => self.ask(Command::Origin(Subject::Entry(1))),
            },
            Effect::Breakpoint => self.act(Action::Breakpoint(self.selected_line())),
            Effect::Radix => self.next_radix(),
            Effect::NextMemory => {
                self.act(Action::Memory(self.memory + usize::from(self.focus == Pane::Memory)))
            }
            Effect::NextWrong => self.next_wrong(),
            Effect::Prompt => self.prompt.begin(Asking::Command),
            Effect::Search => self.prompt.begin(Asking::Search),
            Effect::NextMatch => self.search(),
            Effect::Zoom => self.zoomed = !self.zoomed,
            Effect::Help => self.focus = Pane::Help,
            Effect::Close => (self.zoomed, self.focus) = (false, Pane::Source),
        }
    }

    fn act(&mut self, action: Action) {
        match action {
            Action::Run(command) => self.ask(command),
            Action::Lane(lane) => self.ask(Command::Lane(lane)),
            Action::Show(pane) => self.show(pane),
            Action::Key(effect) => self.apply(effect),
            Action::Memory(index) => {
                let index = index % self.debugger.recording().memory_views().len().max(1);
                if std::mem::replace(&mut self.memory, index) != index {
                    self.selected[Pane::Memory as usize] = None;
                }
                self.show(Pane::Memory);
            }
            Action::Gaze(gaze) => self.gaze = gaze,
            Action::Texel(plane, at) => {
                self.look_at(plane, at);
                self.show(Pane::Picture);
            }
            Action::Pixel(plane, at, triangle) => {
                self.look_at(plane, at);
                self.show(Pane::Picture);
                self.ask(Command::Pixel((at, triangle)));
            }
            Action::Breakpoint(at) => {
                let recording = self.debugger.recording();
                let line = recording.breakable_line(at);
                let set = self
                    .debugger
                    .breakpoints()
                    .iter()
                    .find(|each| line.is_some() && each.location() == line);
                let file = recording.maps().files.get(at.file).map(|file| file.name.clone());
                let at = CodePosition::Line { file, line: at.line };
                self.ask(match set {
                    Some(breakpoint) => Command::Delete(Some(breakpoint.number)),
                    None => Command::Break(BreakpointKind::Break { at, condition: None }),
                });
            }
            Action::Timeline(place, _) => self.ask(Command::Goto(Goto::Step(place.step as usize))),
            Action::Variable(Subject::Variable(part), true) => {
                toggle(&mut self.unfolded, part.name)
            }
            Action::Variable(subject, _) => self.ask(Command::Origin(subject)),
        }
    }

    fn scroll(&mut self, pane: Pane, by: i32) {
        let window = self.drawn.view(pane).window;
        // Where no row can be chosen, the keys move the whole page.
        let from = match (window.selected, by > 0) {
            (Some(row), _) => row,
            (None, true) => (window.first + window.rows).saturating_sub(1),
            (None, false) => window.first,
        };
        let row = from.saturating_add_signed(by as isize).min(window.len.saturating_sub(1));
        self.selected[pane as usize] = Some(row);
    }

    /// The file that the source pane shows, with the line that is selected there.
    pub(crate) fn selected_line(&self) -> Location {
        let here = self.debugger.here();
        let at = here
            .and_then(|step| self.debugger.frame()?.location.or_else(|| step.function_line()))
            .or_else(|| here?.nearest_line())
            .unwrap_or(Location { file: FileId(0), line: 1 });
        self.selected[Pane::Source as usize]
            .map_or(at, |row| Location { line: row as u32 + 1, ..at })
    }

    pub(crate) fn search(&mut self) {
        let (recording, from, wanted) =
            (self.debugger.recording(), self.selected_line(), self.prompt.sought.to_lowercase());
        let count =
            recording.maps().files.get(from.file).map_or(0, |_| recording.line_count(from.file))
                as u32;
        let mut lines = (0..count).map(|offset| (from.line.saturating_add(offset)) % count + 1);
        let found = lines.find(|line| {
            recording.line(Location { line: *line, ..from }).to_lowercase().contains(&wanted)
        });
        self.message = Some(match found.filter(|_| !wanted.is_empty()) {
            Some(line) => {
                (self.selected[Pane::Source as usize], self.focus) =
                    (Some(line as usize - 1), Pane::Source);
                Ok(format!(
                    "Found on line {line}. Enter runs to it, b sets a breakpoint, and . finds the next."
                ))
            }
            None if wanted.is_empty() => Err("Press / and type what to search for.".to_owned()),
            None => Err(format!("This file has no `{}`.", self.prompt.sought)),
        });
    }

    fn next_radix(&mut self) {
        let (radix, name) = match self.radix {
            Radix::Natural => (Radix::Hex, "in hex"),
            Radix::Hex => (Radix::Binary, "in bits"),
            Radix::Binary => (Radix::Float, "as floats"),
            Radix::Float => (Radix::Natural, "in decimal"),
        };
        (self.radix, self.message) = (radix, Some(Ok(format!("Numbers are shown {name}."))));
    }

    fn next_wrong(&mut self) {
        let recording = self.debugger.recording();
        let views = recording.memory_views();
        let after = |(first, row): (usize, u64)| {
            views.iter().enumerate().skip(first).find_map(|(index, view)| {
                let from = if index == first { row } else { 0 };
                Some((index, recording.next_wrong(view, from)? as usize))
            })
        };
        let current =
            self.drawn.view(Pane::Memory).window.selected.filter(|_| self.focus == Pane::Memory);
        let next = current.and_then(|row| after((self.memory, row as u64 + 1)));
        match next.or_else(|| after((0, 0))) {
            Some((view, row)) => {
                (self.memory, self.selected[Pane::Memory as usize]) = (view, Some(row));
                self.show(Pane::Memory);
            }
            None => self.message = Some(Ok("No output differs from what is expected.".to_owned())),
        }
    }

    fn point(&mut self, mouse: MouseEvent) {
        let position = Position::new(mouse.column, mouse.row);
        let view = self.drawn.views.iter().find(|view| view.area.contains(position)).cloned();
        match (mouse.kind, view) {
            (MouseEventKind::ScrollUp, Some(view)) => self.scroll(view.pane, -3),
            (MouseEventKind::ScrollDown, Some(view)) => self.scroll(view.pane, 3),
            (MouseEventKind::ScrollLeft, _) => self.apply(Effect::Lane(-1)),
            (MouseEventKind::ScrollRight, _) => self.apply(Effect::Lane(1)),
            (MouseEventKind::Down(MouseButton::Left), view) => {
                let button = self.drawn.buttons.iter().find(|(area, _)| area.contains(position));
                if let Some((_, action)) = button {
                    self.act(action.clone());
                } else if let Some(view) = view {
                    // The first click on a row selects it, and the second is Enter.
                    let row = view.rows.iter().position(|row| row.contains(position));
                    let row = row.map(|row| row + view.window.first);
                    if self.focus == view.pane && row.is_some() && row == view.window.selected {
                        return self.apply(Effect::Enter);
                    }
                    self.selected[view.pane as usize] = row.or(self.selected[view.pane as usize]);
                    self.focus = view.pane;
                }
            }
            _ => {}
        }
    }
}

fn toggle<T: Ord>(set: &mut std::collections::BTreeSet<T>, item: T) {
    if !set.remove(&item) {
        set.insert(item);
    }
}
