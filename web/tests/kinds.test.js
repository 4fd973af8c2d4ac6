/** Tables and titles follow the kind of samples, in the served and in the exported page. */
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { kymoprof, settled } from "./harness.js";
import * as reports from "./reports.js";
import { bothForms } from "./tracks.js";
import { exportHtml, once, viewerTest } from "./viewer.js";

const about = (viewer) => viewer.text(".toolbar .title .muted");

/** Each caller with its amount. */
async function callersShown(viewer) {
  const headings = await viewer.page.locator("th").allInnerTexts();
  const amount = headings.findIndex((text) => text.startsWith("total"));
  return (await viewer.rows()).map((row) => [row[headings.indexOf("caller")], Number(row[amount])]);
}

/**
 * Computes the expected callers from the folded export, where each line is a stack and its amount.
 */
function callersOf(report, kind, callee) {
  const callers = new Map();
  const lines = kymoprof("export", "--type", "folded", "--kind", kind, report).trim().split("\n");
  for (const [, stack, amount] of lines.map((line) => /^(.*) (\d+)$/.exec(line))) {
    const frames = stack.split(";");
    const caller = frames[frames.indexOf(callee) - 1];
    if (caller) callers.set(caller, (callers.get(caller) ?? 0) + Number(amount));
  }
  return callers;
}

for (const [form, open] of Object.entries({ served: (path) => path, exported: exportHtml })) {
  viewerTest(
    `a function of the waits leads to those that waited in it, ${form}`,
    () => open(reports.waiting()),
    async (viewer) => {
      await viewer.open({ view: "tables", report: "waits" });
      await viewer.click("read");
      assert.equal(await about(viewer), "Waiting time in read, by caller");
      assert.deepEqual(await callersShown(viewer), [
        ["load", 70e6],
        ["parse", 30e6],
      ]);
      await viewer.click("load");
      assert.deepEqual(await callersShown(viewer), [["main", 70e6]]);
      await viewer.click("Back to CPU time");
      assert.equal(await about(viewer), "CPU time by function");
      await viewer.click("read");
      assert.deepEqual(await callersShown(viewer), [["poll", 5e6]]);
    },
  );

  viewerTest(
    `a function of a heap table leads to its callers by that table's measure, ${form}`,
    () => open(reports.heap()),
    async (viewer) => {
      for (const [report, kind, title] of [
        ["peak", "peak_space", "Heap at its peak"],
        ["leaks", "inuse_space", "Heap at the end"],
        ["churn", "alloc_objects", "Allocations"],
      ]) {
        await viewer.open({ view: "tables", report });
        const link = viewer.page.locator("td.function button").first();
        const callee = await link.innerText();
        await link.click();
        await settled(viewer.page);
        assert.equal(await about(viewer), `${title} in ${callee}, by caller`);
        if (kind === "alloc_objects") assert.match(await viewer.text("thead"), /total count/);
        const shown = await callersShown(viewer);
        assert.notEqual(shown.length, 0);
        assert.deepEqual(new Map(shown), callersOf(reports.heap(), kind, callee));
      }
    },
  );

  viewerTest(
    `idle time is titled so in the tables, and can be left, ${form}`,
    () => open(reports.starved()),
    async (viewer) => {
      await viewer.open();
      await viewer.click("Flame graph of idle time");
      await viewer.click("Tables");
      assert.equal(await about(viewer), "Idle time of devices by function");
      // Each of the four gaps between the five kernels has 3 ms in this function.
      const decode = (await viewer.rows()).find((row) => row.at(-1) === reports.DECODE);
      assert.equal(Number(decode[3]), 12e6);
      assert.ok(await viewer.page.getByLabel("Kind of samples").isVisible());
      await viewer.click("Hotspots by line");
      assert.equal(await about(viewer), "Idle time of devices by source line");
      await viewer.click("Back to CPU time");
      assert.doesNotMatch(await about(viewer), /idle/i);
      assert.deepEqual(await viewer.rows(), []);
      assert.equal((await viewer.state()).kind, undefined);
    },
  );

  viewerTest(
    `a kind changes only what adds up samples, ${form}`,
    () => open(reports.waiting()),
    async (viewer) => {
      await viewer.open({ kind: "wait" });
      assert.match(await viewer.card("Top functions").innerText(), /Waiting time by function/);
      assert.equal((await viewer.rows(viewer.card("Top functions")))[0][1], "100000000");
      assert.equal((await viewer.facts(".tiles"))["sampled CPU"], "25.0 ms");
    },
  );
}

/** Both packages have a function `hoard`, in files that have the same name. */
const packages = once(() => {
  for (const [name, bytes] of Object.entries({ large: 3e7, small: 1e7 })) {
    const code = `def hoard(): return bytearray(${bytes})\ndef ${name}(): return hoard()\n`;
    mkdirSync(name);
    writeFileSync(`${name}/__init__.py`, code);
  }
  const script = "import large, small; kept = large.large(), small.small()";
  const python = ["/usr/bin/python3", "-c", script];
  kymoprof("record", "-q", "-o", "packages.kymo", "-t", "python,heap", "--", ...python);
  return "packages.kymo";
});

bothForms("an origin leads to its own callers, and not a namesake's", packages, async (viewer) => {
  for (const [place, name] of ["large", "small"].entries()) {
    await viewer.open({ view: "tables", report: "peak" });
    await viewer.click("hoard", viewer.page.locator("tbody tr").nth(place));
    assert.deepEqual(
      (await callersShown(viewer)).map(([caller]) => caller),
      [name],
    );
  }
});
