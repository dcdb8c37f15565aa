//! The view of copies by where they are made.

use super::Style;
use super::cell::Cell;
use super::names::KernelName;
use super::sheet::{Column, Table, column, optional};
use crate::measure::Totals;
use crate::read::Context;
use gputrace_trace::record::Direction;
use std::cmp::Reverse;

/// The groups, the one with the most bytes first.
pub fn table(context: &Context, totals: &Totals, style: Style) -> Table {
    const COLUMNS: &[Column] = &[
        column("kind", "Copy"),
        column("count", "Count"),
        column("timed", ""),
        column("size_bytes", "Size"),
        column("bytes", "Bytes"),
        optional("total_ns", "Total"),
        column("after", "After the kernel"),
    ];
    let mut groups: Vec<_> = totals.copy_sites.0.iter().collect();
    groups.sort_unstable_by_key(|&(site, group)| (Reverse(group.bytes), site));
    let rows = groups.into_iter().map(|(site, group)| {
        let after = site.after.map(|name| KernelName::new(context.texts.get(name)));
        vec![
            Cell::text(site.direction.label()),
            Cell::Count(group.count),
            Cell::Count(group.timed),
            site.size.map(|size| Cell::Size(size.0)).into(),
            Cell::Size(group.bytes),
            (group.timed == group.count).then_some(group.time).into(),
            after.map(|name| Cell::text(if style.full_names { name.demangled } else { name.short })).into(),
        ]
    });
    Table { columns: COLUMNS, rows: rows.collect() }
}

/// A sentence on the largest copy to the host that is made again and again, which is often a mistake.
pub fn repeated(context: &Context, totals: &Totals) -> Option<String> {
    let groups = totals.copy_sites.0.iter().filter(|(site, group)| {
        site.direction == Direction::DeviceToHost
            && group.count >= 8
            && site.size.is_some_and(|it| it.0 >= 64 << 10)
    });
    let (site, group) = groups.max_by_key(|&(site, group)| (group.bytes, site))?;
    let (count, size) = (Cell::Count(group.count), Cell::Size(site.size?.0));
    let kernel = KernelName::new(context.texts.get(site.after?)).brief();
    Some(format!("Repeated: {count} copies of {size} to the host, each after {kernel} (see --by copy)"))
}
