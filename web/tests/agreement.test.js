/**
 * Compares the page with `stats`, on seeded jobs and on the corpus, with and without selections.
 */
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { BUILD, kymoprof, settled, SOURCE } from "./harness.js";
import { corpus, needsCorpus } from "./reports.js";
import { cellsOf, sql, tableNames, viewerTest } from "./viewer.js";

const TABLES_AT_ONCE = 3;
const SHOWN_ROWS = 200;
/** JavaScript represents every integer up to this one exactly. In nanoseconds, that is 52 days. */
const EXACT_NS = 2 ** 52;
const COUNTED = ["samples", "ranges", "iterations", "kernels", "transfers", "calls"];
/** The page rewords the first two summaries, and draws part of the third as a chart. */
const REWORDED = ["findings", "coverage", "details"];
const NO_PROFILES = /\.xplane\.pb$|-xml\.nvvp$/;
/** These files are unrelated, although they share a folder. */
const LOOSE = ["msprof_0.db", "op_summary_1.csv"];

function seeded(text) {
  let state = [...text].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 2 ** 31, 1);
  return () => (state = (state * 48271 + 1) % (2 ** 31 - 1)) / 2 ** 31;
}

/** Each selection serves both as the page's URL parameters and as the options of `stats`. */
function selectionsOf(report, random) {
  const [{ end }] = sql(
    report,
    `SELECT min(coalesce(max(end_ns), 0) + 2, ${EXACT_NS}) AS end FROM sources`,
  );
  const from = Math.floor((random() * end) / 2);
  const span = { from, to: from + Math.ceil(((0.1 + 0.9 * random()) * end) / 2) };
  const ranks = sql(report, "SELECT DISTINCT rank FROM processes WHERE rank NOT NULL");
  const threads = sql(
    report,
    `SELECT process, tid FROM samples WHERE tid > 0 UNION
     SELECT process, tid FROM calls WHERE tid > 0`,
  );
  const owners = [...(ranks.length > 1 ? ranks : []), ...threads.slice(0, 2)];
  const owner = owners[Math.floor(random() * owners.length)];
  return [{}, span, ...(owner ? [random() < 0.5 ? owner : { ...owner, ...span }] : [])];
}

function tablesOf(report, selection) {
  const words = Object.entries(selection).flatMap(([key, value]) => [
    `--${key}`,
    `${value}${["from", "to"].includes(key) ? "ns" : ""}`,
  ]);
  const names = tableNames();
  // The viewer asks for this many rows, which decides what a tree keeps.
  const options = ["-r", names.join(), "-n", "20000", "--format", "json"];
  return { words, tables: JSON.parse(kymoprof("stats", ...options, ...words, report)) };
}

async function go(viewer, state) {
  await viewer.page.evaluate(
    (hash) =>
      new Promise((resolve) => {
        addEventListener("hashchange", resolve, { once: true });
        location.hash = hash;
      }),
    `${new URLSearchParams(state)}`,
  );
  await settled(viewer.page);
}

async function check(viewer, tables, selection, random) {
  await go(viewer, { view: "summary", ...selection });
  const tiles = await viewer.facts(".tiles");
  for (const name of COUNTED) {
    const count = tables.overview[0][name];
    assert.equal(tiles[name], count ? count.toLocaleString("en-US") : undefined, name);
  }
  const evidence = await viewer.page.locator(".findings h3 + p").allTextContents();
  assert.deepEqual(
    evidence.map((text) => text.replaceAll("µs", "us")),
    tables.findings.map((finding) => finding.evidence.replaceAll("`", "")),
  );
  const filled = Object.keys(tables).filter(
    (name) => tables[name].length > 0 && !REWORDED.includes(name),
  );
  for (let i = 0; i < TABLES_AT_ONCE && filled.length > 0; i++) {
    const [name] = filled.splice(Math.floor(random() * filled.length), 1);
    await go(viewer, { view: "tables", report: name, ...selection });
    const truth = cellsOf(tables[name].slice(0, SHOWN_ROWS));
    assert.deepEqual(await viewer.rows(), truth, `${name} of ${JSON.stringify(selection)}`);
  }
}

function agreementTest(title, make, { isExported = false, ...options } = {}) {
  viewerTest(
    `the page agrees with stats on ${title}`,
    make,
    async (viewer, report) => {
      const random = seeded(title);
      const selections = selectionsOf(report, random);
      await viewer.open();
      for (const selection of selections) {
        await check(viewer, tablesOf(report, selection).tables, selection, random);
      }
      for (const [i, selection] of isExported ? selections.entries() : []) {
        const { words, tables } = tablesOf(report, selection);
        kymoprof("export", "--type", "html", "-f", "-o", `${i}.html`, ...words, report);
        await viewer.visit(`file://${encodeURI(join(process.cwd(), `${i}.html`))}`);
        await check(viewer, tables, {}, random);
      }
    },
    options,
  );
}

for (const seed of [0, 3, 6, 7, 8]) {
  const script = `from random_jobs import random_job; random_job(${seed}, "job${seed}")`;
  const env = { ...process.env, PYTHONPATH: join(SOURCE, "tests") };
  const make = () => execFileSync("python3", ["-B", "-c", script], { env }) && `job${seed}`;
  agreementTest(`random job ${seed}`, make, { isExported: seed > 6 });
}

agreementTest(
  "a job with every kind of event",
  () => {
    mkdirSync("made-up");
    for (const rank of "012") {
      const words = [`made-up/rank-${rank}.kymo`, rank, "host,device,metrics,mpi"];
      execFileSync(join(BUILD, "tests/make_job"), words);
    }
    return "made-up";
  },
  { isExported: true },
);

const profiles = ["kineto", "nsys", "nvprof", "ascend", "chrome", "xla", "perf-script", "pprof"]
  .filter((folder) => existsSync(join(corpus, folder)))
  .flatMap((folder) => readdirSync(join(corpus, folder)).map((name) => `${folder}/${name}`))
  .flatMap((name) => (name === "ascend/loose" ? LOOSE.map((file) => `${name}/${file}`) : name))
  .filter((name) => !NO_PROFILES.test(name));

for (const name of needsCorpus ? ["the corpus"] : profiles) {
  const make = () => {
    kymoprof("import", "-f", "-o", "real.kymo", join(corpus, name));
    return "real.kymo";
  };
  agreementTest(name, make, { skip: needsCorpus });
}
