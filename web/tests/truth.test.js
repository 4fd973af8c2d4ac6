/** The timeline shows each event at the right time, and a search finds everything that it shows. */
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { kymoprof, settled } from "./harness.js";
import * as reports from "./reports.js";
import { bothForms, pointAt, tooltipAt, TIMELINE } from "./tracks.js";
import { once, span, sql, stats, viewerTest, writeTrace } from "./viewer.js";

const MS = 1e6;

/** It computes until 400 ms, polls for 20 µs, sleeps until 700 ms, and computes until 5.1 s. */
const waiting = once(() => {
  const names = ["main", "busy", "poll", "nap"];
  const stackFrames = Object.fromEntries(
    names.map((name, id) => [id, { name, ...(id > 0 && { parent: "0" }) }]),
  );
  const sample = (name, ts, us, frame) => {
    const args = { weight_ns: us * 1000 };
    return { ph: "P", cat: "sample", name, ts, pid: 1, tid: 1, sf: names.indexOf(frame), args };
  };
  // Use enough events that the report has zoom levels.
  const times = Array.from({ length: 10_200 }, (_, i) => 500 * (i + 1));
  const busy = times.filter((ts) => ts <= 400_000 || ts > 700_000);
  const events = [
    span("run", 0, 5_100_000),
    ...busy.map((ts) => sample("cpu", ts, 500, "busy")),
    sample("wait", 400_000, 20, "poll"),
    sample("wait", 400_030, 299_970, "nap"),
  ];
  return writeTrace("waiting.json", events, { stackFrames });
});

bothForms("a wait's stack lies under the wait", waiting, async (viewer, report) => {
  const waits = { label: "wait", row: 1, height: 15 };
  const napsAt = async (view, ms) =>
    /^nap\s+Waits 300 ms/.test(await tooltipAt(viewer, waits, view, ms * MS));
  for (const [left, right] of [
    [0, 5100],
    [0, 1000],
  ]) {
    const view = { left: left * MS, right: right * MS };
    await viewer.open({ ...TIMELINE, ...view });
    const drawn = (await viewer.colouredOn("wait", 0)).map((fraction) => fraction * right);
    assert.ok(Math.abs(drawn[0] - 400) < right / 200, `${drawn[0]}`);
    assert.ok(Math.abs(drawn.at(-1) - 700) < right / 200, `${drawn.at(-1)}`);
    const found = [];
    for (const ms of [200, 450, 650, 800]) found.push(await napsAt(view, ms));
    assert.deepEqual(found, [false, true, true, false]);
  }

  await viewer.page.getByRole("searchbox").fill("nap");
  await settled(viewer.page);
  const marked = await viewer.colouredOn("wait", -10);
  assert.ok(Math.abs(marked[0] - 0.4) < 0.005 && Math.abs(marked.at(-1) - 0.7) < 0.005);

  const within = { left: 690 * MS, right: 690 * MS + 1000 };
  await viewer.open({ ...TIMELINE, ...within });
  const { x, y } = await pointAt(viewer, waits, within, within.left + 500);
  await viewer.page.mouse.click(x, y);
  await viewer.click("Select its span");
  const { from, to } = await viewer.state();
  assert.deepEqual([Number(from), Number(to)], [400_030_000, 700 * MS]);
  assert.equal((await viewer.facts(".facts")).duration, "300 ms");
  const selected = stats(report, "waits", "--from", `${from}ns`, "--to", `${to}ns`);
  assert.deepEqual(
    selected.map((row) => [row.function, row.waited_ns]),
    [["nap", 299_970_000]],
  );
});

/** Busy for 0.25 s, asleep for 0.6 s, and then ever less busy until it ends between two polls. */
const changing = once(() => {
  writeFileSync(
    "changing.py",
    `import time
def work(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end: pass
work(0.25); time.sleep(0.6)
for i in range(14): work(0.025 - i * 0.0015); time.sleep(i * 0.0015)`,
  );
  kymoprof(
    "record",
    "-q",
    "-o",
    "changing.kymo",
    "-t",
    "wait",
    "--",
    "/usr/bin/python3",
    "changing.py",
  );
  return "changing.kymo";
});

bothForms(
  "the CPU counter gives the mean of the time under the pointer",
  changing,
  async (viewer, report) => {
    const readings = sql(
      report,
      "SELECT time_ns, value FROM counters WHERE name = 'cpu' ORDER BY 1",
    );
    const idle = readings.findLastIndex(
      ({ value }, i) => value === 0 && readings[i + 1]?.value > 0,
    );
    assert.ok(readings[idle].time_ns - readings[idle - 1].time_ns > 50 * MS);
    assert.equal(readings[idle - 1].value, 0, "the last poll of an idle time has a row");
    const [{ end_ns: end }] = sql(report, "SELECT max(end_ns) AS end_ns FROM processes");
    for (const view of [
      { left: 0, right: end },
      { left: end - 100 * MS, right: end },
      { left: readings[idle].time_ns + MS, right: readings[idle].time_ns + MS + 1000 },
    ]) {
      const pixel = (view.right - view.left) / 1000;
      await viewer.open({ ...TIMELINE, ...view });
      for (let part = 0.05; part < 1; part += 0.1) {
        const time = view.left + part * (view.right - view.left);
        if (readings.some(({ time_ns: poll }) => Math.abs(poll - time) < 5 * pixel)) continue;
        const reading = readings.find(({ time_ns: poll }) => poll >= time);
        const text = await tooltipAt(viewer, { label: "CPU" }, view, time);
        assert.match(text, reading ? new RegExp(`^cpu\\s+${reading.value}%`) : /Not measured/);
      }
    }
  },
);

/** An import counts time from its own first event, so these count from the longest call. */
function waitsInLongestCall(report) {
  return sql(
    report,
    `SELECT time_ns - start_ns AS after_ns, weight_ns, duration_ns
     FROM samples, (SELECT * FROM calls ORDER BY duration_ns DESC LIMIT 1)
     WHERE kind = 'wait' AND time_ns BETWEEN start_ns AND start_ns + duration_ns ORDER BY time_ns`,
  );
}

test("a recorded wait begins with its call, also in the exports", () => {
  const waits = waitsInLongestCall(changing());
  assert.equal(waits[0].after_ns, 0);
  assert.ok(waits.every((wait) => wait.after_ns + wait.weight_ns <= wait.duration_ns));
  assert.ok(waits.reduce((sum, wait) => sum + wait.weight_ns, 0) > 550 * MS);
  for (const type of ["chrome", "perfetto"]) {
    kymoprof("export", "--type", type, "--kind", "wait", "-o", `waits.${type}`, changing());
    assert.deepEqual(waitsInLongestCall(`waits.${type}`), waits, type);
  }
});

/** A level that is 900 at first, swings between 10 and 20 at 5 s, and then stays at 15. */
const levels = once(() => {
  const reading = (ts, level) => ({ ph: "C", name: "queue", ts, pid: 1, tid: 1, args: { level } });
  const swings = Array.from({ length: 50 }, (_, i) => reading(5e6 + i, i % 2 ? 10 : 20));
  const crumbs = Array.from({ length: 30 }, (_, i) => span("crumb", 1e6 + i, 0.5));
  return writeTrace("levels.json", [
    reading(0, 900),
    ...swings,
    reading(5e6 + 50, 15),
    ...crumbs,
    span("loaf", 1e6 + 40, 9e6 - 40),
  ]);
});

bothForms("a tooltip tells only of what is under the pointer", levels, async (viewer) => {
  const queue = { label: /^queue/ };
  const whole = { left: 0, right: 1e10 };
  const late = { left: 8e9, right: 9e9 };
  await viewer.open({ ...TIMELINE, ...whole });
  assert.match(await tooltipAt(viewer, queue, whole, 5e9 - 4e6), /From 10 to 20\s+51 readings/);
  assert.match(await tooltipAt(viewer, queue, whole, 8e9), /\s15\s+Read at 5\.000\s050 s$/);
  assert.match(await tooltipAt(viewer, { label: "Ranges" }, whole, 6e9), /^loaf\s+9\.00 s$/);
  await viewer.open({ ...TIMELINE, ...late });
  assert.match(await tooltipAt(viewer, queue, late, 8.5e9), /\s15\s+Read at 5\.000\s050 s$/);

  const edge = { left: 4.95e9, right: 5.95e9 };
  await viewer.open({ ...TIMELINE, ...edge });
  assert.match(await tooltipAt(viewer, queue, edge, 4.97e9), /\s900\s/);
  await viewer.press("d");
  assert.match(await viewer.text(".tooltip"), /\s15\s/, "a key moved the picture under it");
});

const HIDDEN =
  "void at::native::(anonymous namespace)::elementwise_kernel<128, float>(int, float*)";

/** Each short kernel follows a longer one. Short kernels occur only in the first half. */
const crowded = once(() => {
  const kernel = (name, ts, dur) => span(name, ts, dur, "kernel", { device: 0, stream: 7 }, 7);
  const pairs = Array.from({ length: 6000 }, (_, i) => [
    kernel("gemm", 100 * i, 60),
    kernel(i < 3000 ? HIDDEN : "softmax", 100 * i + 70, 5),
  ]);
  const steps = [551, 552].map((step, i) =>
    span(`ProfilerStep#${step}`, 3e5 * i, 3e5, "user_annotation"),
  );
  return writeTrace("crowded.json", [...pairs.flat(), ...steps]);
});

async function litOn(viewer, track, text) {
  await viewer.page.getByRole("searchbox").fill(text);
  await settled(viewer.page);
  return viewer.colouredOn(track);
}

bothForms("a search lights up events too short to name their pixel", crowded, async (viewer) => {
  await viewer.open(TIMELINE);
  for (const text of ["elementwise", "at::native::elementwise_kernel<128"]) {
    const lit = await litOn(viewer, "Stream 7", text);
    assert.ok(lit.length > 400 && lit[0] < 0.01 && Math.abs(lit.at(-1) - 0.5) < 0.01, text);
  }
  const text = await tooltipAt(viewer, { label: "Stream 7" }, { left: 0, right: 6e8 }, 1e8);
  assert.match(text, /^at::native::elementwise_kernel/);
  assert.deepEqual(await litOn(viewer, "Stream 7", "absent"), []);
  await viewer.click("Device 0");
  const hidden = await litOn(viewer, "Device 0", "softmax");
  assert.ok(Math.abs(hidden[0] - 0.5) < 0.01 && hidden.at(-1) > 0.99, "in a closed group");
});

bothForms("a search finds what is shown, and Esc ends it", crowded, async (viewer) => {
  await viewer.open(TIMELINE);
  await viewer.find("iteration 552");
  assert.equal(await viewer.text(".event-name"), "iteration 552");
  assert.equal((await viewer.facts(".facts")).duration, "300 ms");
  await viewer.find("at::native::elementwise_kernel");
  assert.equal(await viewer.text(".event-name"), HIDDEN);
  await viewer.find("stream 7");
  assert.equal(await viewer.text('.label[aria-current="true"] .name'), "Stream 7");
  assert.deepEqual(await viewer.colouredOn("Stream 7"), []);
  await viewer.press("Escape");
  assert.equal(await viewer.page.getByRole("searchbox").inputValue(), "");
  assert.ok((await viewer.colouredOn("Stream 7")).length > 1000);
});

viewerTest(
  "the streams of a real H100 light up",
  () => join(reports.realRanks(), "../../nsys/2026.2-h100-2gpu.sqlite"),
  async (viewer, report) => {
    const [{ left, right }] = sql(
      report,
      "SELECT min(start_ns) AS left, max(start_ns) AS right FROM kernels",
    );
    const matches = sql(
      report,
      "SELECT * FROM kernels WHERE name LIKE '%elementwise%' AND device = 0",
    );
    const places = matches.map(({ start_ns: start, duration_ns: length }) =>
      [start, start + length].map((time) => (time - left) / (right - left)),
    );
    await viewer.open({ ...TIMELINE, left, right });
    const lit = await litOn(viewer, `Stream ${matches[0].stream}`, "elementwise");
    const meet = ([from, to], at) => from - 0.003 < at && at < to + 0.003;
    assert.ok(places.length > 500);
    assert.ok(places.every((place) => lit.some((at) => meet(place, at))));
    assert.ok(lit.every((at) => places.some((place) => meet(place, at))));
  },
  { skip: reports.needsCorpus },
);

const ABROAD = ["ÜBERTRAGUNG", "загрузка", "ΟΔΟΣ", "İndir"];
const abroad = once(() =>
  writeTrace("abroad.json", [
    span("run", 0, 1e6),
    ...ABROAD.map((name, i) => span(name, 2e5 * (i + 1), 10, "", {}, 2)),
  ]),
);

bothForms(
  "a search ignores case in every script, and a tiny match shows",
  abroad,
  async (viewer) => {
    await viewer.open(TIMELINE);
    for (const [i, text] of ["über", "ЗАГРУЗ", "σ", "indir"].entries()) {
      await viewer.find(text);
      assert.equal(await viewer.text(".event-name"), ABROAD[i]);
    }
    await viewer.open({ ...TIMELINE, find: "über" });
    const { y } = await viewer.page.locator('.label[title^="Ranges"]').last().boundingBox();
    const { y: first } = await viewer.track("Ranges").boundingBox();
    assert.ok((await viewer.colouredOn("Ranges", y - first)).length >= 3);
  },
);

viewerTest("a selection inside a wait has that wait", waiting, async (viewer) => {
  await viewer.open({ view: "tables", report: "waits", from: 500 * MS, to: 620 * MS });
  assert.match(await viewer.text("tbody"), /120 ms\s+nap/);
  await viewer.click("Flame graph");
  await viewer.click("Show the waits");
  await viewer.page.getByRole("searchbox").fill("nap");
  await viewer.page.getByText("120 ms (100.0%) matches").waitFor();
});
