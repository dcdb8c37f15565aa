/* global data, element, format, drawOverview, drawTables */

const { report } = data;
const byId = (id) => document.getElementById(id);

function drawFigures() {
  const { totals, devices, completeness } = report;
  const busy = devices.filter((it) => it.busy_ns !== null).map((it) => it.busy_ns / totals.recorded_ns);
  const figures = [
    ["Recorded time", format.time(totals.recorded_ns)],
    [busy.length > 1 ? "GPUs busy, on average" : "GPU busy", format.share(busy.length ? busy.reduce((a, b) => a + b) / busy.length : null)],
    ["Kernels", format.count(totals.launches)],
    ["Copied", format.bytes(totals.bytes)],
    ["Peak memory", format.bytes(Math.max(0, ...devices.map((it) => it.peak_memory_bytes)))],
    ["Operations timed", format.share(completeness.seen ? completeness.timed / completeness.seen : null)],
  ];
  byId("figures").append(...figures.map(([name, value]) => element("div", {}, element("span", { className: "quiet" }, name), element("b", {}, value))));
  const kinds = [...new Set(devices.map((it) => [it.name, it.driver].filter(Boolean).join(", ")))].join("; ");
  byId("devices").textContent = devices.length > 1 ? `${devices.length} GPUs: ${kinds}` : kinds;
}

function drawFindings() {
  const row = (cost, caption, ...texts) =>
    element("div", { className: "finding" }, element("div", { className: "quiet" }, element("b", {}, cost === null ? "Memory" : format.time(cost)), caption), element("div", {}, ...texts));
  const place = ({ file, line, function: name }) => (line ? `${file.split("/").pop()}:${line} ${name}` : name);
  const rows = report.findings.map((it) => {
    const message = it.source ? `${place(it.source)}: ${it.message}` : it.message;
    const texts = [element("p", {}, message), element("p", { className: "quiet" }, it.advice)];
    if (it.saving_ns !== null) return row(it.saving_ns, "to save", ...texts);
    return it.cost_ns ? row(it.cost_ns, "at stake", ...texts) : row(null, "at stake", ...texts);
  });
  if (report.straggler) rows.unshift(row(report.straggler.waited_ns, "of waiting", element("p", {}, report.straggler.message)));
  const nothing = report.why_empty.length ? `No GPU work was recorded. ${report.why_empty.join(" ")}` : "Nothing stands out.";
  byId("findings").append(...(rows.length ? rows : [element("p", { className: "quiet" }, nothing)]));
}

document.title = `gputrace: ${data.title}`;
document.querySelector("h1").textContent = data.title;
document.documentElement.classList.toggle("dark", matchMedia("(prefers-color-scheme: dark)").matches);
byId("theme").onclick = () => {
  document.documentElement.classList.toggle("dark");
  dispatchEvent(new Event("resize"));
};
Object.assign(byId("post-mortem"), { textContent: data.postMortem, hidden: !data.postMortem });
byId("notes").lastChild.append(...report.notes.map((note) => element("li", { className: note.level }, note.message)));
byId("notes").hidden = !report.notes.length;
drawFigures();
drawFindings();
drawTables();
drawOverview();
