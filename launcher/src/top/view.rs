//! What `top` shows, as lines of plain text.

use super::header::{self, MemoryHistory};
use super::tables::{self, Listing, Sort};
use crate::cli::Tab;
use clap::ValueEnum;
use gputrace_report::live::Reading;
use gputrace_report::text::fitted;

#[derive(Clone, Copy)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

impl Tab {
    pub fn moved(self, by: isize) -> Self {
        let tabs = Self::value_variants();
        tabs[(self as isize + by).rem_euclid(tabs.len() as isize) as usize]
    }
}

pub struct View {
    pub tab: Tab,
    pub sort: Sort,
    /// Only rows whose name has this in it are shown, in any case.
    pub filter: String,
    pub is_typing: bool,
    pub is_paused: bool,
    reading: Option<Reading>,
    memory: MemoryHistory,
}

impl View {
    pub fn new(tab: Tab) -> Self {
        let (filter, memory) = Default::default();
        Self { tab, sort: Sort::Time, filter, is_typing: false, is_paused: false, reading: None, memory }
    }

    pub fn update(&mut self, recent: Reading) {
        self.memory.add(&recent);
        self.reading = Some(recent);
    }

    /// The last line of the terminal.
    pub fn keys(&self) -> String {
        if self.is_typing {
            return format!("Filter: {}_  (Enter keeps it, Esc clears it)", self.filter);
        }
        let filter =
            if self.filter.is_empty() { "filter".into() } else { format!("filter: {}", self.filter) };
        let pause = if self.is_paused { "resume (PAUSED)" } else { "pause" };
        format!("Tab next table   s sort: {}   / {filter}   p {pause}   q quit", self.sort.name())
    }

    pub fn lines(&self, size: Size) -> Vec<String> {
        let Some(reading) = &self.reading else { return vec!["Reading the trace...".into()] };
        let mut lines = header::lines(reading, &self.memory);
        let mut listings = self.listings(reading);
        for listing in &mut listings {
            listing.arrange(self.sort, &self.filter);
        }
        for (index, listing) in listings.iter().enumerate() {
            // What a table does not need goes to those after it.
            let room = size.rows.saturating_sub(lines.len()) / (listings.len() - index);
            if room >= 3 {
                lines.push(String::new());
                lines.extend(listing.lines(Size { rows: room - 1, ..size }));
            }
        }
        lines.iter().take(size.rows).map(|line| fitted(line, size.columns)).collect()
    }

    fn listings(&self, reading: &Reading) -> Vec<Listing> {
        match self.tab {
            Tab::All => {
                let processes = (reading.processes.len() > 1).then(|| tables::processes(reading));
                let lines = (!reading.lines.is_empty()).then(|| tables::lines(reading));
                processes.into_iter().chain(lines).chain([tables::kernels(reading)]).collect()
            }
            Tab::Kernel => vec![tables::kernels(reading)],
            Tab::Source => vec![tables::lines(reading)],
            Tab::Range => vec![tables::ranges(reading)],
            Tab::Transfer => vec![tables::transfers(reading)],
            Tab::Process => vec![tables::processes(reading)],
        }
    }
}
