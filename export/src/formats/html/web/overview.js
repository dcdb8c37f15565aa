/* global data, byId, element, format, state, swatch, uPlot, LANE, LEGEND, LABELS, axis, chartOf, drawLanes, describeLane, sliceAt, sliceNear, pickedSlice */
/* exported drawOverview */

/** The height of the time axis, and how far a click may move, in pixels. */
const [AXIS, CLICK] = [30, 4];
const KEYS = "Left and right arrows pan, + and - zoom, and 0 shows all. n and p pick the next and the previous operation, and the up and down arrows one in another lane.";
const plots = [];
let view = [0, data.extent];
/** Writes the tooltip anew, while the pointer is over a plot. */
let updateTip = () => {};

function withinRun([from, to]) {
  const length = Math.min(data.extent, Math.max(1000, to - from));
  const start = Math.min(data.extent - length, Math.max(0, from));
  return [start, start + length];
}

const viewText = (stretch) => withinRun(stretch).map(Math.round).join("_");
const show = (stretch, isGesture) => state.set({ in: "overview", view: viewText(stretch) }, isGesture);
const zoom = (factor, around = (view[0] + view[1]) / 2) => show(view.map((time) => around + (time - around) * factor), true);
const pan = (part) => show(view.map((time) => time + (view[1] - view[0]) * part), true);

function pick(slice) {
  const isOutside = slice && (slice.end < view[0] || slice.start > view[1]);
  const moved = isOutside && { view: viewText(view.map((time) => time + slice.start - (view[0] + view[1]) / 2)) };
  state.set({ in: "overview", pick: slice ? `${slice.row}.${slice.index}` : null, kernel: null, ...moved });
}

function pickAnother(rows, slices) {
  const picked = pickedSlice(state.get("pick"));
  const firstFrom = (row, time) => sliceAt(row, data.lanes[row]?.starts.findIndex((start) => start >= time));
  const next = !picked ? firstFrom(data.lanes.length - 1, view[0]) ?? firstFrom(0, 0) : rows ? sliceNear(picked.row + rows, picked.start, 0) ?? firstFrom(picked.row + rows, picked.start) : sliceAt(picked.row, picked.index + slices);
  if (next) pick(next);
}

function followKeys(event) {
  const action = {
    ArrowLeft: () => pan(-0.25),
    ArrowRight: () => pan(0.25),
    "+": () => zoom(0.5),
    "=": () => zoom(0.5),
    "-": () => zoom(2),
    0: () => show([0, data.extent]),
    n: () => pickAnother(0, 1),
    p: () => pickAnother(0, -1),
    ArrowUp: () => pickAnother(-1, 0),
    ArrowDown: () => pickAnother(1, 0),
    Escape: () => pick(undefined),
  }[event.key];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
}

/** `describe` and `click` get a time, a lane, and the time of one pixel. */
function followPointer(plot, describe, click) {
  const { over } = plot;
  const tip = byId("tip");
  const xOf = (event) => Math.min(over.clientWidth, Math.max(0, event.clientX - over.getBoundingClientRect().left));
  const pixel = () => (view[1] - view[0]) / over.clientWidth;
  const timeOf = (x) => view[0] + x * pixel();
  const placeOf = (event) => [timeOf(xOf(event)), Math.floor((event.clientY - over.getBoundingClientRect().top) / LANE), pixel()];
  let drag;
  // The capture keeps a drag that leaves the plot.
  over.onpointerdown = (event) => {
    if (event.button) return;
    over.setPointerCapture(event.pointerId);
    drag = { from: xOf(event), last: event.clientX, pans: event.shiftKey };
  };
  over.onpointermove = (event) => {
    if (drag?.pans) pan((drag.last - (drag.last = event.clientX)) / over.clientWidth);
    else if (drag) plot.setSelect({ left: Math.min(drag.from, xOf(event)), width: Math.abs(xOf(event) - drag.from), top: 0, height: over.clientHeight }, false);
    updateTip = () => {
      tip.textContent = describe(...placeOf(event));
      tip.hidden = !tip.textContent;
      Object.assign(tip.style, { left: `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)}px`, top: `${event.clientY + 16}px` });
    };
    updateTip();
  };
  over.onpointerup = (event) => {
    const ends = [drag?.from, xOf(event)].sort((a, b) => a - b);
    if (drag?.pans === false && ends[1] - ends[0] >= CLICK) show(ends.map(timeOf));
    else if (drag?.pans === false) click?.(...placeOf(event));
  };
  over.onlostpointercapture = () => {
    drag = undefined;
    plot.setSelect({ width: 0, height: 0 }, false);
  };
  over.onpointerleave = () => {
    updateTip = () => {};
    tip.hidden = true;
  };
  over.onwheel = (event) => {
    // A pinch comes as many small turns of the wheel.
    const [across, down] = [event.deltaX, event.deltaY].map((delta) => delta * (event.deltaMode ? 30 : 1));
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(Math.min(0.25, Math.max(-0.25, down / 100))), timeOf(xOf(event)));
    else if (event.shiftKey || Math.abs(across) > Math.abs(down)) pan((across || down) / 1000);
    else return;
    event.preventDefault();
  };
}

/** A line holds its value, so the last point before the view counts too. */
function highestInView([times, ...lines]) {
  const [first, last] = view.map((end) => times.findLastIndex((time) => time <= end));
  return Math.max(0, ...lines.map((line) => line.slice(Math.max(0, first), last + 1).reduce((a, b) => Math.max(a, b), 0)));
}

function addPlot({ height, options, columns, top, legend, describe, click }) {
  const holder = byId("plots");
  const unbound = Object.fromEntries(["mousedown", "mouseup", "click", "dblclick"].map((name) => [name, () => null]));
  const cursor = { y: false, points: { show: false }, bind: unbound, sync: { key: "time" } };
  const scales = { x: { time: false, range: () => view }, y: { range: () => [0, (top ?? highestInView(columns)) * 1.05 || 1] } };
  const plot = new uPlot({ width: holder.clientWidth, height, legend: { show: false }, cursor, scales, ...options }, columns, holder);
  followPointer(plot, describe, click);
  if (legend) holder.append(legend);
  plots.push(plot);
  return plot;
}

/** With as many decimals as the step between two has. */
function seconds(_, ticks, __, ___, step) {
  let decimals = 0;
  while (decimals < 9 && Math.round(step) % 10 ** (9 - decimals)) decimals++;
  return ticks.map((tick) => `${(tick / 1e9).toFixed(decimals)} s`);
}

function addLanes() {
  const axes = [axis({ side: 0, size: AXIS, space: 110, values: seconds }), axis({ size: LABELS, values: () => [], grid: { show: false } })];
  const draw = (plot) => drawLanes(plot, view, pickedSlice(state.get("pick")), Number(state.get("at")));
  const { over } = addPlot({
    height: AXIS + Math.max(1, data.lanes.length) * LANE,
    options: { axes, series: [{}, { show: false }], padding: [0, 8, 0, 0], hooks: { draw: [draw] } },
    columns: [[0, data.extent], [0, 0]],
    describe: (time, row, pixel) => describeLane(row, time, pixel),
    click: (time, row, pixel) => pick(sliceNear(row, time, pixel)),
  });
  Object.assign(over, { tabIndex: 0, role: "application", ariaLabel: `Timeline. ${KEYS}`, onkeydown: followKeys });
  byId("plots").append(byId("details"));
}

function drawOverview() {
  addLanes();
  data.charts.forEach((chart) => addPlot(chartOf(chart)));
  const buttons = [["←", () => pan(-0.25)], ["→", () => pan(0.25)], ["+", () => zoom(0.5)], ["−", () => zoom(2)], ["Whole run", () => show([0, data.extent])]];
  if (data.steady) buttons.push(["After warm-up", () => show(data.steady)]);
  byId("zoom").append(...buttons.map(([text, onclick]) => element("button", { onclick }, text)));
  byId("legend").append(...Object.entries(LEGEND).map(([name, colour]) => element("span", {}, swatch(colour), ` ${name}`)));
  const bucket = data.lanes.find((lane) => lane.bucket)?.bucket;
  byId("aggregated").textContent = [
    "A bar's height is how busy its lane was.",
    data.steady ? "The warm-up is shaded." : "",
    bucket ? `Aggregated into buckets of ${format.time(bucket)} or more: ${data.lanes.filter((it) => it.bucket).map((it) => it.title).join("; ")}.` : "",
    ...data.cuts,
    KEYS,
    "For every operation and its call, export with --format perfetto.",
  ].join(" ");
  addEventListener("resize", () => plots.forEach((plot) => plot.setSize({ width: plot.root.parentNode.clientWidth, height: plot.height })));

  state.watch(["view", "pick", "at"], (text) => {
    const asked = text?.split("_").map(Number);
    // The steady state is what there is to look at, and in a short run it would be a sliver.
    view = withinRun(asked?.length === 2 && asked.every(Number.isFinite) ? asked : (data.window ?? data.steady ?? [0, data.extent]));
    byId("plots").dataset.view = view.join(" ");
    for (const plot of plots) {
      plot.setScale("x", { min: view[0], max: view[1] });
      plot.redraw();
    }
    updateTip();
  });
}
