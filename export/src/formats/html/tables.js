/* global data, element, format */
/* exported drawTables */

const SHOWN_ROWS = 300;
const WORK = "gpu_ns:GPU time:time,kernels:Kernels:count,bytes:Copied:bytes,syncs:Syncs:count,allocations:Allocations:count";
/** Each table's key in the report, its title, and each column as key, title and kind. */
const TABLES = [
  ["kernels", "Kernels", "name:Kernel:text,share:Share:share,total_ns:Total:time,count:Count:count,median_ns:Median:time,min_ns:Min:time,histogram:Durations:histogram,max_ns:Max:time"],
  ["transfers", "Transfers", "kind:Direction:text,count:Count:count,bytes:Bytes:bytes,pageable_bytes:Pageable:bytes,total_ns:Total:time,bytes_per_second:Bandwidth:rate"],
  ["ranks", "Ranks", "host:Host:text,rank:Rank:count,kernels:Kernels:count,compute_ns:Compute:time,communication_ns:Communication:time,bytes:Copied:bytes"],
  ["tests", "Tests", `name:Test:text,status:Status:text,${WORK}`],
  ["outside_tests", "Outside tests", `name:Part:text,${WORK}`],
  ["ranges", "Ranges", `name:Range:text,parent:Inside:text,count:Count:count,host_ns:Host time:time,${WORK}`],
  ["apis", "Driver calls", "name:Function:text,total_ns:Host time:time,count:Calls:count,failed:Failed:count,median_ns:Median:time,max_ns:Max:time"],
];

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

function drawTable(key, title, layout) {
  const columns = layout.split(",").map((column) => column.split(":"));
  const classOf = (kind, index) => (kind === "text" ? (index ? "text" : "text name") : "");
  const search = element("input", { type: "search", placeholder: "Search", ariaLabel: `Search ${title}` });
  const [body, count] = [element("tbody"), element("p", { className: "quiet" })];
  const rows = [...data.report[key]];
  const fill = () => {
    const words = search.value.toLowerCase().split(/\s+/);
    const textOf = (row) => Object.values(row).filter((it) => typeof it === "string").join(" ").toLowerCase();
    const found = rows.filter((row) => words.every((word) => textOf(row).includes(word)));
    const cell = (row, [field, , kind], index) =>
      element("td", { className: classOf(kind, index), title: index ? "" : (row.demangled ?? row[field]) }, kind === "histogram" ? histogram(row) : format[kind](row[field]));
    body.replaceChildren(...found.slice(0, SHOWN_ROWS).map((row) => element("tr", {}, ...columns.map((it, index) => cell(row, it, index)))));
    const shown = Math.min(found.length, SHOWN_ROWS);
    count.textContent = shown < rows.length ? `${format.count(shown)} of ${format.count(rows.length)} shown. Search or sort to see others.` : "";
  };
  const headings = columns.map(([field, name, kind]) => {
    const heading = element("th", { className: kind === "text" ? "text" : "" }, element("button", {}, name));
    heading.onclick = () => {
      const isRising = heading.ariaSort ? heading.ariaSort === "descending" : kind === "text";
      for (const other of headings) other.ariaSort = null;
      heading.ariaSort = isRising ? "ascending" : "descending";
      const value = (row) => (kind === "histogram" ? row.max_ns / row.min_ns : row[field]) ?? (kind === "text" ? "" : -1);
      rows.sort((a, b) => ((value(a) > value(b)) - (value(a) < value(b))) * (isRising ? 1 : -1));
      fill();
    };
    return heading;
  });
  search.oninput = fill;
  fill();
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headings)), body);
  const bar = element("div", { className: "bar" }, element("h2", {}, title), search);
  const section = element("section", { id: key }, bar, element("div", { className: "scroll" }, table), count);
  const all = data.report.full_lengths[key];
  if (all) section.append(element("p", { className: "quiet" }, `The page leaves out ${format.count(all - rows.length)} more. gputrace report has all ${format.count(all)}.`));
  return section;
}

function drawTables() {
  const present = TABLES.filter(([key]) => data.report[key].length > (key === "ranks" ? 1 : 0));
  document.getElementById("tables").append(...present.map((table) => drawTable(...table)));
}
