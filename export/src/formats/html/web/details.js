/* global data, report, byId, element, format, state, stackOf, frameName, stackLink, pickedSlice */
/* exported drawDetails */

function factsOf(slice, detail) {
  const when = slice?.bucket
    ? [["The longest in", `${format.time(slice.bucket)} from ${format.moment(slice.start)}`]]
    : [["Duration", slice && format.time(slice.length)], ["Start", slice && format.moment(slice.start)]];
  const known = (key, write) => ((detail[key] ?? "") === "" ? undefined : write(detail[key]));
  return [
    ...when,
    ["Grid", known("grid", String)],
    ["Block", known("block", String)],
    ["Registers", known("registers", format.count)],
    ["Dynamic shared memory", known("shared_bytes", format.bytes)],
    ["Static shared memory", known("static_shared_bytes", format.bytes)],
    ["Occupancy", known("occupancy", format.share) ?? ("grid" in detail ? "not recorded" : undefined)],
    ["Waves", known("waves", (waves) => waves.toFixed(2))],
    ["Size", known("bytes", format.bytes)],
    ["From", known("from", String)],
    ["To", known("to", String)],
    ["All like it", known("total", format.time)],
  ].filter(([, value]) => value !== undefined);
}

/** Of a slice of the timeline, or of a kernel's costliest launches. */
function showDetails(pick, kernel) {
  const slice = pickedSlice(pick);
  const launches = data.details.filter((it) => kernel !== null && it.row === Number(kernel)).sort((a, b) => b.total - a.total);
  const detail = slice?.detail ?? launches[0] ?? (kernel !== null && report.kernels[Number(kernel)] && { row: Number(kernel) });
  byId("details").hidden = !detail;
  if (!detail) return;
  const close = element("button", { onclick: () => state.set({ pick: null, kernel: null }) }, "Close");
  const facts = factsOf(slice, detail).map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)));
  const frameRow = (frame) => element("li", { className: frame.kind }, frame.file && frame.kind !== "framework" ? stackLink(frame, ["gpu"], frameName(frame)) : frameName(frame));
  const stack = stackOf(detail.stack).reverse();
  const captions = [!slice && launches.length > 1 && `This is the costliest of its ${format.count(launches.length)} stacks and shapes.`, stack.length > 0 && "Its stack, innermost first:"];
  byId("details").replaceChildren(
    element("div", { className: "bar" }, element("h3", { tabIndex: 0 }, report.kernels[detail.row]?.demangled ?? slice.name), close),
    element("dl", {}, ...facts),
    element("p", { className: "quiet" }, captions.filter(Boolean).join(" ")),
    element("ol", {}, ...stack.map(frameRow)),
  );
}

function drawDetails() {
  state.watch(["pick", "kernel"], showDetails);
}
