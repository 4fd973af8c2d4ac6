/** A console for `kymoprof sql`. */
import type { Span } from "../api/types";
import type { App, View } from "../app";
import { button, el, fill } from "../ui/dom";
import { duration, quantity } from "../ui/format";
import { emptyState, errorState, notes } from "../ui/panel";
import { TableView } from "../ui/table";
import { csvButton } from "./csv-button";

const MOST_ROWS = 10_000;

const EXAMPLES: [string, string][] = [
  ["kernels", "SELECT name, count(*) AS launches, sum(duration_ns) AS total_ns\nFROM kernels"],
  ["samples", "SELECT function, module, count(*) AS samples\nFROM samples"],
  ["ranges", "SELECT name, count(*) AS ranges, sum(duration_ns) AS total_ns\nFROM ranges"],
];

export class SqlView implements View {
  readonly element = el("div", { class: "split" });
  private readonly editor = el("textarea", { rows: 6, "aria-label": "Query" });
  private readonly runner = button("Run", () => void this.run(), {
    class: "primary",
    title: "Ctrl+Enter",
  });
  private readonly canceller = button("Cancel", () => this.cancel(), {
    title: "Esc",
    disabled: true,
  });
  private readonly download: HTMLButtonElement;
  private readonly status = el("span", { class: "muted title", role: "status" });
  private readonly results = el("div", { class: "panel" });
  private work: AbortController | null = null;
  private ran: { query: string; span: Span | null } | null = null;

  constructor(private readonly app: App) {
    this.download = csvButton(app, async (limit) => [
      await app.backend.sql(this.ran?.query ?? "", this.ran?.span ?? null, limit),
      "query",
    ]);
    if (app.backend.exportedWith) {
      const advice = "This file has no events to query. Run `kymoprof view` on the report.";
      fill(this.element, emptyState("SQL needs the report itself", advice));
      return;
    }
    const bar = el(
      "div",
      { class: "toolbar" },
      this.runner,
      this.canceller,
      this.status,
      this.download,
    );
    fill(
      this.element,
      this.schema(),
      el("div", { class: "content" }, this.editor, bar, this.results),
    );
    fill(
      this.results,
      emptyState("Nothing has run yet", "Queries are SQLite's, and can only read."),
    );
    this.download.disabled = true;
    this.editor.spellcheck = false;
    this.editor.addEventListener("input", () => app.state.set({ query: this.editor.value || " " }));
    this.element.addEventListener("keydown", (event) => {
      if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) void this.run();
      else if (event.key === "Escape") this.cancel();
    });
  }

  private schema(): HTMLElement {
    const insert = (text: string) => (): void => {
      this.editor.setRangeText(text, this.editor.selectionStart, this.editor.selectionEnd, "end");
      this.editor.focus();
      this.app.state.set({ query: this.editor.value });
    };
    const tables = this.app.report.facts.tables.map(({ name, columns, is_empty }) =>
      el(
        "details",
        {},
        el("summary", { class: is_empty ? "muted" : null, title: is_empty ? "Empty" : null }, name),
        ...columns.map((column) => button(column, insert(column))),
      ),
    );
    return el("nav", { class: "side schema", "aria-label": "Tables and columns" }, ...tables);
  }

  private get example(): string {
    const found = EXAMPLES.find(([table]) => this.app.report.has(table));
    const groups = found?.[0] === "samples" ? "1, 2" : "1";
    return found ? `${found[1]}\nGROUP BY ${groups} ORDER BY 3 DESC` : "SELECT * FROM sources";
  }

  private setWork(work: AbortController | null, status: string): void {
    this.work?.abort();
    this.work = work;
    this.canceller.disabled = !work;
    this.results.setAttribute("aria-busy", `${work !== null}`);
    this.status.textContent = status;
  }

  private cancel(): void {
    if (this.work) this.setWork(null, "Cancelled");
  }

  private async run(query = this.editor.value): Promise<void> {
    const { backend, state } = this.app;
    const [work, span, start] = [new AbortController(), state.selection, performance.now()];
    this.setWork(work, "Running…");
    this.ran = { query, span };
    this.download.disabled = true;
    try {
      const table = await backend.sql(query, span, MOST_ROWS, work.signal);
      const rows = `${table.has_more ? "The first " : ""}${quantity(table.rows.length, "row")}`;
      const scope = span ? ", from the events that start in the selection" : "";
      this.setWork(null, `${rows} in ${duration((performance.now() - start) * 1e6)}${scope}`);
      this.download.disabled = false;
      fill(this.results, ...notes(table.warnings), new TableView(table, { isRaw: true }).element);
    } catch (error) {
      if (work.signal.aborted) return;
      this.setWork(null, "");
      fill(this.results, errorState(error));
    }
  }

  update(): void {
    const { state } = this.app;
    const query = state.text("query") ?? this.example;
    if (query.trim() !== this.editor.value.trim()) this.editor.value = query;
    if (this.ran && JSON.stringify(this.ran.span) !== JSON.stringify(state.selection)) {
      void this.run(this.ran.query);
    }
  }

  leave(): void {
    this.cancel();
  }
}
