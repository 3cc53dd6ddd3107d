//! Keys and clicks become changes of state, or commands to run.

use ratatui::crossterm::event::{
    Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use ratatui::layout::Position;
use trace_format::{FileId, Lane, Location, Place};
use wavedbg_debugger::{Radix, triple};

use crate::app::{App, Job};
use crate::keys::{Effect, effect_of};
use crate::layout::{Pane, TABS};
use crate::prompt::Asking;

/// What Enter or a click does.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Run(String),
    Lane(Lane),
    Show(Pane),
    Key(Effect),
    Memory(usize),
    Breakpoint(Location),
    /// A row of the timeline, with the step that folds it if it can be folded.
    Timeline(Place, Option<usize>),
    /// A variable, and whether Enter unfolds it instead of asking for its origin.
    Variable(String, bool),
}

impl App {
    /// Handles a key, a click or a paste. Whatever it asks of the debugger waits for [`Self::work`].
    pub fn handle(&mut self, event: &Event) {
        match event {
            Event::Key(key) if key.kind == KeyEventKind::Release => {}
            Event::Key(key) if self.prompt.asking.is_some() => self.type_key(*key),
            Event::Key(key) => self.press(*key),
            Event::Mouse(mouse) => self.point(*mouse),
            Event::Paste(text) => self.prompt.paste(text),
            Event::Resize(..) | Event::FocusGained | Event::FocusLost => {}
        }
    }

    pub(crate) fn ask(&mut self, command: impl Into<String>) {
        self.pending = Some(Job::Run(command.into()));
    }

    fn press(&mut self, key: KeyEvent) {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            self.has_quit |= matches!(key.code, KeyCode::Char('c' | 'd'));
            return;
        }
        let effect = effect_of(key.code);
        if self.focus == Pane::Help && !matches!(effect, Some(Effect::Rows(_) | Effect::Pages(_))) {
            self.focus = Pane::Source;
        } else if let KeyCode::Char(digit @ '0'..='9') = key.code {
            self.message = None;
            self.show(TABS[digit as usize - '0' as usize]);
        } else if let Some(effect) = effect {
            self.apply(effect);
        }
    }

    fn apply(&mut self, effect: Effect) {
        self.message = None;
        let (place, view) = (self.debugger.place(), self.drawn.view(self.focus));
        let (page, action) = (view.window.rows.max(2) as i32 - 1, view.action.clone());
        match effect {
            Effect::Run(command) => self.ask(command),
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
                self.ask(format!("wave {}", (place.wave as i32 + by).rem_euclid(count as i32)));
            }
            Effect::Group(by) => {
                let [width, height, depth] =
                    self.debugger.recording().trace().dispatch.groups.map(|n| i128::from(n.max(1)));
                let [x, y, z] = place.group.map(i128::from);
                let index = ((z * height + y) * width + x + i128::from(by))
                    .rem_euclid(width * height * depth);
                let group = [index % width, index / width % height, index / width / height];
                self.ask(format!("group {}", triple(group.map(|axis| axis as u32))));
            }
            Effect::Rows(by) => self.scroll(self.focus, by),
            Effect::Pages(by) => self.scroll(self.focus, by * page),
            Effect::Pan(by) => self.panned = self.panned.saturating_add_signed(by).min(1024),
            Effect::Pane(by) => {
                let position = TABS.iter().position(|pane| *pane == self.focus).unwrap_or(0) as i32;
                self.show(TABS[(position + by).rem_euclid(TABS.len() as i32) as usize]);
            }
            Effect::Enter => action.into_iter().for_each(|action| self.act(action)),
            Effect::Fold => match action {
                Some(Action::Variable(name, _)) => toggle(&mut self.unfolded, name),
                Some(Action::Timeline(_, Some(step))) => toggle(&mut self.folds, step),
                _ => {}
            },
            Effect::Why => {
                // Asked of a lane that runs, the question is meant for one that does not.
                let off = self.debugger.here().filter(|step| step.mask().contains(place.lane));
                let lane = off.and_then(|step| (step.wave.present() & !step.mask()).first());
                self.ask(format!("why {}", lane.unwrap_or(place.lane)));
            }
            Effect::Origin => match (self.focus, action) {
                (_, Some(Action::Variable(name, _))) => self.ask(format!("origin {name}")),
                (Pane::Memory | Pane::Origin, Some(action)) => self.act(action),
                _ => self.ask("origin"),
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
            Action::Lane(lane) => self.ask(format!("lane {lane}")),
            Action::Show(pane) => self.show(pane),
            Action::Key(effect) => self.apply(effect),
            Action::Memory(index) => {
                let index = index % self.debugger.recording().memory_views().len().max(1);
                if std::mem::replace(&mut self.memory, index) != index {
                    self.selected[Pane::Memory as usize] = None;
                }
                self.show(Pane::Memory);
            }
            Action::Breakpoint(at) => {
                let recording = self.debugger.recording();
                let line = recording.breakable_line(at);
                let set = self
                    .debugger
                    .breakpoints()
                    .iter()
                    .find(|each| line.is_some() && each.location == line);
                let file =
                    recording.maps().files.get(at.file).map(|file| format!("{}:", file.name));
                let command = set.map(|each| format!("delete {}", each.number));
                self.ask(
                    command.unwrap_or_else(|| {
                        format!("break {}{}", file.unwrap_or_default(), at.line)
                    }),
                );
            }
            Action::Timeline(place, _) => self.ask(format!("goto {}", place.step)),
            Action::Variable(name, true) => toggle(&mut self.unfolded, name),
            Action::Variable(name, false) => self.ask(format!("origin {name}")),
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
            .and_then(|step| step.location().or_else(|| step.function_line()))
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
        let wrong = views.iter().enumerate().flat_map(|(index, view)| {
            recording.wrong_cells(view).into_iter().map(move |cell| (index, cell as usize))
        });
        let wrong: Vec<_> = wrong.collect();
        let current =
            self.drawn.view(Pane::Memory).window.selected.filter(|_| self.focus == Pane::Memory);
        let next = current.and_then(|row| wrong.iter().find(|cell| **cell > (self.memory, row)));
        match next.or(wrong.first()) {
            Some(&(view, row)) => {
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
                    let row = usize::from(mouse.row)
                        .checked_sub(view.rows_top)
                        .map(|row| row + view.window.first);
                    let row = row.filter(|row| {
                        *row < view.window.len.min(view.window.first + view.window.rows)
                    });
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
