/* global data, report, byId, element, format, link, stackLink, swatch */
/* exported drawSummary */

/** Which flame graph shows a finding best. Most are about idle time. */
const [GPU_FIRST, IDLE_FIRST] = [["gpu", "idle"], ["idle", "gpu"]];
const METRICS_OF_RULES = { "memory-growth": ["memory"], "pageable-copies": GPU_FIRST, "small-grid": GPU_FIRST, "slowing-down": GPU_FIRST };

function drawFigures() {
  const { totals, devices, completeness, steps } = report;
  const busy = devices.filter((it) => it.busy_ns !== null).map((it) => it.busy_ns / totals.recorded_ns);
  const warmUp = report.filter ? 0 : (steps?.warm_up_ns ?? data.steady?.[0]);
  const figures = [
    ["Recorded time", format.time(totals.recorded_ns)],
    [busy.length > 1 ? "GPUs busy, on average" : "GPU busy, in all", format.share(busy.length ? busy.reduce((a, b) => a + b) / busy.length : null), warmUp ? `warm-up: ${format.time(warmUp)}` : ""],
    ["Kernels", format.count(totals.launches)],
    ["Copied", format.bytes(totals.bytes)],
    ["Peak memory", format.bytes(Math.max(0, ...devices.map((it) => it.peak_memory_bytes)))],
    ["Operations timed", format.share(completeness.seen ? completeness.timed / completeness.seen : null)],
  ];
  const quiet = (text) => element("span", { className: "quiet" }, text);
  byId("figures").append(...figures.map(([name, value, remark = ""]) => element("div", {}, quiet(name), element("b", {}, value), quiet(remark))));
  const kinds = [...new Set(devices.map((it) => [it.name, it.driver].filter(Boolean).join(", ")))].join("; ");
  byId("devices").textContent = devices.length > 1 ? `${devices.length} GPUs: ${kinds}` : kinds;
}

function drawBudget() {
  const { steps } = report;
  const budget = steps ?? report.budget;
  byId("budget").hidden = !budget;
  if (!budget) return;
  const whole = steps?.mean_ns ?? budget.duration_ns;
  const owner = report.processes.length > 1 ? `, in process ${budget.pid}` : "";
  const heading = steps ? `A step takes ${format.time(whole)}` : `From the first work to the last: ${format.time(whole)}`;
  const facts = steps ? `${format.count(steps.count)} steps${owner}. Median ${format.time(steps.median_ns)}, p99 ${format.time(steps.p99_ns)}, slowest ${format.time(steps.slowest_ns)}.` : `No steps were found${owner}.`;
  byId("budget").append(element("div", { className: "bar" }, element("h2", {}, heading), element("span", { className: "quiet" }, facts)));
  if (budget.busy_ns === null) return byId("budget").append(element("p", { className: "quiet" }, "Its busy and idle times are not known."));

  const notable = budget.idle.filter((it) => it.ns >= whole / 100);
  const rest = notable.reduce((left, it) => left - it.ns, whole - budget.busy_ns);
  const place = ({ source, is_before }) => (source ? [is_before ? ", before " : ", at ", stackLink(source, ["idle"])] : []);
  const parts = [
    [budget.busy_ns, "hsl(190 60% 42%)", [report.completeness.is_sampled ? "GPU busy, by estimate" : "GPU busy"]],
    ...notable.map((it, index) => [it.ns, `hsl(${18 + index * 7} 80% ${48 + index * 4}%)`, [`idle, ${report.causes[it.cause]}`, ...place(it)]]),
    ...(rest > 0 ? [[rest, "var(--line)", [notable.length ? "idle, for other causes" : "idle"]]] : []),
  ];
  const segments = parts.map(([time, colour]) => {
    const segment = element("div");
    Object.assign(segment.style, { flex: time / whole, background: colour });
    return segment;
  });
  const rows = parts.map(([time, colour, words]) =>
    element("div", { className: "part" }, swatch(colour), element("b", {}, format.time(time)), element("span", { className: "quiet" }, format.share(time / whole)), element("span", {}, ...words)),
  );
  byId("budget").append(element("div", { className: "parts" }, ...segments), ...rows);
}

function findingLinks({ moment, source, cost_ns, count }, metrics) {
  const links = [];
  if (moment !== null) {
    const length = Math.max(report.steps?.median_ns ?? 0, cost_ns / Math.max(1, count)) || data.extent / 20;
    links.push(link(`Timeline at ${format.moment(moment)}`, { in: "overview", view: [moment - length / 2, moment + length * 1.5].map(Math.round).join("_"), at: moment }));
  }
  if (source) links.push(stackLink(source, metrics, "Stack"));
  return element("p", {}, ...links.filter((it) => it instanceof Element));
}

function drawFindings() {
  const row = (figure, caption, source, message, ...more) => {
    const place = source ? [element("strong", { title: source.file ?? "" }, format.source(source)), " "] : [];
    return element("div", { className: "finding" }, element("div", { className: "quiet" }, element("b", {}, figure), caption), element("div", {}, element("p", {}, ...place, message), ...more));
  };
  const rows = report.findings.map((it) => {
    const gains = [[it.step_saving_ns, "to save in each step"], [it.saving_ns, "to save"], [it.cost_ns || null, "at stake"]];
    const [time, caption] = gains.find(([time]) => time !== null) ?? [null, "at stake"];
    return row(time === null ? "Memory" : format.time(time), caption, it.source, it.message, element("p", { className: "quiet" }, it.advice), findingLinks(it, METRICS_OF_RULES[it.rule] ?? IDLE_FIRST));
  });
  if (report.straggler) {
    const { waited_ns, message, reason } = report.straggler;
    const links = findingLinks({ moment: null, source: reason?.source }, reason?.kernel ? GPU_FIRST : IDLE_FIRST);
    rows.unshift(row(format.time(waited_ns), "of waiting", reason?.source, `${message} ${reason?.message ?? ""}`, links));
  }
  const nothing = report.why_empty.length ? `No GPU work was recorded. ${report.why_empty.join(" ")}` : "Nothing stands out.";
  byId("findings").append(...(rows.length ? rows : [element("p", { className: "quiet" }, nothing)]));
}

function drawNotes() {
  const of = (level) => report.notes.filter((note) => note.level === level).map((note) => note.message);
  const items = (texts) => texts.map((text) => element("li", {}, text));
  const filter = report.filter ? [`Only a part of the trace is here: ${report.filter}`] : [];
  byId("warnings").append(...items([...filter, ...report.failures, ...of("warning")]));
  byId("notes").lastChild.append(...items(of("info")));
  byId("notes").hidden = !of("info").length;
  Object.assign(byId("post-mortem"), { textContent: data.postMortem, hidden: !data.postMortem });
}

function drawSummary() {
  drawNotes();
  drawBudget();
  drawFindings();
  drawFigures();
}
