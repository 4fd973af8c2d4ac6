/** The view for `stats -r details`: a list of kernels, and the details of the chosen kernel. */
import { recordsOf } from "../api/backend";
import type { Column, Fields, Table } from "../api/types";
import type { App, View } from "../app";
import type { Surface } from "../ui/canvas";
import { caseFold } from "../ui/case-fold";
import { button, type Child, el, fill, searchBox } from "../ui/dom";
import { cellText, count, heading, magnitude, splitName } from "../ui/format";
import { absenceOf, notes, Panel } from "../ui/panel";
import { refill } from "../ui/refill";
import { rooflineOf } from "./roofline";

const MOST_PAGES = 2000;
const LISTED_PAGES = 300;

function captionOf(page: Fields): string {
  const facts = [
    cellText(page.total_ns, "duration"),
    page.grid && `grid ${page.grid}`,
    page.measured_launches && "measured",
  ];
  return facts.filter(Boolean).join(", ");
}

function labelOf(column: Column): string {
  return heading(column)
    .replace(" %", "")
    .replace(/\b(dram|l\d|sm)\b/g, (word) => word.toUpperCase())
    .replace("mhz", "MHz");
}

function factOf(column: Column, page: Fields): HTMLElement {
  const value = page[column.name];
  const isLarge = column.name.includes("operations") && Number(value) > 1e4;
  const shown = el(
    "dd",
    { title: `${value}` },
    isLarge ? magnitude(Number(value)) : cellText(value, column.style),
  );
  if (column.style === "percent") {
    shown.className = "meter";
    shown.style.setProperty("--share", `${Math.min(Number(value), 100)}%`);
  }
  return el("div", {}, el("dt", {}, labelOf(column)), shown);
}

export class KernelsView implements View {
  readonly element = el("div", { class: "split kernels" });
  private readonly search = searchBox("Filter kernels", () => this.showList());
  private readonly list = el("div");
  private readonly panel = new Panel(() => this.showPages(null));
  private readonly page = el("div", { class: "summary" });
  private columns: Column[] = [];
  private pages: Fields[] = [];
  private ids = new Map<Fields, number | undefined>();
  private shown: Fields | undefined;
  private roofline: Surface | null = null;

  constructor(private readonly app: App) {
    const side = el("nav", { class: "side", "aria-label": "Kernels" }, this.search, this.list);
    fill(this.element, side, el("div", { class: "content" }, this.panel.element));
  }

  private get chosen(): Fields | undefined {
    const wanted = this.app.state.number("kernel");
    return this.pages.find((page) => this.ids.get(page) === wanted) ?? this.pages[0];
  }

  private entryOf(page: Fields): HTMLElement {
    const label = el(
      "span",
      {},
      el("span", {}, splitName(`${page.kernel}`)[0]),
      el("small", { class: "muted" }, captionOf(page)),
    );
    return button(label, () => this.app.state.set({ kernel: this.ids.get(page) ?? null }), {
      title: `${page.kernel}`,
      "aria-current": `${page === this.shown}`,
    });
  }

  private showList(): void {
    const wanted = caseFold(this.search.value);
    const pages = this.pages.filter((page) =>
      [`${page.kernel}`, splitName(`${page.kernel}`)[0], captionOf(page)].some((text) =>
        caseFold(text).includes(wanted),
      ),
    );
    const more = pages.length - LISTED_PAGES;
    refill(
      this.list,
      ...pages.slice(0, LISTED_PAGES).map((page) => this.entryOf(page)),
      pages.length === 0 &&
        this.pages.length > 0 &&
        el("p", { class: "muted" }, "No kernel holds that text."),
      more > 0 && el("p", { class: "muted" }, `${count(more)} more; filter to find them`),
    );
  }

  private sectionsOf(page: Fields): HTMLElement[] {
    const sections: { title: string | undefined; facts: HTMLElement[] }[] = [];
    for (const column of this.columns.slice(1)) {
      if (column.section || sections.length === 0)
        sections.push({ title: column.section, facts: [] });
      if (page[column.name] !== null) sections.at(-1)?.facts.push(factOf(column, page));
    }
    return sections
      .filter(({ facts }) => facts.length > 0)
      .map(({ title, facts }) => {
        const chart = title === "Roofline" && this.roofline?.canvas;
        return el(
          "section",
          { class: !title || chart ? "card wide" : "card", "aria-label": title ?? "Kernel" },
          el("h2", { class: !title && "command" }, title ?? `${page.kernel}`),
          el(
            "div",
            { class: "beside" },
            el("dl", { class: title ? "figures" : "tiles" }, ...facts),
            chart,
          ),
        );
      });
  }

  private show(): void {
    const { chosen } = this;
    if (chosen !== this.shown) {
      this.shown = chosen;
      this.roofline = chosen ? rooflineOf(chosen) : null;
      refill(this.page, ...(chosen ? this.sectionsOf(chosen) : []));
      this.showList();
    }
    this.roofline?.redraw();
  }

  private showPages(table: Table | null): void {
    [this.columns, this.pages] = table ? [table.columns, recordsOf(table)] : [[], []];
    this.ids = new Map(this.pages.map((page, i) => [page, table?.identities?.[i]?.shape]));
    this.show();
  }

  private contentsOf(table: Table): Child[] {
    const cut = `These are the first ${count(MOST_PAGES)} kernels and shapes: those with counters, and then the longest.`;
    this.showPages(table);
    return [
      ...notes([...table.warnings, ...(table.has_more ? [cut] : [])]),
      this.pages.length > 0 ? this.page : absenceOf(table, "No kernels here"),
    ];
  }

  update(): void {
    const { backend, state, tablesVersion } = this.app;
    const request = { ...state.filter, kind: null, report: "details", limit: MOST_PAGES };
    this.show();
    this.panel.show(request, tablesVersion, async (signal) =>
      this.contentsOf(await backend.stats(request, signal)),
    );
  }

  leave(): void {
    this.panel.stop();
  }
}
