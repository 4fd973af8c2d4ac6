/** A console for `kymoprof sql`. */
import type { Span } from "../api/types";
import type { App, View } from "../app";
import type { Report } from "../report";
import { button, type Child, el, fill, takesKeys } from "../ui/dom";
import { duration, quantity } from "../ui/format";
import { emptyState, errorState, loadingState, notes } from "../ui/panel";
import { TableView } from "../ui/table";
import { csvButton } from "./csv-button";

const MOST_ROWS = 10_000;
const ALL_RANKS = "Unlike the other views, a query reads all of the report's ranks.";

const EXAMPLES: [string, string][] = [
  ["kernels", "SELECT name, count(*) AS launches, sum(duration_ns) AS total_ns\nFROM kernels"],
  ["samples", "SELECT function, module, count(*) AS samples\nFROM samples"],
  ["ranges", "SELECT name, count(*) AS ranges, sum(duration_ns) AS total_ns\nFROM ranges"],
];

function exampleFor(report: Report): string {
  const found = EXAMPLES.find(([table]) => report.has(table));
  const groups = found?.[0] === "samples" ? "1, 2" : "1";
  return found ? `${found[1]}\nGROUP BY ${groups} ORDER BY 3 DESC` : "SELECT * FROM sources";
}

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
  /**
   * The query and span that the results came from. The query runs again when the selection changes.
   */
  private ran: { query: string; span: Span | null } | null = null;
  private readonly edited = el(
    "p",
    { class: "note", hidden: true },
    "The query has been edited since it gave this.",
  );
  private readonly example: string;

  constructor(private readonly app: App) {
    this.example = exampleFor(app.report);
    this.download = csvButton(app, async (limit) => [
      await app.backend.sql(this.ran?.query ?? "", this.ran?.span ?? null, limit),
      "query",
    ]);
    if (app.backend.exportedWith) {
      const advice = "This file has no events to query. Run `kymoprof view` on the report.";
      fill(this.element, emptyState("SQL needs the report itself", advice));
      return;
    }
    const scope = app.report.facts.ranks === null ? [] : [ALL_RANKS];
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
      el("div", { class: "content" }, this.editor, bar, ...notes(scope), this.edited, this.results),
    );
    this.reset();
    this.editor.spellcheck = false;
    this.editor.addEventListener("input", () => app.state.set({ query: this.editor.value || " " }));
    // Listen on the window, so that Esc works even after a drag on the strip has taken the focus
    // from the editor.
    addEventListener("keydown", (event) => {
      if (!takesKeys(this.element)) return;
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

  /** Stops the current work. The status, the results and the buttons always change together. */
  private setWork(work: AbortController | null, status: string, ...results: Child[]): void {
    this.work?.abort();
    this.work = work;
    this.canceller.disabled = !work;
    this.download.disabled = true;
    this.results.setAttribute("aria-busy", `${work !== null}`);
    this.status.textContent = status;
    fill(this.results, ...results);
    this.noteEdits();
  }

  private noteEdits(): void {
    const isEdited = this.ran !== null && this.ran.query.trim() !== this.editor.value.trim();
    this.edited.hidden = !isEdited || this.work !== null;
  }

  private reset(): void {
    const advice = "Queries are SQLite's, and can only read.";
    this.ran = null;
    this.setWork(null, "", emptyState("Nothing has run yet", advice));
  }

  private cancel(): void {
    if (!this.work) return;
    this.ran = null;
    this.setWork(null, "Cancelled", emptyState("The query was cancelled"));
  }

  private async run(query = this.editor.value): Promise<void> {
    const { backend, state } = this.app;
    const [work, span, start] = [new AbortController(), state.selection, performance.now()];
    this.ran = { query, span };
    this.setWork(work, "Running…", loadingState());
    try {
      const table = await backend.sql(query, span, MOST_ROWS, work.signal);
      const rows = `${table.has_more ? "The first " : ""}${quantity(table.rows.length, "row")}`;
      const scope = span ? ", from the events that start in the selection" : "";
      const status = `${rows} in ${duration((performance.now() - start) * 1e6)}${scope}`;
      const view = new TableView(table, { isRaw: true });
      work.signal.throwIfAborted();
      this.setWork(null, status, ...notes(table.warnings), view.element);
      this.download.disabled = false;
    } catch (error) {
      if (!work.signal.aborted) this.setWork(null, "", errorState(error));
    }
  }

  update(): void {
    const { state } = this.app;
    const query = state.text("query") ?? this.example;
    // Typing keeps the editor and the URL in sync, so a different query means that the user
    // navigated to a new URL.
    if (query.trim() !== this.editor.value.trim()) {
      this.editor.value = query;
      this.reset();
    }
    this.noteEdits();
    if (this.ran && JSON.stringify(this.ran.span) !== JSON.stringify(state.selection)) {
      void this.run(this.ran.query);
    }
  }

  leave(): void {
    this.cancel();
  }
}
