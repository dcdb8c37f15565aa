/* global report, byId, element, format, matcher, state, allFrames, leaves, frameName */
/* exported drawFlameGraph */

const [FLAME_ROW, NARROWEST] = [20, 0.002];
const METRICS = {
  gpu: { title: "GPU time", write: format.time, about: `The time of kernels and copies${report.filter ? "" : " over the whole run"}.` },
  idle: { title: "Idle time", write: format.time, about: `Why the GPU had nothing to do${report.steps ? ", in the steps after warm-up" : ""}.` },
  memory: { title: "Memory", write: format.bytes, about: "What each process held on the GPU at its peak." },
};
const FLAME_COLOURS = { own: [45, 90], package: [45, 30], framework: [215, 12], operator: [100, 45], kernel: [185, 55], copy: [28, 95], idle: [5, 80], memory: [255, 70] };

function flameTree(metric, withFrameworks) {
  const newNode = (frame, parent) => ({ frame, parent, value: 0, children: new Map() });
  const root = newNode(null, null);
  for (const leaf of leaves.filter((it) => it[metric] > 0)) {
    let node = root;
    root.value += leaf[metric];
    for (const frame of leaf.stack.filter((it) => withFrameworks || it.kind !== "framework")) {
      if (!node.children.has(frame.id)) node.children.set(frame.id, newNode(frame, node));
      node = node.children.get(frame.id);
      node.value += leaf[metric];
    }
  }
  return root;
}

/** The outermost nodes whose frames pass `test`. */
function nodesWith(root, test) {
  const [found, waiting] = [[], [root]];
  for (let node; (node = waiting.pop()); ) {
    if (node.frame && test(node.frame)) found.push(node);
    else for (const child of node.children.values()) waiting.push(child);
  }
  return found;
}

function pathTo(node) {
  const path = [];
  for (; node; node = node.parent) path.unshift(node);
  return path;
}

function flameBox(node, root, { write }, [left, width, depth], className) {
  const { frame } = node;
  const name = frame ? format.source(frame) : "all";
  const zoom = pathTo(node).slice(1).map((it) => it.frame.id).join(".");
  const box = element("button", { className, title: `${frame ? frameName(frame) : name}\n${write(node.value)}, ${format.share(node.value / root.value)}` }, name);
  box.onclick = () => {
    state.set({ in: "flame", zoom, frame: null });
    byId("flame-graph").querySelector("button:not(.above)").focus({ preventScroll: true });
  };
  const [hue, saturation] = FLAME_COLOURS[frame?.kind ?? "framework"];
  Object.assign(box.style, { left: `${left * 100}%`, width: `${width * 100}%`, top: `${depth * FLAME_ROW}px`, background: `hsl(${hue} ${saturation}% ${70 + (((frame?.id ?? 0) * 7) % 12)}%)` });
  return box;
}

function showFlameGraph(metricName, zoom, askedId, search, frameworks) {
  const metric = METRICS[metricName];
  const asked = askedId === null ? undefined : allFrames[Number(askedId)];
  const withFrameworks = Boolean(frameworks) || asked?.kind === "framework";
  const root = flameTree(metricName, withFrameworks);
  const heaviest = (nodes) => nodes.sort((a, b) => b.value - a.value);
  const zoomed = (zoom ? zoom.split(".") : []).reduce((node, id) => node.children.get(Number(id)) ?? node, root);
  const top = heaviest(nodesWith(root, (frame) => frame === asked))[0] ?? zoomed;
  const matches = matcher(search ?? "");
  const isFound = (frame) => Boolean(search && frame) && (matches(frameName(frame)) || matches(format.source(frame)));
  const classOf = (node, own) => [own, isFound(node.frame) && "found", asked && node.frame === asked && "asked"].filter(Boolean).join(" ");

  const above = pathTo(top).slice(0, -1);
  const boxes = above.map((node, depth) => flameBox(node, root, metric, [0, 1, depth], classOf(node, "above")));
  let rows = 0;
  const place = (node, left, depth) => {
    if (node.value < top.value * NARROWEST) return;
    rows = Math.max(rows, depth + 1);
    boxes.push(flameBox(node, root, metric, [left, node.value / top.value, depth], classOf(node)));
    for (const child of heaviest([...node.children.values()])) {
      place(child, left, depth + 1);
      left += child.value / top.value;
    }
  };
  place(top, 0, above.length);
  byId("flame-graph").replaceChildren(...boxes);
  byId("flame-graph").style.height = `${rows * FLAME_ROW}px`;

  const part = (value) => `${metric.write(value)} (${format.share(value / root.value)})`;
  byId("flame-caption").textContent = [
    `${metric.about} In all ${metric.write(root.value)}.`,
    top === root ? "Click a frame to zoom." : `Shown: ${part(top.value)}.`,
    search ? `Found: ${part(nodesWith(root, isFound).reduce((sum, node) => sum + node.value, 0))}.` : "",
    report.has_stacks ? "" : "The trace has no stacks.",
  ].join(" ");
  for (const button of byId("flame-metrics").children) button.ariaPressed = button.value === metricName;
  byId("flame-search").value = search ?? "";
  byId("flame-frameworks").checked = withFrameworks;
}

function drawFlameGraph() {
  const present = Object.keys(METRICS).filter((metric) => leaves.some((leaf) => leaf[metric] > 0));
  byId("flame").hidden = !present.length;
  if (!present.length) return;
  const anew = (changes) => state.set({ in: "flame", zoom: null, frame: null, ...changes });
  byId("flame-metrics").append(...present.map((flame) => element("button", { value: flame, onclick: () => anew({ flame }) }, METRICS[flame].title)));
  byId("flame-frameworks").onchange = ({ target }) => anew({ frameworks: target.checked ? 1 : null });
  byId("flame-search").oninput = ({ target }) => state.set({ in: "flame", find: target.value }, true);
  state.watch(["flame", "zoom", "frame", "find", "frameworks"], (metric, ...others) => showFlameGraph(present.includes(metric) ? metric : present[0], ...others));
}
