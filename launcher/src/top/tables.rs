//! The tables of `top`. Counts and bytes are for each second, and GPU time is a part of the time that has passed.

use super::view::Size;
use gputrace_report::Style;
use gputrace_report::live::{GpuReading, ProcessReading, Reading, Tally};
use gputrace_report::model::{Rate, Share};
use gputrace_report::render::table::{Cell, Column, Table, headings};
use gputrace_trace::record::Direction;
use gputrace_trace::units::{Bytes, Nanos};
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Clone, Copy)]
pub enum Sort {
    Time,
    Count,
    Name,
}

impl Sort {
    pub fn next(self) -> Self {
        [Self::Count, Self::Name, Self::Time][self as usize]
    }

    pub fn name(self) -> &'static str {
        ["time", "count", "name"][self as usize]
    }
}

struct Row {
    name: String,
    work: Tally,
    /// The time that the work was done in.
    span: Nanos,
    /// What only one table has.
    more: Vec<Cell>,
}

pub fn per_second(amount: u64, span: Nanos) -> f64 {
    amount as f64 * 1e9 / span.0.max(1) as f64
}

impl Row {
    fn new(name: impl Into<String>, work: Tally, span: Nanos) -> Self {
        Self { name: name.into(), work, span, more: Vec::new() }
    }

    fn mean(&self, time: Option<Nanos>) -> Cell {
        time.and_then(|time| time.0.checked_div(self.work.count)).map(Nanos).into()
    }

    fn rate(&self) -> Cell {
        Cell::Count(per_second(self.work.count, self.span).ceil() as u64)
    }

    fn byte_rate(&self) -> Cell {
        Some(self.work.bytes.0)
            .filter(|&bytes| bytes > 0)
            .map(|bytes| Rate(per_second(bytes, self.span)))
            .into()
    }
}

const GPU_TIME: Column<Row> =
    Column::text_only("GPU time", |row| row.work.time.and_then(|time| Share::of(time, row.span)).into());
const EACH: Column<Row> = Column::text_only("Each", |row| row.mean(row.work.time));
const LAUNCHES: Column<Row> = Column::text_only("Kernels/s", Row::rate);

const fn name(title: &'static str) -> Column<Row> {
    Column::text_only(title, |row| Cell::text(row.name.as_str()))
}

pub struct Listing {
    columns: Vec<Column<Row>>,
    rows: Vec<Row>,
}

impl Listing {
    fn new(columns: impl Into<Vec<Column<Row>>>, rows: impl Iterator<Item = Row>) -> Self {
        let is_active =
            |row: &Row| row.work.count > 0 || row.work.bytes.0 > 0 || row.work.time > Some(Nanos(0));
        Self { columns: columns.into(), rows: rows.filter(is_active).collect() }
    }

    pub fn arrange(&mut self, sort: Sort, filter: &str) {
        let filter = filter.to_lowercase();
        self.rows.retain(|row| row.name.to_lowercase().contains(&filter));
        self.rows.sort_by(|a, b| a.name.cmp(&b.name));
        match sort {
            Sort::Time => self.rows.sort_by_key(|row| Reverse((row.work.time, row.work.count))),
            Sort::Count => self.rows.sort_by_key(|row| Reverse(row.work.count)),
            Sort::Name => {}
        }
    }

    /// It takes at least two rows.
    pub fn lines(&self, size: Size) -> Vec<String> {
        let fits = self.rows.len() < size.rows;
        let shown = if fits { self.rows.len() } else { (size.rows - 2).max(1) };
        let table = Table::new(&self.columns, &self.rows[..shown]);
        let text = table.into_text(Style { width: Some(size.columns), full_names: false });
        let mut lines = Vec::from_iter(text.lines().map(String::from));
        if self.rows.is_empty() {
            let title = headings(&self.columns).last().map(|heading| heading.title());
            lines = vec![format!("{}: none", title.unwrap_or_default())];
        } else if !fits {
            lines.push(format!("and {} more", self.rows.len() - shown));
        }
        lines.truncate(size.rows);
        lines
    }
}

pub fn kernels(reading: &Reading) -> Listing {
    let mut kernels = BTreeMap::<&str, Tally>::new();
    for gpu in reading.gpus() {
        gpu.kernels.iter().for_each(|(name, tally)| kernels.entry(name).or_default().merge(tally));
        if gpu.replays.time.is_some() {
            kernels.entry("(graphs, each timed as a whole)").or_default().merge(&gpu.replays);
        }
    }
    let rows = kernels.into_iter().map(|(name, tally)| Row::new(name, tally, reading.span));
    Listing::new([GPU_TIME, Column::text_only("Runs/s", Row::rate), EACH, name("Kernel")], rows)
}

pub fn lines(reading: &Reading) -> Listing {
    let rows =
        reading.lines.iter().map(|(source, &tally)| Row::new(source.brief(), tally, reading.detail_span));
    Listing::new(
        [
            GPU_TIME,
            LAUNCHES,
            Column::text_only("Copied", Row::byte_rate).if_not_empty(),
            name("Line").place(),
        ],
        rows,
    )
}

pub fn ranges(reading: &Reading) -> Listing {
    let rows = reading.ranges.iter().map(|(name, range)| {
        let row = Row::new(name, range.work, reading.detail_span);
        Row { more: vec![row.mean(Some(range.host_time))], ..row }
    });
    let on_host = Column::text_only("On the host", |row: &Row| row.more[0].clone());
    Listing::new([GPU_TIME, Column::text_only("Ranges/s", Row::rate), EACH, on_host, name("Range")], rows)
}

pub fn by_direction(reading: &Reading) -> BTreeMap<Direction, Tally> {
    let mut transfers = BTreeMap::<Direction, Tally>::new();
    for (&direction, tally) in reading.gpus().flat_map(|gpu| &gpu.transfers) {
        transfers.entry(direction).or_default().merge(tally);
    }
    transfers
}

pub fn transfers(reading: &Reading) -> Listing {
    let rows = by_direction(reading)
        .into_iter()
        .map(|(direction, tally)| Row::new(direction.label(), tally, reading.span));
    let columns = [
        GPU_TIME,
        Column::text_only("Copies/s", Row::rate),
        EACH,
        Column::text_only("Moved", Row::byte_rate),
        name("Transfer"),
    ];
    Listing::new(columns, rows)
}

pub fn label(process: &ProcessReading) -> String {
    match process.rank {
        Some(rank) => format!("rank {rank}"),
        None => format!("process {}", process.pid),
    }
}

pub fn processes(reading: &Reading) -> Listing {
    let row = |process: &ProcessReading| {
        let (mut work, mut communication) = (Tally::default(), Tally::default());
        for gpu in &process.gpus {
            work.merge(&Tally { time: gpu.gpu_time(), ..gpu.all_kernels() });
            communication.merge(&gpu.communication);
        }
        let more = vec![
            communication.time.and_then(|time| Share::of(time, reading.span)).into(),
            process.steps.as_ref().map(|steps| steps.time).into(),
            process.gpus.iter().map(GpuReading::memory).sum::<Bytes>().into(),
        ];
        let state = if process.is_running || reading.has_ended { "" } else { " (ended)" };
        Row { more, ..Row::new(format!("{}{state}", label(process)), work, reading.span) }
    };
    let columns = vec![
        GPU_TIME,
        Column::text_only("Communicating", |row: &Row| row.more[0].clone()).if_not_empty(),
        LAUNCHES,
        Column::text_only("Step", |row| row.more[1].clone()),
        Column::text_only("Memory", |row| row.more[2].clone()),
        name("Process"),
    ];
    let is_shown = |process: &&ProcessReading| {
        process.is_running || process.gpus.iter().any(|gpu| !gpu.kernels.is_empty())
    };
    Listing { columns, rows: reading.processes.iter().filter(is_shown).map(row).collect() }
}
