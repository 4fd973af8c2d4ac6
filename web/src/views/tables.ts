/** Every summary of `kymoprof stats`. */
import { type StatsRequest, targetOf } from "../api/backend";
import type { Column, Table, Value } from "../api/types";
import type { App, View } from "../app";
import { amountTitle, KIND_OF_TABLE } from "../kinds";
import { choicesOf } from "../owners";
import { button, type Child, el, fill, searchBox } from "../ui/dom";
import { count } from "../ui/format";
import { absenceOf, notes, Panel } from "../ui/panel";
import { refill } from "../ui/refill";
import { TableView } from "../ui/table";
import { csvButton } from "./csv-button";
import { KindReset } from "./kind-reset";

const MOST_ROWS = 20_000;
/** In a call tree, these names stand for something other than a function of the program. */
const WITHOUT_CALLERS = ["[cut stack]", "[kymoprof]"];

export class TablesView implements View {
  readonly element = el("div", { class: "split" });
  private readonly entries = new Map<string, HTMLElement>();
  private readonly title = el("div", { class: "title" });
  private readonly search = searchBox("Filter rows", (text) => this.table?.narrow(text));
  private readonly panel = new Panel(() => this.showTitle(this.request.kind));
  private readonly kindReset: KindReset;
  private table: TableView | null = null;
  /** The table to which the text in `search` applies. */
  private searched = "";

  constructor(private readonly app: App) {
    const { state, backend, report } = app;
    for (const { name, title, help, grouping } of report.facts.reports) {
      const choose = (): void => {
        state.set({ report: name, sort: null, function: null });
      };
      const about = grouping ? `The chosen kind of samples, ${grouping}` : help;
      this.entries.set(name, button(title, choose, { title: about }));
    }
    this.kindReset = new KindReset(app);
    const download = csvButton(app, async (limit) => [
      await backend.stats({ ...this.request, limit }),
      this.request.report,
    ]);
    const tools = [this.title, this.kindReset.element, this.search, download];
    const bar = el("div", { class: "toolbar" }, ...tools);
    const list = el("nav", { class: "side", "aria-label": "Tables" }, ...this.entries.values());
    fill(this.element, list, el("div", { class: "content" }, bar, this.panel.element));
  }

  get followsKind(): boolean {
    return this.app.report.groupingOf(this.request.report) !== null;
  }

  private get request(): StatsRequest {
    const { state, report } = this.app;
    const chosen = state.text("report") ?? "";
    const likeliest =
      report.has("samples") || state.text("kind")
        ? "hotspots"
        : report.has("kernels")
          ? "kernels"
          : "ranges";
    const name = this.entries.has(chosen) ? chosen : likeliest;
    return {
      ...state.filter,
      report: name,
      kind: report.groupingOf(name) ? state.text("kind") : null,
      function: chosen === "callers" ? state.text("function") : null,
      module: chosen === "callers" && state.text("function") ? state.text("module") : null,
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
      return () => state.reveal(targetOf(table, table.rows.indexOf(row)) ?? { start_ns: value });
    }
    if (["pid", "tid"].includes(column.name) && typeof value === "number")
      return this.choiceOf(valueOf("process"), column.name === "tid" ? value : null);
    const isFunction = ["function", "caller", "origin"].includes(column.name);
    if (!isFunction || column.style !== "function" || typeof value !== "string") return null;
    if (WITHOUT_CALLERS.includes(value)) return null;
    const kind = KIND_OF_TABLE.get(this.request.report) ?? state.text("kind");
    if (kind && !backend.offersKind(kind)) return null;
    const home = `${column.name}_module`;
    // Ignore the module of a row of `lines`. If that module has several functions of this name,
    // the callers table lists them under longer module names.
    const module = valueOf(home) ?? (this.request.report === "lines" ? null : valueOf("module"));
    return () =>
      state.set({ report: "callers", function: value, module: module ?? null, kind, sort: null });
  }

  /**
   * A click on a pid or tid chooses that row's process or thread, and not all that have the same
   * number.
   */
  private choiceOf(process: Value | undefined, tid: Value): (() => void) | null {
    const { state, backend, report } = this.app;
    if (!report.process(Number(process)) || backend.exportedWith) return null;
    return () => {
      const own = report.process(Number(process));
      state.set({ ...(own && choicesOf(report).get(own)), tid });
    };
  }

  /** Until the answer has arrived, the kind is known only if the user chose one. */
  private showTitle(kind: string | null | undefined): void {
    const { request } = this;
    const entry = this.app.report.facts.reports.find(({ name }) => name === request.report);
    const subject = request.function ? `in ${request.function}, ` : "";
    const about = entry?.grouping
      ? `${kind ? amountTitle(kind) : "Samples"} ${subject}${entry.grouping}`
      : (entry?.help ?? "");
    this.title.title = about;
    refill(this.title, el("h2", {}, entry?.title), el("span", { class: "muted" }, about));
  }

  private contentsOf(table: Table, isRefresh: boolean): Child[] {
    const { state } = this.app;
    this.table = new TableView(table, {
      shownCount: isRefresh ? this.table?.shownCount : undefined,
      sort: state.text("sort"),
      onSort: (sort) => state.set({ sort }),
      actionOf: (column, row) => this.actionOf(table, column, row),
    });
    if (this.search.value) this.table.narrow(this.search.value);
    this.showTitle(table.kind ?? this.request.kind);
    const cut = `These are the first ${count(table.rows.length)} rows; sorting and filtering look only at them.`;
    return [
      ...notes([...table.warnings, ...(table.has_more ? [cut] : [])]),
      table.rows.length > 0 ? this.table.element : absenceOf(table, "This table has no rows"),
    ];
  }

  update(): void {
    const { backend, tablesVersion } = this.app;
    const { request } = this;
    const shown = JSON.stringify([request.report, request.function, request.module]);
    if (shown !== this.searched) [this.searched, this.search.value] = [shown, ""];
    for (const [name, element] of this.entries) {
      element.setAttribute("aria-current", `${name === request.report}`);
    }
    this.kindReset.update(request.kind);
    this.panel.show(request, tablesVersion, async (signal, isRefresh) => {
      const table = await backend.stats(request, signal);
      signal.throwIfAborted();
      return this.contentsOf(table, isRefresh);
    });
  }

  leave(): void {
    this.panel.stop();
  }
}
