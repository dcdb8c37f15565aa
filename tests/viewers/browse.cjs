// browse.cjs PAGE [SCREENSHOT]: uses an exported page as a person would, and prints what it saw as JSON.
const { execSync } = require("node:child_process");
const { resolve } = require("node:path");
const { chromium } = require("playwright-core");

async function use(page) {
  const kernels = () => page.locator("#kernels td.name").allTextContents();
  const view = async () => (await page.getAttribute("#plots", "data-view")).split(" ").map(Number);
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const seen = { kernels: await kernels(), text: await page.innerText("body"), backgrounds: [await background()], views: [] };
  const look = async () => seen.views.push(await view());
  seen.bars = await page.locator("#kernels .histogram i").count();

  await page.click("#kernels th:has-text('Count')");
  seen.counts = await page.locator("#kernels td:nth-child(4)").allTextContents();
  await page.fill("#kernels input", "GEMM");
  seen.found = await kernels();

  await page.click("text=Whole run");
  await look();
  await page.locator(".u-over").first().scrollIntoViewIfNeeded();
  const { x, y, width } = await page.locator(".u-over").first().boundingBox();
  const drag = async (from, to) => {
    await page.mouse.move(x + width * from, y + 10);
    await page.mouse.down();
    await page.mouse.move(x + width * to, y + 10, { steps: 4 });
    await page.mouse.up();
    await look();
  };
  await drag(0.5, 0.75);
  await page.keyboard.down("Shift");
  await drag(0.2, 0.7);
  await page.keyboard.up("Shift");
  await page.click("#theme");
  seen.backgrounds.push(await background());
  return seen;
}

(async () => {
  const executablePath = execSync("command -v chromium").toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
  const page = await browser.newPage({ viewport: { width: 1200, height: 1000 }, offline: true });
  const [errors, requests] = [[], []];
  page.on("console", (message) => errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("dialog", (dialog) => errors.push(dialog.message()) && dialog.dismiss());
  page.on("request", (request) => requests.push(request.url().split(":")[0]));
  await page.goto(`file://${resolve(process.argv[2])}`);
  if (process.argv[3]) await page.screenshot({ path: process.argv[3] });
  try {
    console.log(JSON.stringify({ ...(await use(page)), errors, requests }));
  } finally {
    console.error(...errors);
    await browser.close();
  }
})();
