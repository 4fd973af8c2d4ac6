/** The Summary view: what ran, what was not recorded, and where the time went. */
import { recordsOf } from "../api/backend";
import type { LaneFacts, Table } from "../api/types";
import type { App, View } from "../app";
import { amountTitle } from "../kinds";
import { button, type Child, el, fill } from "../ui/dom";
import { cellText, heading } from "../ui/format";
import { absenceOf, notes, Panel } from "../ui/panel";
import { TableView } from "../ui/table";
import { coverageOf } from "./coverage";
import { findingsOf } from "./findings";
import { HeatMap } from "./heat-map";
import { IterationChart } from "./iteration-chart";
import { KindReset } from "./kind-reset";

const TOP_ROWS = 10;
const MOST_FINDINGS = 100;
const MOST_HEAT_CELLS = 5000;
const MOST_COVERAGE_ROWS = 100_000;
/**
 * Limits concurrent requests. A browser has few connections, and one must stay free for the
 * timeline.
 */
const AT_ONCE = 2;

interface Card {
  report: string;
  title: string;
  /** The card is left out unless one of these tables has rows. */
  needs: string[];
  needsLane?: (lane: LaneFacts) => boolean;
  needsRanks?: boolean;
  columns?: RegExp;
  isWide?: boolean;
}

const CARDS: Card[] = [
  {
    report: "heat-map",
    title: "Busy time by rank and iteration",
    needs: ["iterations"],
    needsRanks: true,
    isWide: true,
  },
  { report: "ranks", title: "Ranks", needs: ["processes"], needsRanks: true },
  { report: "stragglers", title: "Stragglers", needs: ["calls", "kernels"], needsRanks: true },
  { report: "imbalance", title: "Imbalance", needs: ["samples", "kernels"], needsRanks: true },
  {
    report: "collectives",
    title: "Longest waits in collectives",
    needs: ["calls", "kernels"],
    needsRanks: true,
  },
  {
    report: "hotspots",
    title: "Top functions",
    needs: ["samples"],
    columns: /^(self_|total_percent|module|function)/,
  },
  {
    report: "waits",
    title: "Waits",
    needs: ["samples"],
    needsLane: ({ kind }) => kind === "wait",
    columns: /^(?!file|origin_module)/,
  },
  { report: "heap", title: "Heap", needs: ["heap_sites"] },
  {
    report: "peak",
    title: "Held at each process's peak",
    needs: ["heap_sites"],
    columns: /^(peak|allocations|function|origin$|line)/,
  },
  {
    report: "kernels",
    title: "Top kernels",
    needs: ["kernels"],
    columns: /^(share|total|count|mean|unfinished|name)/,
  },
  { report: "devices", title: "Devices", needs: ["kernels", "transfers"], isWide: true },
  { report: "device-time", title: "Device time", needs: ["kernels", "transfers"], isWide: true },
  {
    report: "energy",
    title: "Energy",
    needs: ["counters"],
    needsLane: ({ name }) => name === "energy" || name === "power",
    isWide: true,
  },
  { report: "ranges", title: "Ranges", needs: ["ranges"], columns: /^(?!min_|domain)/ },
  { report: "calls", title: "Calls", needs: ["calls"], columns: /^(?!min_|max_|api)/ },
  { report: "transfers", title: "Transfers", needs: ["transfers"] },
  { report: "threads", title: "Threads", needs: ["thread_states"] },
  { report: "metrics", title: "Kernel metrics", needs: ["kernel_metrics"], isWide: true },
];

/** Keeps the wanted columns that carry information. */
function narrowed(table: Table, wanted: RegExp | undefined): Table {
  const keeps = table.columns.map(
    ({ name }, i) =>
      (wanted?.test(name) ?? true) &&
      table.rows.some((row) => row[i] !== null && !(name === "unfinished" && row[i] === 0)),
  );
  const kept = <Item>(items: Item[]): Item[] => items.filter((_, i) => keeps[i]);
  return { ...table, columns: kept(table.columns), rows: table.rows.map(kept) };
}

function overviewOf(table: Table): Child[] {
  const facts = recordsOf(table)[0] ?? {};
  const inHeadline = ["command", "origin", "host", "collected_at"];
  const when = `${facts.collected_at ?? ""}`.replace("T", " ").replace("Z", " UTC");
  const place = [
    facts.host && `on ${facts.host}`,
    when && `at ${when}`,
    facts.origin && facts.command && `imported from ${facts.origin}`,
  ].filter(Boolean);
  const tiles = table.columns
    .filter(({ name }) => facts[name] !== null && !inHeadline.includes(name))
    .filter(({ name }) => !(name === "sources" && facts[name] === 1))
    .filter(({ name, style }) => !(style === "count" && facts[name] === 0))
    .map((column) => {
      const value = facts[column.name];
      const isBad =
        (column.name === "state" && value !== "complete") ||
        (column.name === "exit_status" && value !== 0);
      const label = el("dt", {}, heading(column).replace(" %", "").replace("cpu", "CPU"));
      return el(
        "div",
        { class: isBad && "bad" },
        label,
        el("dd", {}, cellText(value, column.style)),
      );
    });
  return [
    el("h2", { class: "command" }, `${facts.command ?? facts.origin ?? "Several sources"}`),
    place.length > 0 && el("p", { class: "muted" }, place.join(", ")),
    el("dl", { class: "tiles" }, ...tiles),
  ];
}

export class SummaryView implements View {
  readonly element = el("div", { class: "summary" });
  private readonly findings = new Panel();
  private readonly overview = new Panel();
  private readonly coverage = new Panel();
  private readonly chart: IterationChart;
  private readonly heatMap: HeatMap;
  readonly followsKind = true;
  /** Shows the chosen kind of samples in the title of the card that adds them up. */
  private readonly kindName = el("span", { class: "muted" });
  private readonly kindReset: KindReset;
  private readonly cards: { card: Card; section: HTMLElement; panel: Panel }[];
  /** The sort order that the user gave each card. */
  private readonly sorts = new Map<Card, string | null>();
  private readonly queues: Promise<unknown>[] = [];
  private turn = 0;

  constructor(private readonly app: App) {
    this.chart = new IterationChart(app);
    this.heatMap = new HeatMap(app);
    this.kindReset = new KindReset(app);
    this.cards = CARDS.map((card) => ({ card, ...this.frame(card) }));
    fill(
      this.element,
      el("section", { class: "card wide", "aria-label": "Findings" }, this.findings.element),
      el("section", { class: "card wide", "aria-label": "Overview" }, this.overview.element),
      el("section", { class: "card wide", "aria-label": "Coverage" }, this.coverage.element),
      this.chart.element,
      ...this.cards.map(({ section }) => section),
    );
  }

  private frame({ report, title, isWide }: Card): { section: HTMLElement; panel: Panel } {
    const followsKind = this.app.report.groupingOf(report) !== null;
    const panel = new Panel(() => followsKind && fill(this.kindName));
    const open = (): void => this.app.state.set({ view: "tables", report, sort: null });
    const more = button("Full table", open, {
      class: "link",
      "aria-label": `${title}: full table`,
    });
    const head = el(
      "div",
      { class: "card-head" },
      el("h2", {}, title),
      ...(followsKind ? [this.kindName, this.kindReset.element] : []),
      more,
    );
    return {
      section: el(
        "section",
        { class: isWide ? "card wide" : "card", "aria-label": title },
        head,
        panel.element,
      ),
      panel,
    };
  }

  private load(panel: Panel, report: string, limit: number, show: (table: Table) => Child[]): void {
    const { backend, state, tablesVersion } = this.app;
    const kind = this.app.report.groupingOf(report) ? state.text("kind") : null;
    const request = { report, limit, brief: true, ...state.filter, kind };
    panel.show(request, tablesVersion, async (signal) => {
      const queue = this.turn++ % AT_ONCE;
      const answer = Promise.resolve(this.queues[queue]).then(() => backend.stats(request, signal));
      this.queues[queue] = answer.catch(() => undefined);
      const table = await answer;
      signal.throwIfAborted();
      return show(table);
    });
  }

  private contentsOf(card: Card, table: Table): Child[] {
    const options = {
      sort: this.sorts.get(card) ?? null,
      onSort: (sort: string | null) => void this.sorts.set(card, sort),
    };
    if (table.kind) fill(this.kindName, `${amountTitle(table.kind)} by function`);
    return [
      table.rows.length > 0
        ? new TableView(narrowed(table, card.columns), options).element
        : absenceOf(table, "None"),
      ...notes(table.warnings),
    ];
  }

  update(): void {
    const { report, state } = this.app;
    this.kindReset.update(state.text("kind"));
    this.load(this.coverage, "coverage", MOST_COVERAGE_ROWS, (table) => coverageOf(table, report));
    this.load(this.overview, "overview", 1, overviewOf);
    this.load(this.findings, "findings", MOST_FINDINGS, (table) => findingsOf(table, state));
    this.chart.update();
    const ranks = new Set(report.facts.processes.flatMap(({ rank }) => rank ?? []));
    for (const { card, section, panel } of this.cards) {
      section.hidden =
        !card.needs.some((table) => report.has(table)) ||
        (card.needsRanks === true && ranks.size < 2) ||
        (card.needsLane !== undefined && !report.lanes.some(card.needsLane));
      if (section.hidden) continue;
      if (card.report === "heat-map") {
        this.load(panel, card.report, MOST_HEAT_CELLS, (table) => this.heatMap.show(table));
        continue;
      }
      this.load(panel, card.report, TOP_ROWS, (table) => this.contentsOf(card, table));
    }
  }

  leave(): void {
    for (const panel of [
      this.findings,
      this.overview,
      this.coverage,
      ...this.cards.map((each) => each.panel),
    ]) {
      panel.stop();
    }
  }
}
