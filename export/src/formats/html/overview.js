/* global data, element, format, uPlot */
/* exported drawOverview */

const [LANE, LABELS, AXIS] = [24, 170, 30];
const HUES = { communication: 285, memcpy: 30, memset: 55, graph: 170 };
const plots = [];
let view = [0, data.extent];

for (const lane of data.lanes) {
  let at = 0;
  lane.starts = lane.steps.map((step) => (at += step * (lane.bucket ?? 1)));
  lane.reach = lane.bucket ?? lane.lengths.reduce((a, b) => Math.max(a, b), 0);
}

/** Kernels are blues and greens, so that copies and communication stand out. */
const colours = data.names.map(([name, category]) => {
  const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 7);
  const hue = HUES[category] ?? (category === "kernel" ? 150 + (hash % 90) : hash % 360);
  return `hsl(${hue} ${category === "range" || category === "test" ? 35 : 65}% ${42 + (hash % 12)}%)`;
});

const colourOf = (variable) => getComputedStyle(document.documentElement).getPropertyValue(variable);

/** Calls `visit` with the index, start and end of each slice or bucket that lies in a stretch. */
function slicesIn(lane, from, to, visit) {
  let [low, high] = [0, lane.starts.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (lane.starts[middle] < from - lane.reach) low = middle + 1;
    else high = middle;
  }
  for (let index = low; index < lane.starts.length && lane.starts[index] <= to; index++) {
    const end = lane.starts[index] + (lane.bucket ?? lane.lengths[index]);
    if (end >= from) visit(index, lane.starts[index], end);
  }
}

/** Each column of pixels is as high as the lane was busy in it, in the colour of its longest slice. */
function drawLane(plot, lane, row) {
  const { ctx, bbox } = plot;
  const width = Math.ceil(bbox.width);
  const [busy, longest, names] = [new Float64Array(width), new Float64Array(width), new Int32Array(width)];
  const pixelOf = (time) => Math.min(width, Math.max(0, ((time - view[0]) / (view[1] - view[0])) * width));
  const [height, bottom] = [(LANE - 4) * devicePixelRatio, bbox.top + ((row + 1) * LANE - 2) * devicePixelRatio];
  const labels = [];
  slicesIn(lane, ...view, (index, start, end) => {
    const [left, right, density] = [pixelOf(start), pixelOf(end), lane.bucket ? lane.lengths[index] / lane.bucket : 1];
    for (let pixel = Math.floor(left); pixel < right; pixel++) {
      const part = (Math.min(right, pixel + 1) - Math.max(left, pixel)) * density;
      busy[pixel] += part;
      if (part > longest[pixel]) [longest[pixel], names[pixel]] = [part, lane.names[index]];
    }
    if (!lane.bucket && right - left > 8 * devicePixelRatio) labels.push([data.names[lane.names[index]][0], left, right]);
  });
  busy.forEach((part, pixel) => {
    const tall = Math.max(2 * devicePixelRatio, Math.min(1, part) * height);
    ctx.fillStyle = colours[names[pixel]];
    if (part > 0) ctx.fillRect(bbox.left + pixel, bottom - tall, 1, tall);
  });
  const write = (text, colour, left, room) => {
    ctx.fillStyle = colour;
    ctx.fillText(text.slice(0, Math.floor(room / (6.6 * devicePixelRatio))), left, bottom - height / 2);
  };
  for (const [name, left, right] of labels) {
    if (left > 0) ctx.clearRect(Math.floor(bbox.left + left), bottom - height, 1, height);
    if (right - left > 28 * devicePixelRatio) write(name, "#fff", bbox.left + left + 3, right - left - 6);
  }
  write(lane.title, colourOf("--ink"), 0, bbox.left);
}

function drawLanes(plot) {
  const { ctx, bbox } = plot;
  ctx.save();
  Object.assign(ctx, { font: `${12 * devicePixelRatio}px system-ui, sans-serif`, textAlign: "left", textBaseline: "middle" });
  ctx.fillStyle = colourOf("--shade");
  ctx.fillRect(bbox.left, bbox.top, Math.min(1, Math.max(0, ((data.steady?.[0] ?? 0) - view[0]) / (view[1] - view[0]))) * bbox.width, bbox.height);
  data.lanes.forEach((lane, row) => drawLane(plot, lane, row));
  ctx.restore();
}

function describeLane(plot, event) {
  const lane = data.lanes[Math.floor(plot.cursor.top / LANE)];
  const [time, slack] = [plot.posToVal(event.offsetX, "x"), (view[1] - view[0]) / plot.over.clientWidth];
  let best = -1;
  if (lane) slicesIn(lane, time - slack, time + slack, (index) => (best = lane.lengths[best] > lane.lengths[index] ? best : index));
  if (best < 0) return "";
  const [name, length] = [data.names[lane.names[best]][0], lane.lengths[best]];
  if (lane.bucket) return `Longest here: ${name}\n${format.share(length / lane.bucket)} busy in ${format.time(lane.bucket)}`;
  return `${name}\n${format.time(length)}, at ${(lane.starts[best] / 1e9).toFixed(6)} s`;
}

function show(from, to) {
  const length = Math.min(data.extent, Math.max(1000, to - from));
  const start = Math.min(data.extent - length, Math.max(0, from));
  view = [start, start + length];
  document.getElementById("plots").dataset.view = view.join(" ");
  for (const plot of plots) plot.setScale("x", { min: view[0], max: view[1] });
}

function zoom(factor, around = (view[0] + view[1]) / 2) {
  show(...view.map((time) => around + (time - around) * factor));
}

function pan(part) {
  show(...view.map((time) => time + (view[1] - view[0]) * part));
}

function addPlot(height, options, series, describe) {
  const holder = document.getElementById("plots");
  const panOrSelect = (_, __, select) => (event) => {
    if (!event.shiftKey) return select(event);
    const move = (moved) => pan(-moved.movementX / plot.over.clientWidth);
    addEventListener("mousemove", move);
    addEventListener("mouseup", () => removeEventListener("mousemove", move), { once: true });
  };
  const selected = ({ select }) => {
    if (select.width > 3) show(plot.posToVal(select.left, "x"), plot.posToVal(select.left + select.width, "x"));
    plot.setSelect({ width: 0, height: 0 }, false);
  };
  const plot = new uPlot(
    {
      width: holder.clientWidth,
      height,
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { setScale: false }, bind: { mousedown: panOrSelect, dblclick: () => () => zoom(1e9) } },
      ...options,
      scales: { x: { time: false, range: () => view }, y: { range: (_, __, most) => [0, most * 1.05 || 1] } },
      hooks: { ...options.hooks, setSelect: [selected] },
    },
    series,
    holder,
  );
  const tip = document.getElementById("tip");
  plot.over.onmouseleave = () => (tip.hidden = true);
  plot.over.onmousemove = (event) => {
    tip.textContent = describe(plot, event);
    tip.hidden = !tip.textContent;
    Object.assign(tip.style, { left: `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 20)}px`, top: `${event.clientY + 16}px` });
  };
  plot.over.onwheel = (event) => {
    if (event.ctrlKey || event.metaKey) zoom(Math.exp(Math.sign(event.deltaY) / 4), plot.posToVal(event.offsetX, "x"));
    else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan((event.deltaX || event.deltaY) / 1000);
    else return;
    event.preventDefault();
  };
  plots.push(plot);
}

function axis(options) {
  const line = { stroke: () => colourOf("--line"), width: 1 };
  return { stroke: () => colourOf("--quiet"), grid: line, ticks: { show: false }, ...options };
}

function addChart({ title, unit, lines }) {
  // A line holds its last value, and shows the highest of each stretch that it sums up.
  const times = [...new Set([...lines.flatMap((line) => line.points.flatMap(([time]) => [time, time + data.extent / 4000])), data.extent])].sort((a, b) => a - b);
  const values = lines.map(({ points }) => {
    let next = 0;
    return times.map((time) => {
      while (next < points.length && points[next][0] <= time) next++;
      return next ? points[next - 1][points[next - 1][0] === time ? 1 : 2] : null;
    });
  });
  const series = lines.map((_, index) => {
    const stroke = `hsl(${215 + index * 45} 70% 55%)`;
    return { stroke, fill: lines.length > 1 ? null : "hsl(215 70% 55% / 15%)", points: { show: false }, paths: uPlot.paths.stepped({ align: 1 }) };
  });
  const name = ({ ctx, bbox }) => {
    ctx.save();
    Object.assign(ctx, { fillStyle: colourOf("--ink"), font: `${12 * devicePixelRatio}px system-ui, sans-serif`, textAlign: "left" });
    ctx.fillText(title, 0, bbox.top + bbox.height / 2);
    ctx.restore();
  };
  const splits = (_, __, ___, most) => [0, most / 1.05];
  const axes = [axis({ size: 0, space: 110, values: () => [] }), axis({ size: LABELS, splits, values: (_, ticks) => ticks.map(format[unit]) })];
  addPlot(58, { axes, series: [{}, ...series], padding: [8, 8, 8, 0], hooks: { draw: [name] } }, [times, ...values], (plot, event) => {
    const at = times.findLastIndex((time) => time <= plot.posToVal(event.offsetX, "x"));
    return lines.map((line, index) => `${line.label}: ${format[unit](values[index][at])}`).join("\n");
  });
}

function drawOverview() {
  const seconds = (_, ticks, __, ___, step) => ticks.map((tick) => `${(tick / 1e9).toFixed(Math.max(0, Math.ceil(9.3 - Math.log10(step))))} s`);
  const axes = [axis({ side: 0, size: AXIS, space: 110, values: seconds }), axis({ size: LABELS, values: () => [], grid: { show: false } })];
  const options = { axes, series: [{}, { show: false }], padding: [0, 8, 0, 0], hooks: { draw: [drawLanes] } };
  addPlot(AXIS + Math.max(1, data.lanes.length) * LANE, options, [[0, data.extent], [0, 0]], describeLane);
  data.charts.forEach(addChart);

  const buttons = [["←", () => pan(-0.25)], ["→", () => pan(0.25)], ["+", () => zoom(0.5)], ["−", () => zoom(2)], ["Whole run", () => zoom(1e9)]];
  if (data.steady) buttons.push(["After warm-up", () => show(...data.steady)]);
  document.getElementById("zoom").append(...buttons.map(([text, onclick]) => element("button", { onclick }, text)));
  const bucket = data.lanes.find((lane) => lane.bucket)?.bucket;
  document.getElementById("aggregated").textContent = [
    "A bar's height is how busy its lane was. Copies are orange, and communication is purple.",
    data.steady ? "It opens after the warm-up, which is shaded." : "",
    bucket ? `Aggregated into buckets of ${format.time(bucket)}: ${data.lanes.filter((it) => it.bucket).map((it) => it.title).join("; ")}.` : "",
    ...data.cuts,
    "For every operation and its call, export with --format perfetto.",
  ].join(" ");
  addEventListener("resize", () => plots.forEach((plot) => plot.setSize({ width: plot.root.parentNode.clientWidth, height: plot.height })));
  // The steady state is what there is to look at, and in a short run it would be a sliver.
  show(...(data.steady ?? [0, data.extent]));
}
