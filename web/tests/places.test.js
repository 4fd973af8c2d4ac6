/** A URL, a link and a pin each keep pointing to the track or event that they were made for. */
import assert from "node:assert/strict";
import { mkdirSync, renameSync } from "node:fs";
import { kymoprof, settled } from "./harness.js";
import * as reports from "./reports.js";
import { bothForms, namesIn, outlinedRows, TIMELINE, tooltipAt } from "./tracks.js";
import { once, span, stats, viewerTest, writeTrace } from "./viewer.js";

const LAPTOP = { viewport: { width: 1280, height: 720 } };
const DEPTH = 20;
/** Matches a cell that holds a time, rather than a pid. */
const START = /s$/;

function writeJob(folder, ranks, eventsOf, members = {}) {
  mkdirSync(folder);
  for (const rank of ranks)
    writeTrace(`${folder}/${rank}.json`, eventsOf(rank), { distributedInfo: { rank }, ...members });
  return folder;
}

/** The ranks have one pid and tid, and each has deep ranges and deep stacks. */
function deepJob(folder, ranks) {
  const levels = [...Array(DEPTH).keys()];
  const stackFrames = Object.fromEntries(
    levels.map((id) => [id, { name: `frame ${id}`, ...(id > 0 && { parent: `${id - 1}` }) }]),
  );
  const sample = { ph: "P", cat: "sample", name: "cpu", pid: 1, tid: 1, sf: DEPTH - 1 };
  const eventsOf = (rank) => [
    ...levels.map((level) => span(`level ${level} of ${rank}`, level, 10_000 - 2 * level)),
    ...levels.map((i) => ({ ...sample, ts: 500 * (i + 1), args: { weight_ns: 5e5 } })),
  ];
  return writeJob(folder, ranks, eventsOf, { stackFrames });
}

const deep = once(() => deepJob("deep", [0, 1, 2, 3]));

async function wheel(viewer, point, pixels) {
  await viewer.page.mouse.move(point.x, point.y);
  await viewer.page.keyboard.down("Shift");
  await viewer.page.mouse.wheel(0, pixels);
  await viewer.page.keyboard.up("Shift");
  await settled(viewer.page);
}

async function scrollUntil(viewer, name) {
  for (let i = 0; !name.test((await namesIn(viewer))[0]); i++) {
    assert.ok(i < 20, `${name} never comes to the top of ${await namesIn(viewer)}`);
    await viewer.page.locator(".stage").evaluate((stage) => stage.scrollBy(0, 100));
    await settled(viewer.page);
  }
}

bothForms(
  "an address has the same tracks, and its event in view",
  deep,
  async (viewer) => {
    await viewer.open(TIMELINE);
    await scrollUntil(viewer, /^Samples\s+Rank 1/);
    const { x, y, width } = await viewer.page.locator(".plot canvas").boundingBox();
    await viewer.page.mouse.click(x + width / 2, y + 30);
    const [state, names] = [await viewer.state(), await namesIn(viewer)];
    assert.match(await viewer.text(".whose"), /^Rank 1/);
    await viewer.open(state);
    assert.deepEqual(await namesIn(viewer), names);
    assert.ok((await outlinedRows(viewer)) > 10);

    await viewer.find("level 7 of 3");
    const low = await viewer.state();
    await viewer.page.setViewportSize({ width: 900, height: 480 });
    await viewer.open(low);
    assert.equal(await viewer.text(".event-name"), "level 7 of 3");
    assert.ok((await namesIn(viewer)).some((name) => /^Ranges.*\sRank 3/.test(name)));
    assert.ok((await outlinedRows(viewer)) > 10);

    // After the user scrolls away from the event, the view must not jump back to it.
    await wheel(viewer, { x: 600, y: 220 }, -5000);
    await viewer.open(await viewer.state());
    assert.match((await namesIn(viewer))[0], /^Rank 0/);
  },
  LAPTOP,
);

viewerTest(
  "an address keeps to its rank when an earlier one joins the job",
  () => {
    deepJob("late", [0, 1, 2]);
    mkdirSync("growing");
    for (const rank of [0, 1, 2])
      kymoprof("import", "-o", `${rank ? "growing/" : ""}rank-${rank}.kymo`, `late/${rank}.json`);
    return "growing";
  },
  async (viewer) => {
    const check = async () => {
      assert.equal(await viewer.text(".event-name"), "level 3 of 2");
      assert.ok((await namesIn(viewer)).some((name) => /^Ranges.*\sRank 2/.test(name)));
      assert.ok((await outlinedRows(viewer)) > 10);
    };
    await viewer.open(TIMELINE);
    await viewer.find("level 3 of 2");
    const [state, names] = [await viewer.state(), await namesIn(viewer)];
    const grown = viewer.page.waitForResponse(
      async (answer) =>
        answer.url().endsWith("report") && (await answer.json()).sources?.length === 3,
    );
    renameSync("rank-0.kymo", "growing/rank-0.kymo");
    await grown;
    const later = await viewer.state();
    await settled(viewer.page);
    await check();
    assert.deepEqual(await namesIn(viewer), names);
    await viewer.open(later);
    assert.deepEqual(await namesIn(viewer), names);
    await viewer.open(state);
    await check();
  },
  LAPTOP,
);

bothForms(
  "pinned tracks are told apart, whole, and scroll",
  deep,
  async (viewer) => {
    const view = { left: 0, right: 1e7 };
    await viewer.open({ ...TIMELINE, ...view });
    for (const rank of [0, 1, 2]) {
      await viewer.find(`level 0 of ${rank}`);
      const label = viewer.page.locator(`.tree .label[title^="Ranges"][title*="Rank ${rank}"]`);
      await viewer.click("Pin Ranges", label);
    }
    await viewer.press("Escape", "Escape");
    const origins = await viewer.page.locator(".pinned .origin").allInnerTexts();
    assert.deepEqual(
      origins.map((text) => text.split(" · ")[0]),
      ["Rank 0", "Rank 1", "Rank 2"],
    );
    const [pinned, tree] = await Promise.all(
      [".pinned", ".tree"].map((list) => viewer.page.locator(list).boundingBox()),
    );
    assert.ok(tree.height >= pinned.height && pinned.height > 200);

    const before = await namesIn(viewer);
    await wheel(viewer, { x: 700, y: pinned.y + 50 }, 5000);
    await viewer.open(await viewer.state());
    const last = { label: origins[2], row: DEPTH - 1 };
    assert.match(await tooltipAt(viewer, last, view, 5e6), /^level 19 of 2/);
    assert.deepEqual(await namesIn(viewer), before);
    const name = await viewer.page.locator(".pinned .origin").last().boundingBox();
    assert.ok(name.y > pinned.y && name.y < pinned.y + pinned.height, "its name stays in view");
  },
  LAPTOP,
);

const marked = (viewer) => viewer.page.locator('.label[aria-current="true"]').getAttribute("title");

/** On both ranks and both streams, everything starts at once. */
const twins = once(() =>
  writeJob("twins", [0, 1], (rank) => [
    span("ProfilerStep#1", 0, 1000, "user_annotation"),
    span("step", 100, 50),
    ...[7, 8].map((stream) =>
      span(`kernel ${stream} of ${rank}`, 100, 50, "kernel", { device: 0, stream }, stream),
    ),
  ]),
);

bothForms("a start leads to its own row's event", twins, async (viewer) => {
  const follow = async (report, row) => {
    await viewer.open({ view: "tables", report });
    await row(viewer.page.locator("tbody tr")).getByRole("button", { name: START }).first().click();
    await viewer.page.locator(".event-name").waitFor();
    await settled(viewer.page);
    return [await viewer.text(".event-name"), await marked(viewer)].join(" ");
  };
  for (const [rank, stream] of [
    [0, 8],
    [1, 7],
    [1, 8],
  ]) {
    const name = `kernel ${stream} of ${rank}`;
    const shown = await follow("gpu-trace", (rows) => rows.filter({ hasText: name }));
    assert.match(shown, new RegExp(`^${name} Stream ${stream}\\s+Rank ${rank}`));
  }
  for (const report of ["iterations", "heat-map"])
    assert.match(await follow(report, (rows) => rows.last()), /^iteration 1 Iterations\s+Rank 1/);
});

bothForms(
  "a straggler leads to its rank",
  reports.slowRank,
  async (viewer, report) => {
    const { evidence } = stats(report, "findings").find(({ finding }) => finding === "straggler");
    assert.match(evidence, /^Rank 4/);
    await viewer.open();
    await viewer.click("Show in the timeline", viewer.page.locator("li", { hasText: "Rank 4" }));
    assert.match(await marked(viewer), /Rank 4/);
    await viewer.open({ view: "tables", report: "collectives" });
    await viewer.page
      .locator("tbody tr")
      .first()
      .getByRole("button", { name: START })
      .first()
      .click();
    assert.match(await marked(viewer), /Rank 4/);
  },
  LAPTOP,
);

const [FULL, EMPTY, TINY] = ["full", "empty", "tiny"].map(
  (name) => `void at::native::(anonymous namespace)::${name}_kernel<float>(float*)`,
);

/** The finding is about the second kernel. The third has an even smaller grid, but is short. */
const underused = once(() => {
  const device = { id: 0, name: "NVIDIA A100", computeMajor: 8, computeMinor: 0, numSms: 108 };
  const limits = { maxThreadsPerMultiprocessor: 2048, regsPerMultiprocessor: 65536, warpSize: 32 };
  const kernel = (name, ts, dur, blocks) => {
    const shape = { grid: [blocks, 1, 1], block: [256, 1, 1], "registers per thread": 32 };
    return span(name, ts, dur, "kernel", { device: 0, stream: 7, "shared memory": 0, ...shape }, 7);
  };
  const kernels = [
    kernel(FULL, 0, 300_000, 8640),
    kernel(EMPTY, 300_000, 200_000, 8),
    kernel(EMPTY, 500_000, 2, 2),
    kernel(TINY, 500_002, 2, 1),
  ];
  const deviceProperties = [{ ...device, ...limits, sharedMemPerMultiprocessor: 167_936 }];
  return writeTrace("underused.json", kernels, { deviceProperties });
});

bothForms("a finding leads to its own kernel and shape", underused, async (viewer) => {
  // The advice has a link of the same name.
  for (const place of [".findings .links", ".findings"]) {
    await viewer.open();
    await viewer.click("Kernel details", viewer.page.locator(place));
    assert.equal(await viewer.text(".kernels .command"), EMPTY);
    assert.match(await viewer.card("Launch").innerText(), /grid\s+8 x 1 x 1/);
  }
  await viewer.open();
  await viewer.click("Show in the timeline");
  assert.equal(await viewer.text(".event-name"), EMPTY);
});
