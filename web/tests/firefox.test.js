/** The served and the exported page in a stock Firefox. */
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { Firefox } from "./firefox.js";
import { FIREFOX, serve, settled } from "./harness.js";
import * as reports from "./reports.js";
import { exportHtml, once } from "./viewer.js";

const options = { timeout: 180_000, skip: !FIREFOX && "Firefox is not installed" };
const page = new Firefox();
const start = once(() => page.start());

after(() => page.close());

async function until(holds, what) {
  for (let tries = 0; !(await holds()); tries++) {
    assert.ok(tries < 400, `${what} did not come`);
    await setTimeout(50);
  }
}

function textOf(selector) {
  return page.evaluate((selector) => document.querySelector(selector)?.innerText, selector);
}

async function assertDrawn(selector) {
  const coloured = await page.evaluate((selector) => {
    const canvas = document.querySelector(selector);
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let i = 0; i < data.length; i += 4) count += Math.abs(data[i] - data[i + 2]) > 30;
    return count;
  }, selector);
  assert.ok(coloured > 5000, `${selector} has ${coloured} coloured pixels`);
}

async function click(name) {
  await page.click("button", name);
  await settled(page);
  assert.equal(await textOf("[role=alert]"), null, name);
}

/** `more` runs the steps that differ between the served and the exported page. */
async function tour(url, more) {
  await start();
  page.errors = [];
  await page.goto(url);
  await settled(page);
  await click("Summary");
  assert.equal(await textOf(".findings code"), reports.DECODE);
  await click("Timeline");
  await assertDrawn(".plot canvas");
  await page.type("/gemm\n");
  await until(async () => (await textOf(".event-name")) === "gemm", "the match");
  await click("Flame graph");
  await assertDrawn(".flame canvas");
  await click("Tables");
  assert.match(await textOf("tbody"), /5\.00 ms[^]*gemm/);
  await click("Kernels");
  assert.equal(await textOf(".command"), "gemm");
  await click("SQL");
  await more();

  // Raise both kinds of error last, to prove that the test would have caught any earlier one.
  await page.evaluate(() => {
    console.error("logged");
    queueMicrotask(() => {
      throw new Error("thrown");
    });
  });
  await until(() => page.errors.length >= 2, "the errors");
  assert.deepEqual(page.errors.toSorted(), ["Error: thrown", "logged"]);
}

test("Firefox shows every view of the served page", options, async (t) => {
  const server = await serve(reports.decoding("faster.json", 1000), reports.starved());
  t.after(server.stop);
  await tour(server.url, async () => {
    await click("Run");
    assert.match(await textOf("tbody"), /gemm\s+5\s+5,?000,?000/);
    await click("Compare");
    assert.match(await textOf("tbody"), /5\.00 ms\s+15\.0 ms/);
    await click("Iteration");
    await assertDrawn(".alignment");
  });
});

test("Firefox shows every view of the exported page", options, () =>
  tour(pathToFileURL(exportHtml(reports.starved())).href, async () => {
    assert.match(await textOf(".state"), /SQL needs the report/);
  }),
);
