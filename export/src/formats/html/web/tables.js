/* global data, report, byId, element, format, matcher, state, link, stackLink */
/* exported drawTables */

const SHOWN_ROWS = 300;
const WORK = "gpu_ns:GPU time:time,kernels:Kernels:count,bytes:Copied:bytes,syncs:Syncs:count,allocations:Allocations:count";
/** Each table's key in the report, its title, and each column as key, title and kind. */
const TABLES = [
  ["kernels", "Kernels", "label:Kernel:kernel,share:Share:share,total_ns:Total:time,count:Count:count,median_ns:Median:time,min_ns:Min:time,histogram:Durations:histogram,max_ns:Max:time"],
  ["sources", "Lines", `source:Line:line,mostly:Mostly:text,waiting_ns:Waiting:time,${WORK}`],
  ["operators", "Operators", `name:Operator:text,${WORK}`],
  ["collectives", "Collectives", "name:Collective:text,ranks:Ranks:count,size_bytes:Size:bytes,count:Count:count,total_ns:Total:time,exposed_ns:Not hidden:time,bus_bytes_per_second:Bus bandwidth:rate"],
  ["transfers", "Transfers", "kind:Direction:text,count:Count:count,bytes:Bytes:bytes,pageable_bytes:Pageable:bytes,total_ns:Total:time,bytes_per_second:Bandwidth:rate"],
  ["ranks", "Ranks", "host:Host:text,rank:Rank:count,kernels:Kernels:count,compute_ns:Compute:time,communication_ns:Communication:time,exposed_ns:Not hidden:time,bytes:Copied:bytes"],
  ["tests", "Tests", `name:Test:text,status:Status:text,${WORK}`],
  ["outside_tests", "Outside tests", `name:Part:text,${WORK}`],
  ["ranges", "Ranges", `name:Range:text,parent:Inside:text,count:Count:count,host_ns:Host time:time,${WORK}`],
  ["apis", "Driver calls", "name:Function:text,total_ns:Host time:time,count:Calls:count,failed:Failed:count,median_ns:Median:time,max_ns:Max:time"],
];
const TEXTS = ["text", "kernel", "line"];
const OWN_THREAD =
  "The trace has no stacks, so a range holds only the work of its own thread. PyTorch runs the backward pass on another: for that, export with --range-scope process.";

function histogram(row) {
  if (!row.histogram) return "-";
  const most = Math.max(...row.histogram);
  const edge = (index) => format.time(Math.expm1(Math.log1p(row.min_ns) + (Math.log1p(row.max_ns) - Math.log1p(row.min_ns)) * index / row.histogram.length));
  const bars = row.histogram.map((count, index) => {
    const bar = element("i", { title: `${format.count(count)} from ${edge(index)} to ${edge(index + 1)}` });
    bar.style.height = count ? `${Math.max(10, (100 * count) / most)}%` : "0";
    return bar;
  });
  return element("span", { className: "histogram" }, ...bars);
}

function contentOf(row, field, kind) {
  if (kind === "histogram") return histogram(row);
  if (kind === "kernel") return Object.assign(link(row.label, { in: "overview", kernel: row.position }), { title: row.demangled });
  if (kind === "line") return stackLink(row, ["gpu", "idle", "memory"]);
  return format[kind](row[field]);
}

function drawTable(key, title, layout) {
  const columns = layout.split(",").map((column) => column.split(":"));
  const classOf = (kind, index) => (TEXTS.includes(kind) ? (index ? "text" : "text name") : "");
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: `Search ${title}` });
  const [body, count] = [element("tbody"), element("p", { className: "quiet" })];
  const rows = report[key].map((row, position) => ({ ...row, position, ...(key === "sources" && { source: format.source(row) }) }));
  const headings = columns.map(([field, name, kind]) => {
    const heading = element("th", { className: classOf(kind, 1) }, element("button", {}, name));
    heading.onclick = () => {
      const isRising = heading.ariaSort ? heading.ariaSort === "descending" : TEXTS.includes(kind);
      state.set({ in: key, [`${key}.sort`]: isRising ? field : `-${field}` });
    };
    return heading;
  });
  search.oninput = () => state.set({ in: key, [`${key}.find`]: search.value }, true);

  state.watch([`${key}.find`, `${key}.sort`], (words, order) => {
    const matches = matcher((search.value = words ?? ""));
    const found = rows.filter((row) => matches(Object.values(row).filter((it) => typeof it === "string").join(" ")));
    const sign = order?.startsWith("-") ? -1 : 1;
    columns.forEach(([field, , kind], index) => {
      headings[index].ariaSort = order?.replace("-", "") !== field ? null : sign > 0 ? "ascending" : "descending";
      const value = (row) => (kind === "histogram" ? row.max_ns / row.min_ns : row[field]) ?? (TEXTS.includes(kind) ? "" : -1);
      if (headings[index].ariaSort) found.sort((a, b) => ((value(a) > value(b)) - (value(a) < value(b))) * sign);
    });
    const cell = (row, [field, , kind], index) => element("td", { className: classOf(kind, index) }, contentOf(row, field, kind));
    body.replaceChildren(...found.slice(0, SHOWN_ROWS).map((row) => element("tr", {}, ...columns.map((it, index) => cell(row, it, index)))));
    const shown = Math.min(found.length, SHOWN_ROWS);
    count.textContent = shown < rows.length ? `${format.count(shown)} of ${format.count(rows.length)} shown. Search or sort to see others.` : "";
  });
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body);
  const bar = element("div", { className: "bar" }, element("h2", {}, title), search);
  const section = element("section", { id: key }, bar, element("div", { className: "scroll" }, table), count);
  const remark = (text) => section.append(element("p", { className: "quiet" }, text));
  const all = report.full_lengths[key];
  if (all) remark(`The page leaves out ${format.count(all - rows.length)} more. gputrace report has all ${format.count(all)}.`);
  if (key === "ranges" && !report.has_stacks && !data.rangesSpanThreads) remark(OWN_THREAD);
  return section;
}

function drawTables() {
  const present = TABLES.filter(([key]) => report[key].length > (key === "ranks" ? 1 : 0));
  byId("tables").append(...present.map((table) => drawTable(...table)));
}
