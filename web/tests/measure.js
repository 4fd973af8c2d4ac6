/** measure.js REPORT: prints the viewer's figures for `make bench`, as JSON. */
import { readFileSync } from "node:fs";
import { launchBrowser, serve, settled } from "./harness.js";

const ROUNDS = 5;
const SHORTEST_VIEW_NS = 20_000;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Returns the time to the server's first answer, and the time until the page has drawn it. */
function show(page, left, right) {
  return page.evaluate(
    async (hash) => {
      const frame = () => new Promise(requestAnimationFrame);
      const answers = () =>
        performance.getEntriesByType("resource").filter(({ name }) => name.endsWith("cells"));
      const stage = document.querySelector(".stage");
      performance.clearResourceTimings();
      const start = performance.now();
      location.hash = hash;
      await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
      while (stage.ariaBusy === "true") await frame();
      return { drawn: performance.now() - start, answer: answers()[0]?.duration ?? 0 };
    },
    `view=timeline&left=${Math.round(left)}&right=${Math.round(right)}`,
  );
}

/** Halves the view down to single events around one moment, and pans a whole width each time. */
async function sweep(page, end, anchor) {
  const steps = [];
  for (let length = end / 2; length > SHORTEST_VIEW_NS; length /= 2) {
    const left = (end - 2 * length) * anchor;
    steps.push(await show(page, left, left + length));
    steps.push(await show(page, left + length, left + 2 * length));
  }
  steps.push(await show(page, 0, end));
  return steps;
}

async function round(browser, report, anchor) {
  const page = await browser.newPage({ viewport: { width: 1920, height: 1080 } });
  const start = performance.now();
  const server = await serve(report);
  await page.goto(`${server.url}#view=timeline`);
  await settled(page);
  const first = performance.now() - start;
  const { sources } = await (await fetch(`${server.url}api/report`)).json();
  const steps = await sweep(page, Math.max(...sources.map(({ end_ns }) => end_ns)), anchor);
  if ((await page.locator("[role=alert]").count()) > 0) throw new Error("the page shows an error");
  if (anchor === 1) {
    for (const view of ["Summary", "Flame graph"]) {
      await page.getByRole("button", { name: view, exact: true }).click();
      await settled(page);
    }
  }
  const kilobytes = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${server.pid}/status`, "utf8"))[1];
  await page.close();
  await server.stop();
  return { first, steps, memory: (kilobytes * 1024) / 1e6 };
}

const browser = await launchBrowser();
const rounds = [];
for (let i = 0; i < ROUNDS; i++)
  rounds.push(await round(browser, process.argv[2], i / (ROUNDS - 1)));
await browser.close();
const slowest = (figure) =>
  Math.max(
    ...rounds[0].steps.map((_, step) => median(rounds.map(({ steps }) => steps[step][figure]))),
  );
console.log(
  JSON.stringify({
    first: median(rounds.map(({ first }) => first)),
    answer: slowest("answer"),
    drawn: slowest("drawn"),
    memory: Math.max(...rounds.map(({ memory }) => memory)),
    worst: Math.max(...rounds.flatMap(({ steps }) => steps.map(({ answer }) => answer))),
  }),
);
