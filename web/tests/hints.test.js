/** The page's hints name its own controls and tables, and never command-line options. */
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { kymoprof, settled, SOURCE } from "./harness.js";
import * as reports from "./reports.js";
import { exportHtml, span, viewerTest, writeTrace } from "./viewer.js";

const OPTION = /.{0,60}(?:^|[\s(“`])(?:--[a-z][a-z-]+|-[a-z](?=[\s.,;]|$)).{0,60}/gm;

/** Coverage says how to record, and commands are the user's own text. Tooltips of buttons count. */
async function optionsShown({ page }) {
  const text = await page.evaluate(() => {
    const body = document.body.cloneNode(true);
    for (const each of body.querySelectorAll('[aria-label="Coverage"], .command, dialog'))
      each.remove();
    for (const each of body.querySelectorAll("p, td, li, h2, h3, button, option, dd"))
      each.append(`\n${each.matches("button") ? each.title : ""}\n`);
    return body.textContent;
  });
  return text.match(OPTION) ?? [];
}

/** Goes through every view, table and part of the comparison. */
async function sweep(viewer, state) {
  const { page } = viewer;
  const found = [];
  const press = async (
    selector,
    inside = async () => found.push(...(await optionsShown(viewer))),
  ) => {
    for (const each of await page.locator(`${selector}:visible`).elementHandles()) {
      const name = await each.evaluate((button) => (button.click(), button.textContent));
      await settled(page);
      if (name !== "Coverage") await inside(name);
    }
  };
  await viewer.open(state);
  await press("header nav button", async (view) => {
    if (view === "Tables") await press(".side button");
    else if (view === "Compare") await press(".segments button");
    else found.push(...(await optionsShown(viewer)));
  });
  assert.deepEqual([...new Set(found)], []);
}

const short = () => writeTrace("short.json", [span("ProfilerStep#0", 0, 4100, "user_annotation")]);

for (const [title, report, state, skip = false] of [
  ["a starved device, compared", () => [short(), reports.starved()], {}],
  ["a job with a slow rank", () => exportHtml(reports.slowRank()), {}],
  ["a selection of the heap", reports.heap, { from: 0, to: 1000 }],
  ["a process that is not there", () => [short(), reports.waiting()], { pid: 77, each: 1 }],
  ["two real ranks", () => exportHtml(reports.realRanks()), {}, reports.needsCorpus],
]) {
  viewerTest(`no view of ${title} names an option`, report, (viewer) => sweep(viewer, state), {
    skip,
  });
}

viewerTest("a table that advice names is a link to it", reports.slowRank, async (viewer) => {
  await viewer.open();
  await viewer.click("Imbalance", viewer.page.locator(".findings p.muted"));
  assert.equal(await viewer.text(".toolbar h2"), "Imbalance");
});

viewerTest(
  "a name that looks like an option stays as it is",
  () => writeTrace("named.json", [span("--per-iteration `-r ranks`", 0, 10)]),
  async (viewer) => {
    await viewer.open({ view: "tables", report: "ranges" });
    assert.equal(await viewer.text("td.wide"), "--per-iteration `-r ranks`");
    assert.equal((await optionsShown(viewer)).length, 1);
  },
);

for (const [form, open] of Object.entries({ served: (path) => path, exported: exportHtml })) {
  viewerTest(
    `an empty table says why, ${form}`,
    () => open(reports.heap()),
    async (viewer) => {
      await viewer.open({ view: "tables", report: "stragglers" });
      assert.match(await viewer.text(".state p"), /compares ranks, and the report has none/);
      await viewer.click("Waits");
      assert.match(await viewer.text(".state p"), /record with waits traced\.$/);
      assert.equal(
        await viewer.page.locator("abbr").getAttribute("title"),
        "kymoprof record --trace wait",
      );
      await viewer.click("Kernels", viewer.page.locator(".side"));
      await viewer.click("Coverage", viewer.page.locator(".state"));
      assert.equal(await viewer.text(".toolbar h2"), "Coverage");
    },
  );
}

/** Every text of the layers behind the page that names an option. */
function messagesWithOptions() {
  const files = ["analysis", "report", "query/sql", "viewer"]
    .flatMap((layer) =>
      readdirSync(join(SOURCE, "src", layer), { recursive: true }).map((name) => join(layer, name)),
    )
    .concat("export/html.c", "serve/routes.c")
    .filter((name) => /\.[ch]$/.test(name));
  // The gate and the example are for the command line alone, and the third is another program.
  const unseen = /--fail-above|^--from %|nvidia-smi/;
  return files
    .map((name) => readFileSync(join(SOURCE, "src", name), "utf8"))
    .flatMap((code) => [...code.matchAll(/\/\*[^]*?\*\/|'\\?.'|((?:"(?:[^"\\\n]|\\.)*"\s*)+)/g)])
    .map(([, literal = ""]) => literal.trim().replace(/^"|"\s*"|"$/g, ""))
    .filter((text) => text.match(OPTION) && !unseen.test(text));
}

/** As the page shows them, had the server sent them with a table. */
async function asWarnings(viewer, warnings) {
  await viewer.page.route("**/api/stats", async (route) => {
    const answer = await (await route.fetch()).json();
    await route.fulfill({ json: { ...answer, warnings } });
  });
  await viewer.open({ view: "tables", report: "ranges" });
  return viewer.page.locator("main .note").allTextContents();
}

const MIMIC = "a --per-iteration; record with --trace wait; `-r ranks` lists them. with --from b";

viewerTest("every message loses its options, and keeps the user's", short, async (viewer) => {
  const messages = messagesWithOptions().map((text) =>
    text
      .replace(/(?<=-r )%s/, "ranks")
      .replace(/(?<=--trace )%s/, "heap")
      .replace(/^(`stats|record a|waits,)/, "none; $&")
      .replace(/^ `/, "look. `"),
  );
  const shown = await asWarnings(
    viewer,
    messages.map((text) => text.replaceAll("%s", MIMIC)),
  );
  assert.ok(messages.length > 25);
  assert.equal(shown.length, messages.length);
  for (const [i, text] of shown.entries()) {
    const own = text.replaceAll("`", "").split(new RegExp(MIMIC.replaceAll("`", ""), "i"));
    assert.equal(own.length, messages[i].split("%s").length, text);
    assert.equal(own.join("").match(OPTION), null, text);
  }
});

viewerTest("a file and a name in a message keep their letters", short, async (viewer) => {
  const texts = ["out is incomplete", "It is in ``anonymous namespace'::f`, or in `-r ranks`."];
  assert.deepEqual(await asWarnings(viewer, texts), [
    texts[0],
    "It is in `anonymous namespace'::f, or in -r ranks.",
  ]);
});

viewerTest(
  "a part's notice has the command as it was typed",
  () => {
    const named = { ph: "M", name: "process_name", pid: 1, args: { name: MIMIC } };
    const trace = writeTrace("mimic.json", [named, span("work", 0, 10)]);
    kymoprof("export", "--type", "html", "--pid", "1", "-o", "mimic.html", trace);
    return "mimic.html";
  },
  async (viewer) => {
    await viewer.open();
    assert.ok((await viewer.text(".notices")).includes(MIMIC));
  },
);
