/** A page under test, which is driven only through what a user can see. */
import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { CHROMIUM, kymoprof, launchBrowser, serve, settled } from "./harness.js";

const folder = mkdtempSync(join(tmpdir(), "kymoprof test "));
let browser;

process.chdir(folder);
after(async () => {
  await (await browser)?.close();
  rmSync(folder, { recursive: true });
});

export function once(make) {
  let value;
  return () => (value ??= make());
}

export function stats(report, name, ...words) {
  return JSON.parse(kymoprof("stats", "-r", name, "--format", "json", ...words, report));
}

/** Returns the name of every summary that the help of `stats` lists. */
export function tableNames() {
  const help = kymoprof("help", "stats").split("Reports (")[1];
  return [...help.matchAll(/^ {2}[* ] ([a-z-]+) {2}/gm)].map((match) => match[1]);
}

export function sql(report, query) {
  return JSON.parse(kymoprof("sql", "--format", "json", report, query));
}

/** Rows of `stats` or `sql`, as `Viewer.rows` gives them. */
export const cellsOf = (rows) =>
  rows.map((row) =>
    Object.entries(row)
      .filter(([column]) => column !== "depth")
      .map(([, value]) => (value === null ? "Not known" : `${value}`)),
  );

export function writeTrace(name, traceEvents, members = {}) {
  writeFileSync(name, JSON.stringify({ ...members, traceEvents }));
  return name;
}

export function span(name, ts, dur, cat = "", args = {}, tid = 1) {
  return { ph: "X", name, ts, dur, cat, args, pid: 1, tid };
}

export function exportHtml(report) {
  const name = `${report.replaceAll("/", "_")}.html`;
  kymoprof("export", "--type", "html", "-f", "-o", name, report);
  return name;
}

class Viewer {
  constructor(page, url) {
    Object.assign(this, { page, url });
  }

  async open(state = {}) {
    await this.page.goto("about:blank");
    await this.page.goto(`${this.url}#${new URLSearchParams(state)}`);
    await this.page.waitForSelector("main");
    await settled(this.page);
  }

  /** Navigates to another URL. */
  async visit(url) {
    this.url = url;
    await this.open();
  }

  async click(name, within = this.page) {
    await within.getByRole("button", { name, exact: true }).first().click();
    await settled(this.page);
  }

  async press(...keys) {
    for (const key of keys) {
      await this.page.keyboard.press(key);
      await settled(this.page);
    }
  }

  async drag(from, to) {
    await this.page.mouse.move(from.x, from.y);
    await this.page.mouse.down();
    await this.page.mouse.move(to.x, to.y, { steps: 3 });
    await this.page.mouse.up();
    await settled(this.page);
  }

  /** Returns the state in the URL, after waiting for the page's delayed write. */
  async state() {
    await settled(this.page);
    // Timers fire in order even when they are late, so the page's write runs before this timer.
    await this.page.evaluate(() => new Promise((resolve) => setTimeout(resolve, 300)));
    return Object.fromEntries(new URLSearchParams(new URL(this.page.url()).hash.slice(1)));
  }

  text(selector) {
    return this.page.locator(selector).first().innerText();
  }

  card(title) {
    return this.page.getByRole("region", { name: title, exact: true });
  }

  /** The exact value behind each cell, which its tooltip gives. */
  rows(within = this.page) {
    return within
      .locator("tbody tr")
      .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.title)));
  }

  /** The terms and values of a list of facts. */
  async facts(selector) {
    const pairs = await this.page
      .locator(`${selector} > div`)
      .evaluateAll((facts) =>
        facts.map((fact) => [...fact.children].map((part) => part.textContent)),
      );
    return Object.fromEntries(pairs);
  }

  async download() {
    const [file] = await Promise.all([
      this.page.waitForEvent("download"),
      this.click("Download CSV"),
    ]);
    return readFileSync(await file.path(), "utf8");
  }

  track(name) {
    return this.page.locator(".label", { has: this.page.getByText(name, { exact: true }) }).first();
  }

  /** A point on the first row of a track, at a fraction of the timeline's width. */
  async pointOn(name, fraction) {
    const [label, canvas] = [
      await this.track(name).boundingBox(),
      await this.page.locator(".plot canvas").boundingBox(),
    ];
    return { x: canvas.x + canvas.width * fraction, y: label.y + 11 };
  }

  /**
   * Returns the x positions, as fractions of the width, at which a track's first row is coloured.
   */
  async colouredOn(name, below = 6) {
    const { y } = await this.pointOn(name, 0);
    return this.page.locator(".plot canvas").evaluate((canvas, y) => {
      const row = y - canvas.getBoundingClientRect().top;
      const { data } = canvas.getContext("2d").getImageData(0, row, canvas.width, 1);
      const isColoured = (x) => {
        const [red, green, blue, alpha] = data.slice(4 * x, 4 * x + 4);
        return alpha > 100 && Math.max(red, green, blue) - Math.min(red, green, blue) > 30;
      };
      return [...Array(canvas.width).keys()].filter(isColoured).map((x) => x / canvas.width);
    }, y + below);
  }

  async find(text) {
    await this.page.getByRole("searchbox").fill(text);
    await this.page.getByRole("searchbox").press("Enter");
    await this.page.waitForFunction(() => !document.body.innerText.includes("Searching…"));
    await settled(this.page);
  }
}

/** `report` makes the file to show, or two. Any script error, dialog or foreign request fails the test. */
export function viewerTest(name, report, body, { skip = false, ...options } = {}) {
  test(
    name,
    { timeout: 120_000, skip: skip || (!CHROMIUM && "Chromium is not installed") },
    async (t) => {
      const path = await report(t);
      const server = `${path}`.endsWith(".html") ? null : await serve(...[path].flat());
      const url = server?.url ?? pathToFileURL(path).href;
      const viewport = { width: 1400, height: 900 };
      const page = await (await (browser ??= launchBrowser())).newPage({ viewport, ...options });
      const faults = [];
      page.setDefaultTimeout(20_000);
      page.on("pageerror", (error) => faults.push(error.stack));
      page.on(
        "dialog",
        (dialog) => faults.push(`a dialog: ${dialog.message()}`) && dialog.dismiss(),
      );
      page.on(
        "console",
        (line) => /Content Security/.test(line.text()) && faults.push(line.text()),
      );
      const viewer = new Viewer(page, url);
      const isOwn = (address) => [url, viewer.url].some((own) => address.startsWith(own));
      page.on("request", (request) => isOwn(request.url()) || faults.push(request.url()));
      try {
        await body(viewer, path, server, t);
        assert.deepEqual(faults, []);
      } finally {
        await page.close();
        await server?.stop();
      }
    },
  );
}
