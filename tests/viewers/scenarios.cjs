// What a reader does with the page. Each takes the open page and the JSON report.
/* global data, plots, seconds, colours, format */
const assert = require("node:assert/strict");

const view = async (page) => (await page.getAttribute("#plots", "data-view")).split(" ").map(Number);
const texts = (page, selector) => page.locator(selector).allTextContents();
const has = async (page, selector, part) => assert.ok((await page.innerText(selector)).includes(part), `${selector} lacks ${part}: ${await page.innerText(selector)}`);
const written = (page, kind, value) => page.evaluate(([kind, value]) => format[kind](value), [kind, value]);
const top = async (page, selector) => (await page.locator(selector).boundingBox()).y;
const near = (found, expected, slack) => found.forEach((value, index) => assert.ok(Math.abs(value - expected[index]) <= slack, `${found} is not ${expected}`));
/** Waits until the URL has what the page shows. */
const settled = (page) => page.waitForTimeout(400);

/** The point of the lanes at a part of their width, in a row. */
async function lanes(page) {
  const over = page.locator(".u-over").first();
  await over.scrollIntoViewIfNeeded();
  const { x, y, width } = await over.boundingBox();
  return (part, row = 0) => [x + width * part, y + 24 * row + 12];
}

async function drag(page, from, to) {
  await page.mouse.move(...from);
  await page.mouse.down();
  await page.mouse.move(...to, { steps: 4 });
  await page.mouse.up();
}

/** Zooms so that a slice is the middle third of the view. It is the longest of those whose detail passes `test`. */
async function goToSlice(page, test) {
  const slice = await page.evaluate((test) => {
    const all = data.lanes.flatMap((lane, row) => lane.starts.map((start, index) => ({ row, start, length: lane.lengths[index], detail: data.details[lane.details[index]] })));
    return all.filter(({ detail }) => detail[test] !== undefined && detail[test] !== null).sort((a, b) => b.length - a.length)[0];
  }, test);
  await page.evaluate((hash) => (location.hash = hash), `view=${slice.start - slice.length}_${slice.start + 2 * slice.length}`);
  await settled(page);
  return { ...slice, point: (await lanes(page))(0.5, slice.row) };
}

module.exports = {
  async opening(page, { steps, findings }) {
    await has(page, "#budget", `A step takes ${await written(page, "time", steps.mean_ns)}`);
    await has(page, "#budget", await written(page, "time", steps.busy_ns));
    await has(page, "#budget", await written(page, "source", steps.idle[0].source));
    await has(page, "#findings", findings[0].message);
    await has(page, "#figures", `warm-up: ${await written(page, "time", steps.warm_up_ns)}`);
    assert.ok((await top(page, "#budget")) < (await top(page, "#findings")) && (await top(page, "#findings")) < 500);
    const times = await page.evaluate(() => data.charts.find((chart) => chart.title === "Step time").lines[0].points.map(([, time]) => time));
    assert.ok(times.length === steps.count && times.includes(steps.slowest_ns));
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.click("#theme");
    assert.notEqual(await background(), light);
  },

  async findings(page, { findings }) {
    for (const [index, { at_ns, source }] of findings.entries()) {
      const finding = page.locator(".finding").nth(index);
      await finding.getByText("Timeline at").click();
      await settled(page);
      const [from, to] = await view(page);
      assert.ok(from < at_ns && at_ns < to && to - from < 1e9);
      await finding.getByText("Stack", { exact: true }).click();
      await settled(page);
      assert.equal((await texts(page, "#flame .asked"))[0], await written(page, "source", source));
      assert.ok((await top(page, "#flame .asked >> nth=0")) < 1000);
    }
  },

  async sharing(page) {
    const opening = await view(page);
    const at = await lanes(page);
    await drag(page, at(0.2), at(0.4));
    await page.fill("#kernels input", "gemm");
    await page.click("#kernels th:has-text('Count')");
    await page.click("#flame-metrics >> text=Idle time");
    await page.locator("#flame-graph button").nth(2).click();
    const shown = async () => [await view(page), await texts(page, "#kernels td"), await texts(page, "#flame-graph button"), await page.innerText("#flame-caption")];
    const before = await shown();
    await page.reload();
    assert.deepEqual(await shown(), before);
    for (let left = 8; left > 0 && (await page.evaluate(() => location.hash)); left--) {
      await page.evaluate(() => history.back());
      await settled(page);
    }
    assert.deepEqual(await view(page), opening);
    await page.evaluate(() => (location.hash = "view=x_y&pick=9.9.9&kernel=constructor&flame=__proto__&zoom=..&frame=length&in=none"));
    await settled(page);
    assert.deepEqual(await view(page), opening);
  },

  async mouse(page) {
    await page.click("text=Whole run");
    const [, whole] = await view(page);
    const parts = async () => (await view(page)).map((time) => time / whole);
    const at = await lanes(page);
    for (const outside of [-3, 12]) {
      await page.locator(".u-over").first().press("0");
      await drag(page, at(0.5), at(0.75, outside));
      near(await parts(), [0.5, 0.75], 0.01);
    }
    await page.keyboard.down("Shift");
    await drag(page, at(0.2), at(0.7));
    await page.keyboard.up("Shift");
    near(await parts(), [0.375, 0.625], 0.01);
    await page.mouse.dblclick(...at(0.5));
    near(await parts(), [0.375, 0.625], 0.01);
    const [clientX, clientY] = at(0.5);
    await page.dispatchEvent(".u-over >> nth=0", "wheel", { deltaY: -2, ctrlKey: true, clientX, clientY });
    near(await parts(), [0.3775, 0.6225], 0.002);
  },

  async keyboard(page, { kernels }) {
    const over = page.locator(".u-over").first();
    await over.press("0");
    const [, whole] = await view(page);
    for (const key of ["+", "ArrowRight"]) await over.press(key);
    near(await view(page), [0.375 * whole, 0.875 * whole], 2);
    await over.press("n");
    const first = await page.innerText("#details dl");
    await over.press("n");
    assert.notEqual(await page.innerText("#details dl"), first);
    const longest = kernels.reduce((most, kernel, row) => (kernel.demangled.length > kernels[most].demangled.length ? row : most), 0);
    await page.locator("#kernels td.name a").nth(longest).press("Enter");
    await settled(page);
    assert.equal(await page.textContent("#details h3"), kernels[longest].demangled);
  },

  async details(page, { kernels }) {
    const { point, detail } = await goToSlice(page, "occupancy");
    await page.mouse.click(...point);
    assert.equal(await page.textContent("#details h3"), kernels[detail.row].demangled);
    for (const part of [detail.grid, detail.block, await written(page, "share", detail.occupancy), "aten::", ".py:"]) await has(page, "#details", part);
    await page.reload();
    await has(page, "#details", detail.grid);
  },

  async tooltips(page) {
    const { point, detail, row } = await goToSlice(page, "bytes");
    await page.mouse.move(...point);
    await has(page, "#tip", ` of ${await written(page, "bytes", detail.bytes)}`);
    const gap = await page.evaluate((row) => {
      const { starts, lengths } = data.lanes[row];
      return starts.slice(1).map((next, index) => [starts[index] + lengths[index], next]).sort((a, b) => b[1] - b[0] - (a[1] - a[0]))[0];
    }, row);
    await page.evaluate((hash) => (location.hash = hash), `view=${gap.join("_")}`);
    await settled(page);
    await has(page, "#tip", `A gap of ${await written(page, "time", gap[1] - gap[0])}`);
  },

  async flame(page, { sources, steps, memory }) {
    const total = async (kind, value) => has(page, "#flame-caption", `In all ${await written(page, kind, value)}.`);
    await total("time", sources.reduce((sum, line) => sum + line.gpu_ns, 0));
    const costliest = sources.reduce((most, line) => (line.gpu_ns > most.gpu_ns ? line : most));
    const name = await written(page, "source", costliest);
    await page.fill("#flame-search", name);
    await has(page, "#flame-caption", `Found: ${await written(page, "time", costliest.gpu_ns)}`);
    await page.click("#flame .found >> nth=0");
    near([(await page.locator("#flame .found").first().boundingBox()).width], [(await page.locator("#flame-graph").boundingBox()).width], 1);
    const brief = await page.locator("#flame-graph button").count();
    await page.check("#flame-frameworks");
    assert.ok((await page.locator("#flame-graph button").count()) > brief);
    await page.click("#flame-metrics >> text=Idle time");
    await total("time", (steps.mean_ns - steps.busy_ns) * steps.steady.steps);
    await page.click("#flame-metrics >> text=Memory");
    await total("bytes", memory.holders.reduce((sum, holder) => sum + (holder.space === "device" ? holder.peak_bytes : 0), 0));
  },

  async lines(page, { sources, operators }) {
    assert.equal((await texts(page, "#sources td.name"))[0], await written(page, "source", sources[0]));
    assert.deepEqual(await texts(page, "#operators td.name"), operators.map((it) => it.name ?? "-"));
  },

  async tables(page, { kernels }) {
    assert.equal(await page.locator("#kernels .histogram i").count(), kernels.length * 24);
    await page.click("#kernels th:has-text('Count')");
    const counts = (await texts(page, "#kernels td:nth-child(4)")).map((text) => Number(text.replaceAll(",", "")));
    assert.deepEqual(counts, kernels.map((it) => it.count).sort((a, b) => b - a));
    for (const search of ["GEMM", "*gemm*", "s*mm"]) {
      await page.fill("#kernels input", search);
      assert.ok((await texts(page, "#kernels td.name")).length >= kernels.filter((it) => it.name.includes("gemm") && search !== "s*mm").length);
      assert.ok((await texts(page, "#kernels td.name")).length < kernels.length);
    }
    await page.fill("#kernels input", "");
    await page.setViewportSize({ width: 700, height: 900 });
    const cells = await page.locator("#kernels td.name").evaluateAll((all) => all.map((cell) => cell.scrollWidth <= cell.clientWidth && cell.innerText));
    assert.equal(new Set(cells.filter(Boolean)).size, kernels.length);
  },

  async axes(page) {
    assert.deepEqual(await page.evaluate(() => seconds(null, [13.425e9, 13.45e9], 0, 0, 2.5e7)), ["13.425 s", "13.450 s"]);
    const at = await lanes(page);
    await page.mouse.move(...at(0.3));
    await settled(page);
    const cursors = await page.evaluate(() => plots.map((plot) => plot.cursor.left));
    assert.ok(cursors.length > 2 && cursors[0] > 0);
    near(cursors, cursors.map(() => cursors[0]), 1);
    const most = await page.evaluate(() => plots[1 + data.charts.findIndex((chart) => chart.unit === "%")].scales.y.max);
    assert.equal(most, 105);
  },

  async window(page, { filter }) {
    assert.deepEqual(await view(page), [12.72e9, 12.79e9]);
    await has(page, "#warnings", filter);
    assert.ok((await top(page, "#warnings")) < 200);
  },

  async backward(page) {
    await has(page, "#ranges", "--range-scope process");
  },

  async throttling(page) {
    const chart = await page.evaluate(() => data.charts.findIndex((chart) => chart.title === "Throttled"));
    const time = await page.evaluate((chart) => data.charts[chart].lines[0].points.findLast(([, value]) => value)[0], chart);
    await page.evaluate((hash) => (location.hash = hash), `view=${time}_${time + 1e6}`);
    await page.locator(".u-over").nth(chart + 1).hover();
    await has(page, "#tip", "by its power limit");
  },

  async parallel(page) {
    const rows = await page.evaluate(() => data.lanes.map(({ starts, lengths }) => starts.every((start, index) => !index || start >= starts[index - 1] + lengths[index - 1])));
    assert.deepEqual(rows, [true, true]);
  },

  async ranks(page, { straggler, collectives }) {
    const ranks = (await page.evaluate(() => data.lanes.map((lane) => lane.title))).map((title) => title.match(/^rank (\d)/)[1]);
    assert.ok(ranks[0] === "0" && ranks.join() === [...ranks].sort().join());
    await has(page, "#plots .legend >> nth=0", "rank 0");
    await has(page, "#findings", straggler.reason.message);
    await has(page, "#post-mortem", "Rank 1 did not reach");
    assert.deepEqual(await texts(page, "#collectives td.name"), collectives.map((it) => it.name));
    const hues = await page.evaluate(() => ["range", "communication"].map((kind) => colours.filter((_, index) => data.names[index][1] === kind).map((colour) => colour.split(" ")[0])));
    assert.ok(hues[0].length && hues[1].length && !hues[0].some((hue) => hues[1].includes(hue)));
  },

  async crash(page, { failures, notes }) {
    const warnings = notes.filter((note) => note.level === "warning").map((note) => note.message);
    assert.ok(warnings.length > 0);
    assert.deepEqual(await texts(page, "#warnings li"), [...failures, ...warnings]);
    assert.ok((await top(page, "#post-mortem")) < (await top(page, "#findings")));
  },

  async suite(page, { tests }) {
    assert.deepEqual(await texts(page, "#tests td.name"), tests.map((it) => it.name));
    assert.ok(await page.isHidden("#budget"));
    await page.click("text=Whole run");
    await page.locator(".u-over").first().press("n");
    assert.ok(await page.isVisible("#details"));
  },

  async million(page, { kernels }) {
    for (const part of ["1,000,001", "Aggregated into buckets of"]) await has(page, "body", part);
    assert.equal((await texts(page, "#kernels td.name"))[0], kernels[0].name);
    await page.click("#kernels td.name a >> nth=0");
    await settled(page);
    assert.equal(await page.textContent("#details h3"), kernels[0].name);
    assert.ok((await texts(page, "#flame-graph button")).includes(kernels[0].name));
    await page.locator(".u-over").first().press("n");
    await has(page, "#details", "The longest in");
  },
};
