/* global data, element, format, swatch, colourOf, uPlot */
/* exported LABELS, axis, chartOf */

/** The width of the titles, left of each plot. */
const LABELS = 170;
/** The units whose scale does not follow the values. */
const TOPS = { "%": 100, throttle: 1 };

function axis(options) {
  const line = { stroke: () => colourOf("--line"), width: 1 };
  return { stroke: () => colourOf("--quiet"), grid: line, ticks: { show: false }, ...options };
}

/** What a plot of a chart is made from. */
function chartOf({ title, unit, lines }) {
  // A line holds its last value, and shows the highest of each stretch that it sums up. A step ends with its time.
  const isSteps = unit === "time";
  const ends = ({ points }) => (isSteps ? [points.at(-1)[0] + points.at(-1)[1]] : [...points.map(([time]) => time + data.extent / 4000), data.extent]);
  const times = [...new Set(lines.flatMap((line) => [...line.points.map(([time]) => time), ...ends(line)]))].sort((a, b) => a - b);
  const values = lines.map(({ points }) => {
    let next = 0;
    return times.map((time) => {
      while (next < points.length && points[next][0] <= time) next++;
      return next ? points[next - 1][points[next - 1][0] === time ? 1 : 2] : null;
    });
  });
  const colour = (index, opacity) => `hsl(${(unit === "throttle" ? 20 : 215) + index * 137} 70% 55% / ${opacity}%)`;
  const series = lines.map((_, index) => ({ stroke: colour(index, 100), fill: lines.length > 1 ? null : colour(0, 15), points: { show: false }, paths: uPlot.paths.stepped({ align: 1 }) }));
  const name = ({ ctx, bbox }) => {
    ctx.save();
    Object.assign(ctx, { fillStyle: colourOf("--ink"), font: `${12 * devicePixelRatio}px system-ui, sans-serif`, textAlign: "left" });
    ctx.fillText(title, 0, bbox.top + bbox.height / 2);
    ctx.restore();
  };
  const write = unit === "throttle" ? (value) => (value ? "yes" : "no") : format[unit];
  const ticks = { splits: (_, __, ___, most) => [0, most / 1.05], values: (_, splits) => splits.map(write) };
  const hasLegend = lines.length > 1 || lines[0].label.includes("slowest");
  return {
    height: isSteps ? 72 : 52,
    options: { axes: [axis({ size: 0, space: 110, values: () => [] }), axis({ size: LABELS, ...ticks })], series: [{}, ...series], padding: [8, 8, 8, 0], hooks: { draw: [name] } },
    top: TOPS[unit],
    columns: [times, ...values.map((line) => (unit === "throttle" ? line.map((value) => value && 1) : line))],
    legend: hasLegend && element("p", { className: "legend" }, ...lines.map((line, index) => element("span", {}, swatch(colour(index, 100)), ` ${line.label}`))),
    describe(time) {
      const at = time > times.at(-1) ? -1 : times.findLastIndex((start) => start <= time);
      return lines.map((line, index) => `${line.label}: ${format[unit](values[index][at])}`).join("\n");
    },
  };
}
