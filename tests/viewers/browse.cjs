// browse.cjs chromium|firefox PAGE REPORT SCENARIO...: uses an exported page as a person would, offline, and fails on
// anything amiss. REPORT is the JSON report of the same traces. The scenarios are in scenarios.cjs.
const assert = require("node:assert/strict");
const { execSync } = require("node:child_process");
const { readFileSync } = require("node:fs");
const { resolve } = require("node:path");
const { chromium, firefox } = require("playwright-core");
const scenarios = require("./scenarios.cjs");

const [name, file, reportFile, ...chosen] = process.argv.slice(2);
const pathOf = (program) => execSync(`command -v ${program}`).toString().trim();

function launch() {
  if (name === "chromium") return chromium.launch({ executablePath: pathOf("chromium"), args: ["--disable-quic"] });
  // Firefox's own requests go to a closed port of this machine.
  const proxy = { "network.proxy.type": 1, "network.proxy.socks": "127.0.0.1", "network.proxy.socks_port": 9, "network.proxy.socks_remote_dns": true };
  return firefox.launch({ channel: "moz-firefox", executablePath: pathOf("firefox-esr"), firefoxUserPrefs: proxy });
}

(async () => {
  const browser = await launch();
  try {
    for (const scenario of chosen) {
      const page = await browser.newPage({ viewport: { width: 1200, height: 1000 } });
      const problems = [];
      page.on("console", (message) => problems.push(message.text()));
      page.on("pageerror", (error) => problems.push(error.message));
      page.on("dialog", (dialog) => problems.push(dialog.message()) && dialog.dismiss());
      page.on("request", (request) => /^(file|data):/.test(request.url()) || problems.push(request.url()));
      await page.goto(`file://${resolve(file)}`);
      try {
        await scenarios[scenario](page, JSON.parse(readFileSync(reportFile, "utf8")));
      } finally {
        assert.deepEqual(problems, [], scenario);
      }
      await page.close();
    }
  } finally {
    await browser.close();
  }
})();
