/** The page's contents match their title, and stay visible while the report or server changes. */
import assert from "node:assert/strict";
import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { settled } from "./harness.js";
import * as reports from "./reports.js";
import { exportHtml, viewerTest } from "./viewer.js";

const ENDLESS =
  "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT max(i) FROM n";

/**
 * A report that is written in parts. Each `grow` waits until the page has fetched `route` again.
 */
function growing(name) {
  const bytes = readFileSync(reports.training(400_000));
  const part = Math.floor(bytes.length / 5);
  let size = 2 * part;
  writeFileSync(name, bytes.subarray(0, size));
  const append = () => appendFileSync(name, bytes.subarray(size, (size += part)));
  const grow = async ({ page }, route) => {
    const answered = page.waitForResponse(`**/api/${route}`);
    append();
    await (await answered).finished();
    await settled(page);
  };
  return { name, append, grow };
}

function follow({ page }, state) {
  return page.evaluate((hash) => (location.hash = hash), `${new URLSearchParams(state)}`);
}

const press = ({ page }, name) => page.getByRole("button", { name, exact: true }).first().click();

for (const [form, open] of Object.entries({ served: (path) => path, exported: exportHtml })) {
  viewerTest(
    `a table's filter finds what is shown, and stays with its table, ${form}`,
    () => open(reports.slowRank()),
    async (viewer) => {
      const box = viewer.page.getByRole("searchbox");
      await viewer.open({ view: "tables", report: "processes" });
      const cells = await viewer.page.locator("tbody tr").last().locator("td").allInnerTexts();
      for (const text of cells) {
        await box.fill(text);
        const last = await viewer.page.locator("tbody tr").last().locator("td").allInnerTexts();
        assert.deepEqual(last, cells, text);
      }
      await viewer.click("Ranks");
      assert.equal((await viewer.rows()).length, 6);
      await box.fill("rank 4");
      assert.deepEqual(
        (await viewer.rows()).map(([rank]) => rank),
        ["4"],
      );
      await viewer.click("Summary");
      await viewer.click("Stragglers: full table");
      assert.equal(await box.inputValue(), "");
      await box.fill("nothing like it");
      await viewer.page.goBack();
      await viewer.page.goBack();
      await viewer.page.getByRole("heading", { name: "Ranks" }).waitFor();
      assert.equal(await box.inputValue(), "");
    },
  );
}

viewerTest(
  "a cancelled query stays so, and rows go with their query",
  reports.twoRanks,
  async (viewer) => {
    const { page } = viewer;
    const asked = [];
    page.on("request", (request) => request.url().endsWith("api/sql") && asked.push(request));
    await viewer.open({ view: "sql", query: "SELECT 41" });
    await viewer.click("Run");
    await page.getByLabel("Query").fill(ENDLESS);
    assert.match(await viewer.text(".note:visible"), /edited since/);
    await press(viewer, "Run");
    assert.deepEqual(await viewer.rows(), []);
    await viewer.click("Cancel");
    const { x, y } = await page.locator(".strip canvas").boundingBox();
    await viewer.drag({ x: x + 50, y: y + 30 }, { x: x + 300, y: y + 30 });
    assert.ok((await viewer.state()).from);
    assert.equal(await viewer.text(".toolbar [role=status]"), "Cancelled");
    assert.equal(asked.length, 2);

    await page.getByLabel("Query").fill("SELECT 42");
    await viewer.click("Run");
    assert.deepEqual(await viewer.rows(), [["42"]]);
    await viewer.state();
    await follow(viewer, { view: "sql", query: "SELECT 43" });
    await page.getByText("Nothing has run yet").waitFor();
    assert.deepEqual(await viewer.rows(), []);
    assert.ok(await page.getByRole("button", { name: "Download CSV" }).isDisabled());
    assert.equal(asked.length, 3);
  },
);

viewerTest(
  "a paused server is noticed, and no view shows an old answer under a new title",
  () => reports.training(20_000),
  async (viewer, _, server) => {
    const { page } = viewer;
    const notice = page.locator(".notices", { hasText: "does not answer" });
    await viewer.open();
    for (const view of ["Flame graph", "Kernels", "Tables"]) await viewer.click(view);
    const rows = await viewer.rows();
    process.kill(server.pid, "SIGSTOP");
    try {
      await notice.waitFor();
      assert.deepEqual(await viewer.rows(), rows);
      await press(viewer, "Calls");
      assert.deepEqual(await viewer.rows(), []);
      for (const view of ["summary", "flame", "kernels"]) {
        await follow(viewer, { view, from: 1e6, to: 2e8 });
        await page.locator(`main > .${view} .loading`).first().waitFor();
        assert.equal(await page.locator("main :is(td, dd, canvas, .side button)").count(), 0, view);
        assert.doesNotMatch(await viewer.text("main"), /\d/, view);
      }
    } finally {
      process.kill(server.pid, "SIGCONT");
    }
    await notice.waitFor({ state: "detached" });
    await settled(page);
    assert.ok(await viewer.card("Kernel").isVisible());
  },
);

viewerTest(
  "a live table keeps its rows when the server stops",
  (t) => (t.report = growing("stopped.kymo")).name,
  async (viewer, name, server, { report }) => {
    const { page } = viewer;
    await viewer.open({ view: "tables", report: "kernels" });
    const rows = await viewer.rows();
    // Stop the server just as the table requests the report's new rows.
    await page.route("**/api/stats", (route) => server.stop().then(() => route.continue()));
    report.append();
    await page.locator(".notices", { hasText: "does not answer" }).waitFor();
    assert.match(await viewer.text(".panel .note"), /could not be brought up to date/);
    assert.notEqual(rows.length, 0);
    assert.deepEqual(await viewer.rows(), rows);
  },
);

viewerTest(
  "a growing report keeps the focus, the scrolling, the selection and the filter",
  (t) => (t.report = growing("growing.kymo")).name,
  async (viewer, name, server, { report }) => {
    const { page } = viewer;
    const place = () =>
      page.evaluate(() => ({
        focused: `${document.activeElement.tagName} ${document.activeElement.textContent}`,
        selected: `${getSelection()}`,
        scrolled: document.querySelector(".content > .panel").scrollTop,
        typed: document.querySelector("[type=search]").value,
      }));
    await viewer.open({ view: "tables", report: "hotspots", from: 0, to: 1e15 });
    await page.getByRole("searchbox").fill("op::");
    const link = page.locator("td button").nth(90);
    await link.focus();
    await link.evaluate((link) => {
      const text = link.firstChild.firstChild;
      getSelection().setBaseAndExtent(text, 2, text, text.length);
    });
    const [before, rows] = [await place(), await viewer.rows()];
    assert.ok(before.scrolled > 0 && before.selected && before.focused.startsWith("BUTTON op::"));
    await report.grow(viewer, "stats");
    assert.notDeepEqual(await viewer.rows(), rows);
    assert.deepEqual(await place(), before);

    await viewer.click("Summary");
    const card = viewer.card("Top kernels");
    await viewer.click("count", card);
    const kernels = await viewer.rows(card);
    report.append();
    while (`${await viewer.rows(card)}` === `${kernels}`) await page.waitForTimeout(200);
    assert.equal(await page.locator(":focus").innerText(), "count");
    assert.equal(await card.locator('[aria-sort="descending"]').innerText(), "count");
  },
);

viewerTest(
  "a growing report keeps the aligned iteration, its zoom and its chosen event",
  (t) => [reports.training(20_000), (t.report = growing("compared.kymo")).name],
  async (viewer, names, server, { report }) => {
    const canvas = viewer.page.locator(".alignment:focus");
    const place = async () => [
      await canvas.getAttribute("aria-label"),
      await viewer.text(".status-line"),
    ];
    await viewer.open({ view: "compare", part: "iteration" });
    await viewer.press("ArrowDown", "ArrowDown", "ArrowRight", "f");
    const before = await place();
    assert.match(before[1], /This one/);
    await report.grow(viewer, "diff");
    assert.deepEqual(await place(), before);
  },
);
