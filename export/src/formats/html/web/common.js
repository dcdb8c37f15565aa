"use strict";
/* exported data, report, byId, element, format, matcher, swatch */

const data = JSON.parse(document.getElementById("data").textContent);
const { report } = data;
const byId = (id) => document.getElementById(id);

/** An element with these properties and children. A string is always text, never markup. */
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function swatch(colour) {
  const made = element("span", { className: "swatch" });
  made.style.background = colour;
  return made;
}

/** A test of whether a text has all the words of a search, in any case. `*` stands for anything. */
function matcher(search) {
  const words = search.toLowerCase().split(/\s+/).map((word) => word.split("*"));
  const has = (text, parts) => parts.reduce((from, part) => (from < 0 || (from = text.indexOf(part, from)) < 0 ? -1 : from + part.length), 0) >= 0;
  return (text) => words.every((parts) => has(text.toLowerCase(), parts));
}

function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step - 0.5 && unit + 1 < units.length; unit++) value /= step;
  return `${value.toFixed(unit === 0 ? 0 : (value < 99.95) + (value < 9.995))} ${units[unit]}`;
}

/** Each writes a figure as the terminal does, and "-" for one that was not measured. */
const format = Object.fromEntries(
  Object.entries({
    text: String,
    count: (value) => value.toLocaleString("en-US"),
    time: (value) => scaled(value, 1000, ["ns", "µs", "ms", "s"]),
    bytes: (value) => scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]),
    rate: (value) => scaled(value, 1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]),
    share: (value) => (value > 0 && value < 0.0005 ? "<0.1%" : `${(value * 100).toFixed(1)}%`),
    moment: (value) => `${(value / 1e9).toFixed(6)} s`,
    source: ({ file, line, function: name }) => (line ? `${file.split("/").pop()}:${line} ${name}` : (name ?? "(unknown)")),
    throttle: (value) => ["no", "by its power limit", "by heat", "by its hardware"][value],
    "%": (value) => `${Math.round(value)}%`,
    mW: (value) => `${Math.round(value / 1000)} W`,
    MHz: (value) => `${Math.round(value)} MHz`,
  }).map(([kind, write]) => [kind, (value) => (value === null || value === undefined ? "-" : write(value))]),
);
