//! Draws the view on the whole terminal, and takes the keys.

use super::Source;
use super::view::{Size, View};
use crate::failure::Failure;
use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use crossterm::style::{Attribute, Print, SetAttribute};
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, queue};
use gputrace_ffi::posix::signals::{self, Signals};
use gputrace_report::text::fitted;
use std::io::{self, Write};
use std::time::Duration;

/// It gives the terminal back as it was, even in a panic.
struct Screen;

impl Screen {
    fn enter() -> io::Result<Self> {
        terminal::enable_raw_mode()?;
        let screen = Self;
        execute!(io::stdout(), EnterAlternateScreen, cursor::Hide)?;
        Ok(screen)
    }

    fn draw(&self, view: &View) -> io::Result<()> {
        let (columns, rows) =
            terminal::size().ok().filter(|&(columns, rows)| columns > 0 && rows > 0).unwrap_or((80, 24));
        let lines = view.lines(Size { columns: columns.into(), rows: usize::from(rows - 1) });
        let mut frame = Vec::new();
        for row in 0..rows - 1 {
            let line = lines.get(usize::from(row)).map_or("", String::as_str);
            queue!(frame, cursor::MoveTo(0, row), Clear(ClearType::CurrentLine), Print(line))?;
        }
        queue!(
            frame,
            cursor::MoveTo(0, rows - 1),
            Clear(ClearType::CurrentLine),
            SetAttribute(Attribute::Reverse)
        )?;
        queue!(frame, Print(fitted(&view.keys(), usize::from(columns - 1))), SetAttribute(Attribute::Reset))?;
        io::stdout().write_all(&frame).and_then(|()| io::stdout().flush())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = execute!(io::stdout(), cursor::Show, LeaveAlternateScreen);
        let _ = terminal::disable_raw_mode();
    }
}

/// False if it is to quit.
fn press(view: &mut View, key: KeyEvent) -> bool {
    match key.code {
        KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return false,
        KeyCode::Esc => (view.is_typing, view.filter) = (false, String::new()),
        KeyCode::Enter => view.is_typing = false,
        KeyCode::Backspace if view.is_typing => _ = view.filter.pop(),
        KeyCode::Char(character) if view.is_typing && !character.is_control() => view.filter.push(character),
        KeyCode::Char('q') => return false,
        KeyCode::Char('/') => view.is_typing = true,
        KeyCode::Char('s') => view.sort = view.sort.next(),
        KeyCode::Char('p' | ' ') => view.is_paused = !view.is_paused,
        KeyCode::Tab | KeyCode::Right => view.tab = view.tab.moved(1),
        KeyCode::BackTab | KeyCode::Left => view.tab = view.tab.moved(-1),
        _ => {}
    }
    true
}

pub fn show(mut source: Source, mut view: View) -> Result<(), Failure> {
    let failed = |error: io::Error| Failure::error(format!("cannot use the terminal: {error}"));
    let endings = Signals::of([libc::SIGTERM, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT]);
    endings.block();
    let screen = Screen::enter().map_err(failed)?;
    let (mut is_stale, mut held_back) = (true, None);
    loop {
        if std::mem::take(&mut is_stale) {
            screen.draw(&view).map_err(failed)?;
        }
        if let Some(received) = endings.wait(Duration::ZERO) {
            drop(screen);
            signals::die_by(received.signal);
        }
        if event::poll(source.pause()).map_err(failed)? {
            is_stale = true;
            if matches!(event::read().map_err(failed)?, Event::Key(key) if !press(&mut view, key)) {
                return Ok(());
            }
        }
        held_back = source.poll()?.or(held_back);
        if let Some(reading) = held_back.take_if(|_| !view.is_paused) {
            view.update(reading);
            is_stale = true;
        }
    }
}
