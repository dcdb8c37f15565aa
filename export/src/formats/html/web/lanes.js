/* global data, format, stackOf */
/* exported LANE, LEGEND, colourOf, drawLanes, sliceAt, sliceNear, pickedSlice, describeLane */

const LANE = 24;
const HUES = { communication: 285, memcpy: 30, memset: 55, graph: 170 };
const LEGEND = { Kernels: "hsl(195 65% 47%)", Copies: "hsl(30 65% 47%)", Memsets: "hsl(55 65% 47%)", Communication: "hsl(285 65% 47%)", "Ranges and tests": "hsl(215 10% 47%)" };

for (const lane of data.lanes) {
  let at = 0;
  lane.starts = lane.steps.map((step) => (at += step * (lane.bucket ?? 1)));
  lane.reach = lane.bucket ?? lane.lengths.reduce((a, b) => Math.max(a, b), 0);
}

/** Kernels are blues and greens and ranges are grey, so that copies and communication stand out. */
const colours = data.names.map(([name, category]) => {
  const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 7);
  if (category === "range" || category === "test") return `hsl(215 10% ${36 + (hash % 22)}%)`;
  return `hsl(${HUES[category] ?? 150 + (hash % 90)} 65% ${42 + (hash % 12)}%)`;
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
function drawLane(plot, view, lane, row) {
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
      if (part > longest[pixel]) [longest[pixel], names[pixel]] = [part, data.details[lane.details[index]].name];
    }
    if (!lane.bucket && right - left > 8 * devicePixelRatio) labels.push([data.names[data.details[lane.details[index]].name][0], left, right]);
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

/** With the warm-up shaded, a frame around the `picked` slice and a line at the moment `marked`. */
function drawLanes(plot, view, picked, marked) {
  const { ctx, bbox } = plot;
  const xOf = (time) => bbox.left + Math.min(1, Math.max(0, (time - view[0]) / (view[1] - view[0]))) * bbox.width;
  ctx.save();
  Object.assign(ctx, { font: `${12 * devicePixelRatio}px system-ui, sans-serif`, textAlign: "left", textBaseline: "middle" });
  ctx.fillStyle = colourOf("--shade");
  ctx.fillRect(bbox.left, bbox.top, xOf(data.steady?.[0] ?? 0) - bbox.left, bbox.height);
  data.lanes.forEach((lane, row) => drawLane(plot, view, lane, row));
  Object.assign(ctx, { strokeStyle: colourOf("--ink"), fillStyle: colourOf("--warn"), lineWidth: 2 * devicePixelRatio });
  if (picked && picked.end >= view[0] && picked.start <= view[1]) {
    ctx.strokeRect(xOf(picked.start), bbox.top + (picked.row * LANE + 1) * devicePixelRatio, xOf(picked.end) - xOf(picked.start), (LANE - 2) * devicePixelRatio);
  }
  if (marked > view[0] && marked < view[1]) ctx.fillRect(xOf(marked) - devicePixelRatio, bbox.top, 2 * devicePixelRatio, bbox.height);
  ctx.restore();
}

/** A slice or a bucket. `undefined` if there is no such one. */
function sliceAt(row, index) {
  const lane = data.lanes[row];
  if (lane?.starts[index] === undefined) return undefined;
  const [start, length, detail] = [lane.starts[index], lane.lengths[index], data.details[lane.details[index]]];
  return { row, index, start, end: start + (lane.bucket ?? length), length, bucket: lane.bucket, detail, name: data.names[detail.name][0] };
}

/** The one that the state names as `ROW.INDEX`. */
const pickedSlice = (pick) => (pick ? sliceAt(...pick.split(".").map(Number)) : undefined);

/** The one at `time`, or else the longest within `slack` of it. */
function sliceNear(row, time, slack) {
  const lane = data.lanes[row];
  let best = -1;
  const keepLongest = (index) => (best = lane.lengths[best] > lane.lengths[index] ? best : index);
  if (lane) slicesIn(lane, time, time, keepLongest);
  if (lane && best < 0) slicesIn(lane, time - slack, time + slack, keepLongest);
  return sliceAt(row, best);
}

function lineOf({ detail }) {
  const own = stackOf(detail.stack).findLast((frame) => frame.kind === "own");
  return own ? ` from ${format.source(own)}` : "";
}

/** The slice or the gap at a moment of a lane. */
function describeLane(row, time, slack) {
  const slice = sliceNear(row, time, slack);
  if (slice?.bucket) return `Longest here: ${slice.name}${lineOf(slice)}\n${format.share(slice.length / slice.bucket)} busy in ${format.time(slice.bucket)}`;
  if (slice) {
    const size = slice.detail.bytes === undefined ? "" : ` of ${format.bytes(slice.detail.bytes)}`;
    return `${slice.name}${size}${lineOf(slice)}\n${format.time(slice.length)}, at ${format.moment(slice.start)}`;
  }
  const next = sliceAt(row, data.lanes[row]?.starts.findIndex((start) => start > time));
  const last = next && sliceAt(row, next.index - 1);
  if (!last) return "";
  return `A gap of ${next.bucket ? "at least " : ""}${format.time(next.start - last.end)}\nafter ${last.name}${lineOf(last)}\nuntil ${next.name}${lineOf(next)}`;
}
