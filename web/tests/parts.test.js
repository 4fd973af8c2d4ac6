/** Pages that show part of a report, and choosing among ranks that share a pid. */
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { kymoprof, serve, settled } from "./harness.js";
import * as reports from "./reports.js";
import { exportHtml, once, span, viewerTest, writeTrace } from "./viewer.js";

/** In `folder`, two processes with the pid 1 work for 1 ms and 2 ms, and load for a tenth of that. */
function namesakes(folder, hasRanks) {
  mkdirSync(folder);
  for (const rank of [0, 1]) {
    const time = 1000 * (rank + 1);
    const events = [
      span("ProfilerStep#1", 0, time, "user_annotation"),
      span("work", 0, time, "cpu_op"),
      span("load", 0, time / 10, "cpu_op", {}, 2),
    ];
    writeTrace(`${folder}/${rank}.json`, events, hasRanks ? { distributedInfo: { rank } } : {});
  }
  return folder;
}

const containers = once(() => namesakes("containers", true));

async function totalOf(viewer, name) {
  const headings = await viewer.page.locator("th").allInnerTexts();
  const row = (await viewer.rows()).find((cells) => cells.includes(name));
  return row && Number(row[headings.indexOf("total")]);
}

const listOf = (viewer) => viewer.page.getByLabel("Process or thread");
const chosenIn = (viewer) =>
  listOf(viewer).evaluate((list) => list.selectedOptions[0]?.text.trim());

for (const [title, report, place] of [
  ["ranks", containers, /^Rank 1: /],
  ["recordings", () => namesakes("recordings", false), /1\.json: /],
]) {
  viewerTest(`${title} that share a pid are chosen apart`, report, async (viewer) => {
    await viewer.open({ view: "tables", report: "ranges" });
    assert.equal(await totalOf(viewer, "work"), 3e6);
    const labels = await listOf(viewer).locator("option").allTextContents();
    const [process, , loader] = [...labels.keys()].filter((i) => place.test(labels[i].trim()));
    await listOf(viewer).selectOption({ index: process });
    await viewer.open(await viewer.state());
    assert.match(await chosenIn(viewer), place);
    assert.equal(await totalOf(viewer, "work"), 2e6);
    await listOf(viewer).selectOption({ index: loader });
    await settled(viewer.page);
    assert.deepEqual(
      [await totalOf(viewer, "work"), await totalOf(viewer, "load")],
      [undefined, 2e5],
    );
  });
}

viewerTest("an address or a pid in a table chooses one rank", containers, async (viewer) => {
  await viewer.open({ rank: 0 });
  assert.equal(await chosenIn(viewer), "Rank 0");
  const chart = viewer.card("Iterations").getByRole("img");
  assert.match(await chart.getAttribute("aria-label"), /at 1\.00 ms/);
  await viewer.open({ view: "tables", report: "processes" });
  await viewer.page
    .locator("tbody tr")
    .last()
    .getByRole("button", { name: "1", exact: true })
    .click();
  await viewer.click("Ranges");
  assert.match(await chosenIn(viewer), /^Rank 1: /);
  assert.equal(await totalOf(viewer, "work"), 2e6);
});

viewerTest(
  "a server of one rank says so, and lists only that",
  containers,
  async (viewer, path) => {
    const server = await serve("--rank", "1", path);
    try {
      await viewer.open();
      assert.doesNotMatch(await viewer.text("body"), /a part/i);
      await viewer.visit(server.url);
      assert.match(await viewer.text(".notices"), /only a part of the report: rank 1\./);
      assert.doesNotMatch(await listOf(viewer).textContent(), /Rank 0/);
      await viewer.open({ view: "sql" });
      assert.match(await viewer.text("main"), /a query reads all of the report's ranks/);
    } finally {
      await server.stop();
    }
  },
);

viewerTest(
  "an export of a part says which, and never “complete”",
  () => exportHtml(containers()),
  async (viewer) => {
    await viewer.open();
    assert.equal((await viewer.facts(".tiles")).state, "complete");
    assert.doesNotMatch(await viewer.text("body"), /a part/i);
    for (const [report, words, said] of [
      [containers(), ["--rank", "1"], /: rank 1\.$/],
      [containers(), ["--process", "2", "--tid", "2"], /: rank 1, .*\(pid 1\), thread .*\(2\)\.$/],
      [containers(), ["--pid", "1"], /: rank 0 and rank 1, .*\(pid 1\)\.$/],
      [
        reports.twoRanks(),
        ["--from", "10ms", "--to", "20ms"],
        /from 0\.010\D?0* s to 0\.020\D?0* s\.$/,
      ],
      [reports.waiting(), ["--kind", "wait"], /Waiting time/],
    ]) {
      kymoprof("export", "--type", "html", "-f", "-o", "part.html", ...words, report);
      await viewer.visit(pathToFileURL("part.html").href);
      assert.match(await viewer.text(".notices .note"), said);
      assert.match(await viewer.text("header"), /A part/);
      assert.doesNotMatch(await viewer.text("body"), /\bcomplete\b/);
      if (words.includes("--process")) assert.match(await viewer.text(".command"), /1\.json/);
    }
    await viewer.click("Tables");
    assert.equal(await viewer.text(".toolbar .title .muted"), "Waiting time by function");
    assert.ok(await viewer.page.getByLabel("Kind of samples").isHidden());
  },
);
