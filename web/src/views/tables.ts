/** Every report of `kymoprof stats`. */
import type { StatsRequest } from "../api/backend";
import type { Column, Table, Value } from "../api/types";
import type { App, View } from "../app";
import { button, type Child, el, fill, searchBox } from "../ui/dom";
import { count } from "../ui/format";
import { emptyState, notes, Panel } from "../ui/panel";
import { TableView } from "../ui/table";
import { csvButton } from "./csv-button";

const MOST_ROWS = 20_000;

export class TablesView implements View {
  readonly element = el("div", { class: "split" });
  private readonly entries = new Map<string, HTMLElement>();
  private readonly title = el("div", { class: "title" });
  private readonly search = searchBox("Filter rows", (text) => this.table?.narrow(text));
  private readonly panel = new Panel();
  private table: TableView | null = null;
  private tableKey = "";

  constructor(private readonly app: App) {
    const { state, backend, report } = app;
    for (const { name, title, help } of report.facts.reports) {
      const choose = (): void => {
        this.search.value = "";
        state.set({ report: name, sort: null, function: null });
      };
      this.entries.set(name, button(title, choose, { title: help }));
    }
    const download = csvButton(app, async (limit) => [
      await backend.stats({ ...this.request, limit }),
      this.request.report,
    ]);
    const bar = el("div", { class: "toolbar" }, this.title, this.search, download);
    const list = el("nav", { class: "side", "aria-label": "Tables" }, ...this.entries.values());
    fill(this.element, list, el("div", { class: "content" }, bar, this.panel.element));
  }

  private get request(): StatsRequest {
    const { state, report } = this.app;
    const chosen = state.text("report") ?? "";
    const likeliest = report.has("samples")
      ? "hotspots"
      : report.has("kernels")
        ? "kernels"
        : "ranges";
    return {
      ...state.filter,
      report: this.entries.has(chosen) ? chosen : likeliest,
      function: chosen === "callers" ? state.text("function") : null,
      limit: MOST_ROWS,
    };
  }

  /** A function leads to its callers, and an event to its place in the timeline. */
  private actionOf(table: Table, column: Column, row: Value[]): (() => void) | null {
    const { state, backend } = this.app;
    const valueOf = (wanted: string): Value | undefined =>
      row[table.columns.findIndex(({ name }) => name === wanted)];
    const value = valueOf(column.name);
    if (column.name === "start_ns" && typeof value === "number") {
      return () => state.reveal(value, Number(valueOf("duration_ns") ?? 0), value);
    }
    const isFunction = ["function", "caller"].includes(column.name) && typeof value === "string";
    if (!isFunction || backend.exportedWith) return null;
    return () => {
      this.search.value = "";
      state.set({ report: "callers", function: value, sort: null });
    };
  }

  private contentsOf(table: Table, key: string): Child[] {
    const { state } = this.app;
    const { from, pid } = state.filter;
    const advice = from !== undefined || pid !== null ? "Try without the filters above." : "";
    this.table = new TableView(table, {
      shownCount: key === this.tableKey ? this.table?.shownCount : undefined,
      sort: state.text("sort"),
      onSort: (sort) => state.set({ sort }),
      actionOf: (column, row) => this.actionOf(table, column, row),
    });
    this.tableKey = key;
    if (this.search.value) this.table.narrow(this.search.value);
    const cut = `These are the first ${count(table.rows.length)} rows; sorting and filtering look only at them.`;
    return [
      ...notes([...table.warnings, ...(table.has_more ? [cut] : [])]),
      table.rows.length > 0 ? this.table.element : emptyState("This table has no rows", advice),
    ];
  }

  update(): void {
    const { backend, report, tablesVersion } = this.app;
    const { request } = this;
    const entry = report.facts.reports.find(({ name }) => name === request.report);
    for (const [name, element] of this.entries) {
      element.setAttribute("aria-current", `${name === request.report}`);
    }
    const about = request.function ? `of ${request.function}` : entry?.help;
    fill(this.title, el("h2", {}, entry?.title), el("span", { class: "muted" }, about));
    this.panel.show(request, tablesVersion, async (signal) =>
      this.contentsOf(await backend.stats(request, signal), JSON.stringify(request)),
    );
  }

  leave(): void {
    this.panel.stop();
  }
}
