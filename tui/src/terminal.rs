//! The real terminal: the event loop, and putting the terminal back whatever happens.
//!
//! Commands run on a worker, so that a long one shows its progress and can be cancelled.

use std::collections::VecDeque;
use std::io::{self, Stdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyModifiers, MouseEventKind};
use ratatui::crossterm::{cursor, execute, terminal};
use ratatui::layout::Rect;
use ratatui::widgets::{Clear, Widget};
use wavedbg_debugger::Command;
use wavedbg_progress::Progress;

use crate::app::{App, Update, Work};
use crate::draw::render_side_by_side;
use crate::text::Line;
use crate::theme::{ACCENT, ACTIVE, FAINT, Look, PLAIN};

const TICK: Duration = Duration::from_millis(60);

/// Whether the terminal is in our mode.
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Shows the apps side by side until the user quits. Keys go to all of them, and updates to the
/// first.
pub fn open(apps: &mut [App], updates: Option<&Receiver<Update>>) -> io::Result<()> {
    let previous = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        restore();
        previous(panic);
    }));
    let result = take().and_then(|()| {
        let terminal = ratatui::Terminal::new(CrosstermBackend::new(io::stdout()))?;
        EventLoop { terminal, typed_ahead: VecDeque::new(), last: Buffer::default() }
            .run(apps, updates)
    });
    restore();
    result
}

/// Puts the terminal back, from any thread, and draws nothing more. The process should end next.
pub fn abandon() {
    if IS_TAKEN.load(Ordering::Relaxed) {
        terminal::disable_raw_mode().ok();
        std::mem::forget(io::stdout().lock());
        restore();
    }
}

fn take() -> io::Result<()> {
    IS_TAKEN.store(true, Ordering::Relaxed);
    terminal::enable_raw_mode()?;
    execute!(
        io::stdout(),
        terminal::EnterAlternateScreen,
        event::EnableMouseCapture,
        event::EnableBracketedPaste
    )
}

fn restore() {
    if IS_TAKEN.swap(false, Ordering::Relaxed) {
        let (paste, mouse) = (event::DisableBracketedPaste, event::DisableMouseCapture);
        execute!(io::stdout(), paste, mouse, terminal::LeaveAlternateScreen, cursor::Show).ok();
        terminal::disable_raw_mode().ok();
    }
}

struct EventLoop {
    terminal: ratatui::Terminal<CrosstermBackend<Stdout>>,
    /// The events that came while a command ran.
    typed_ahead: VecDeque<Event>,
    /// The screen that stays up while a command runs.
    last: Buffer,
}

impl EventLoop {
    fn run(&mut self, apps: &mut [App], updates: Option<&Receiver<Update>>) -> io::Result<()> {
        let mut is_stale = true;
        while !apps.iter().any(|app| app.has_quit) {
            if std::mem::take(&mut is_stale) {
                let frame = self.terminal.draw(|frame| {
                    if let Some(position) = render_side_by_side(apps, frame.buffer_mut()) {
                        frame.set_cursor_position(position);
                    }
                })?;
                self.last = frame.buffer.clone();
            }
            if let Some(update) = updates.and_then(|updates| updates.try_recv().ok()) {
                apps[0].update(update);
            } else if let Some(event) = self.next_event()? {
                apps.iter_mut().for_each(|app| app.handle(&event));
            } else {
                continue;
            }
            for (position, app) in apps.iter_mut().enumerate() {
                // One name cannot hold two traces, so only the first is saved.
                app.pending.take_if(|work| {
                    position > 0 && matches!(work, Work::Run(_, Ok(Command::Save(_))))
                });
                if app.pending.is_some() {
                    self.work(app)?;
                }
            }
            is_stale = true;
        }
        Ok(())
    }

    fn next_event(&mut self) -> io::Result<Option<Event>> {
        let event = match self.typed_ahead.pop_front() {
            Some(event) => event,
            None if event::poll(TICK)? => event::read()?,
            None => return Ok(None),
        };
        match &event {
            Event::Mouse(mouse) if mouse.kind == MouseEventKind::Moved => return Ok(None),
            #[cfg(unix)]
            Event::Key(key)
                if (key.code, key.modifiers) == (KeyCode::Char('z'), KeyModifiers::CONTROL) =>
            {
                restore();
                signal_hook::low_level::raise(signal_hook::consts::SIGTSTP)?;
                take()?;
                self.terminal.clear()?;
            }
            _ => {}
        }
        Ok(Some(event))
    }

    fn work(&mut self, app: &mut App) -> io::Result<()> {
        let (progress, look) = (&Progress::default(), app.look);
        let (finish, finished) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                app.work(progress);
                drop(finish);
            });
            let mut result = Ok(());
            while result.is_ok() && finished.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                result = self.wait(progress, look);
            }
            progress.cancel();
            result
        })
    }

    fn wait(&mut self, progress: &Progress, look: Look) -> io::Result<()> {
        while event::poll(Duration::ZERO)? {
            match event::read()? {
                Event::Key(key)
                    if key.code == KeyCode::Esc || key.modifiers == KeyModifiers::CONTROL =>
                {
                    self.typed_ahead.clear();
                    progress.cancel();
                }
                event => self.typed_ahead.push_back(event),
            }
        }
        let drawn = self.terminal.draw(|frame| {
            let buffer = frame.buffer_mut();
            if buffer.area == self.last.area {
                buffer.clone_from(&self.last);
            }
            let row = Rect {
                y: buffer.area.bottom().saturating_sub(1),
                height: buffer.area.height.min(1),
                ..buffer.area
            };
            Clear.render(row, buffer);
            progress_line(progress).draw(row, buffer, &mut Vec::new());
            look.apply(buffer);
        });
        drawn.map(drop)
    }
}

fn progress_line(progress: &Progress) -> Line {
    const CELLS: u64 = 20;
    let line = match progress.position() {
        (_, 0) => Line::new(" Working…", PLAIN),
        (done, total) => {
            let full = (done.saturating_mul(CELLS) / total).min(CELLS) as usize;
            let bar = Line::new(" Running ", PLAIN)
                .and("■".repeat(full), ACTIVE)
                .and("·".repeat(CELLS as usize - full), FAINT);
            bar.and(format!(" {done} of {total} workgroups"), PLAIN)
        }
    };
    line.and("  Esc", ACCENT).and(" cancels", FAINT)
}
