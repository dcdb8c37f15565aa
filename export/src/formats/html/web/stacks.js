/* global data, format, link */
/* exported allFrames, stackOf, leaves, frameName, stackLink */

const allFrames = data.stacks.frames.map(([name, file, line, kind], id) => ({ id, function: name, file, line, kind }));

/** The frames of a node of the tree, the outermost first. */
function stackOf(node) {
  const stack = [];
  for (; node; node = data.stacks.nodes[node - 1][0]) stack.push(allFrames[data.stacks.nodes[node - 1][1]]);
  return stack.reverse();
}

/** Each stack that costs anything. */
const leaves = Object.entries(data.stacks.costs).map(([node, [gpu, idle, memory]]) => ({ stack: stackOf(Number(node)), gpu, idle, memory }));

const frameName = (frame) => (frame.line ? `${frame.function} (${frame.file}:${frame.line})` : frame.file ? `${frame.function} (${frame.file})` : frame.function);

const placeOf = ({ file, line, function: name }) => JSON.stringify([file, line ?? 0, name]);
const framesByPlace = new Map(allFrames.map((frame) => [placeOf(frame), frame]));
for (const { stack, ...costs } of leaves) {
  for (const frame of stack) for (const metric in costs) frame[metric] ||= costs[metric] > 0;
}

/** A link to a line in the flame graph, by the first of `metrics` that it has. It is plain text if the line has none. */
function stackLink(source, metrics, text = format.source(source)) {
  const frame = framesByPlace.get(placeOf(source));
  const flame = metrics.find((metric) => frame?.[metric]);
  return flame ? link(text, { in: "flame", flame, frame: frame.id }) : text;
}
