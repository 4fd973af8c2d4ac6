/** The view for `kymoprof diff`: the list of changes, the call tree, and two aligned iterations. */
import { type DiffRequest, recordsOf } from "../api/backend";
import type { ColumnStyle, Fields, Table, Value } from "../api/types";
import type { App, View } from "../app";
import { DEVICE_IDLE, kindTitle } from "../kinds";
import { baseName } from "../report";
import type { Pen } from "../ui/canvas";
import { button, type Child, el, fill } from "../ui/dom";
import { cellText, count, duration, measure, percent } from "../ui/format";
import { prose } from "../ui/hints";
import { emptyState, messageOf, notes, Panel } from "../ui/panel";
import { refill } from "../ui/refill";
import { TableView } from "../ui/table";
import { Alignment } from "./alignment";
import { FlameGraph } from "./flame-graph";
import { buildTree, type Frame } from "./flame-tree";

const MOST_ROWS = 20_000;
/** A change of at least this fraction gets the most saturated colour. */
const STRONG_CHANGE = 0.5;

const EACH = " / iteration";

const PARTS = { changes: "Changes", tree: "Flame graph", iteration: "Iteration" } as const;
const UNIT_STYLES: Record<string, ColumnStyle | undefined> = {
  ns: "duration",
  bytes: "bytes",
  count: "count",
  percent: "percent",
};

function amountText(value: number, unit: string): string {
  return unit === "joules" ? `${measure(value)} J` : cellText(value, UNIT_STYLES[unit] ?? "count");
}

function signed(text: string | null, value: Value | undefined): string | null {
  return Number(value) > 0 ? `+${text}` : text;
}

/**
 * Peaks, shares and the figures of iterations don't grow with a run's length, so they are not
 * divided by the number of iterations.
 */
function growsWithRun({ topic, unit }: Fields): boolean {
  return topic !== "iterations" && unit !== "percent" && !(topic === "memory" && unit === "bytes");
}

/** Shows the totals, and every row that changed by more than its noise. */
function changesOf(answer: Table, isPerIteration: boolean): Child[] {
  const sums = ["totals", "iterations", "energy"];
  const all = recordsOf(answer);
  const rows = all
    .filter(({ topic, verdict }) => verdict !== "same" || sums.includes(`${topic}`))
    .map((row) => {
      const {
        topic,
        name,
        unit,
        before,
        after,
        change,
        change_percent: share,
        noise,
        verdict,
      } = row;
      const each = isPerIteration && growsWithRun(row) ? EACH : "";
      const text = (value: Value | undefined): string | null =>
        value === null ? null : amountText(Number(value), `${unit}`) + each;
      return [
        `${topic}`,
        text(before),
        text(after),
        signed(text(change), change),
        share === null ? null : signed(percent(Number(share)), share),
        text(noise),
        `${verdict}`,
        `${name}`,
      ];
    });
  const amounts = ["before", "after", "change", "percent", "noise"].map((name) => ({
    name,
    style: "count" as const,
  }));
  const columns = [
    { name: "topic", style: "plain" as const },
    ...amounts,
    { name: "verdict", style: "plain" as const },
    { name: "name", style: "function" as const },
  ];
  const table = new TableView(
    { ...answer, columns, rows },
    { isFixed: true, rowClass: (row) => `${row.at(-2)}` },
  );
  const rest = `${count(all.length - rows.length)} more changed by no more than their noise, or by under 1% of their whole.`;
  return [table.element, all.length > rows.length && el("p", { class: "muted table-foot" }, rest)];
}

/** Warns about a run that failed or is incomplete, because such a run would look faster. */
function cautionOf(defects: string[]): Child {
  const reasons = defects.map((text) => el("li", {}, ...prose(messageOf(text))));
  const title = el("h2", {}, "This comparison may mislead");
  return (
    reasons.length > 0 &&
    el("section", { class: "caution", "aria-label": "Caution" }, title, el("ul", {}, ...reasons))
  );
}

export class CompareView implements View {
  readonly element = el("div", { class: "content flame" });
  private readonly panel = new Panel(() => this.clear());
  private readonly graph: FlameGraph;
  private readonly alignment = new Alignment(this.panel.element, () => this.show());
  /** This lies outside the panel, so that it never scrolls away. */
  private readonly caution = el("div", { role: "status" });
  private readonly scope = el("span");
  private readonly line = el("div", { class: "status-line", "aria-live": "polite" });
  private readonly parts = Object.entries(PARTS).map(([part, title]) => ({
    part,
    element: button(title, () => this.app.state.set({ part, focus: null })),
  }));
  private readonly each = button("Per iteration", () =>
    this.app.state.set({ each: this.app.state.text("each") ? null : 1 }),
  );
  private readonly widths = ["before", "after"].map((run) =>
    button(`Widths of ${run}`, () => this.app.state.set({ widths: run })),
  );
  private readonly widthChoice = el("div", { class: "segments" }, ...this.widths);
  private readonly numbers = (["before", "after"] as const).map((run) => {
    const input = el("input", { type: "number", min: 0, "aria-label": `Iteration ${run}` });
    input.addEventListener("change", () => this.app.state.set({ [run]: input.value }));
    return { run, input, label: el("label", {}, `Iteration ${run} `, input) };
  });

  constructor(private readonly app: App) {
    const { baseline, title } = app.report.facts;
    const names = el(
      "div",
      { class: "title muted" },
      baseName(baseline ?? "") === baseName(title)
        ? `Before: ${baseline}. After: ${title}.`
        : `Before: ${baseName(baseline ?? "")}. After: ${baseName(title)}.`,
      this.scope,
    );
    const parts = el("div", { class: "segments" }, ...this.parts.map(({ element }) => element));
    const bar = el(
      "div",
      { class: "toolbar" },
      parts,
      names,
      this.widthChoice,
      this.each,
      ...this.numbers.map(({ label }) => label),
    );
    fill(this.element, bar, this.caution, this.panel.element, this.line);
    this.graph = new FlameGraph(app.state, {
      frame: this.panel.element,
      colorOf: (pen, frame) => this.colorOf(pen, frame),
      factsOf: (frame) => this.factsOf(frame),
      onMove: () => this.show(),
    });
  }

  get followsKind(): boolean {
    return this.part !== "iteration";
  }

  /**
   * The button shows only if there are iterations, or if the setting is on and must be turned off.
   */
  private get isPerIteration(): boolean {
    return this.part !== "iteration" && this.app.state.text("each") !== null;
  }

  private get part(): DiffRequest["part"] {
    const part = this.app.state.text("part");
    return part === "tree" || part === "iteration" ? part : "changes";
  }

  /**
   * If the report has no samples, there is no list of kinds, and the only call tree is that of
   * device idle time.
   */
  private get kind(): string | null {
    const { state, report } = this.app;
    if (report.has("samples") || report.has("heap_sites")) return state.text("kind");
    return this.part === "tree" && report.hasDeviceWork ? DEVICE_IDLE : null;
  }

  private get widthsOf(): string {
    return this.app.state.text("widths") === "before" ? "before" : "after";
  }

  private colorOf({ colors }: Pen, { row }: Frame): string {
    const [before = 0, after = 0, change = 0, noise = 0] = row.map(Number);
    if (Math.abs(change) <= noise) return colors.faded;
    const strength = Math.min(Math.abs(change) / Math.max(before, after) / STRONG_CHANGE, 1);
    return `color-mix(in srgb, ${colors.fills[change > 0 ? 1 : 0]} ${Math.round(45 + 55 * strength)}%, white)`;
  }

  private factsOf({ row }: Frame): string[] {
    const [before = 0, after = 0, change = 0, noise = 0] = row.map(Number);
    const style = this.graph.tree?.style ?? "count";
    const each = this.isPerIteration && style !== "percent" ? EACH : "";
    const text = (amount: number): string => cellText(amount, style) + each;
    const share = before > 0 ? ` (${signed(percent((100 * change) / before), change)})` : "";
    const verdict = Math.abs(change) > noise ? "beyond" : "within";
    return row.length > 0
      ? [
          `Before ${text(before)}, after ${text(after)}`,
          `${signed(text(change), change)}${share}, ${verdict} the noise of ${text(noise)}`,
        ]
      : [];
  }

  private get statusTexts(): Child[] {
    const { alignment, part } = this;
    const frame = this.graph.current;
    const [name, ...facts] =
      part === "iteration"
        ? alignment.facts
        : frame?.parent
          ? [frame.name, ...this.factsOf(frame)]
          : [];
    const hint =
      part === "iteration"
        ? "Point at an event, or use the arrow keys, to find it in both runs · W and S, or Ctrl and the wheel, zoom · A and D, or a drag, pan · 0 shows all"
        : "Orange grew, blue shrank, and grey is within its noise.";
    const isAligned = part === "iteration" && alignment.numbers.size > 0;
    return [
      name && el("b", {}, name),
      el("span", { class: "status-facts" }, name ? facts.join(" · ") : hint),
      isAligned && el("span", { class: "muted" }, `${duration(alignment.length)} in view`),
    ];
  }

  private show(): void {
    refill(this.line, ...this.statusTexts);
    this.line.hidden = this.part === "changes";
    this.graph.redraw();
    this.alignment.redraw();
  }

  private clear(): void {
    fill(this.caution);
    this.graph.tree = null;
    this.alignment.show(null, false);
  }

  private contentsOf(part: DiffRequest["part"], answer: Table, isRefresh: boolean): Child[] {
    if (answer.rows.length === 0) return [emptyState("Nothing to compare")];
    if (part === "changes") return changesOf(answer, this.isPerIteration);
    if (part === "tree") {
      this.graph.tree = buildTree(
        { ...answer, kind: this.kind ?? "cpu" },
        new RegExp(`^${this.widthsOf}`),
      );
      this.show();
      return [this.graph.canvas];
    }
    this.alignment.show(answer, isRefresh);
    for (const { run, input } of isRefresh ? [] : this.numbers) {
      if (!input.value || input !== document.activeElement)
        input.value = `${this.alignment.numbers.get(run) ?? ""}`;
    }
    return [this.alignment.canvas];
  }

  update(): void {
    const { backend, state, report, tablesVersion } = this.app;
    const { part, widthsOf, kind, isPerIteration } = this;
    const isAligned = part === "iteration";
    const request: DiffRequest = isAligned
      ? { part, limit: MOST_ROWS, before: state.number("before"), after: state.number("after") }
      : { part, limit: MOST_ROWS, kind, per_iteration: isPerIteration };
    for (const each of this.parts)
      each.element.setAttribute("aria-pressed", `${each.part === part}`);
    for (const [i, element] of this.widths.entries())
      element.setAttribute("aria-pressed", `${Boolean(i) === (widthsOf === "after")}`);
    for (const { label } of this.numbers) label.hidden = !isAligned;
    this.widthChoice.hidden = part !== "tree";
    this.each.hidden = isAligned || !(report.has("iterations") || isPerIteration);
    this.each.setAttribute("aria-pressed", `${isPerIteration}`);
    refill(
      this.scope,
      !isAligned && kind && ` Samples: ${kindTitle(kind)}.`,
      isPerIteration && " Amounts are per iteration.",
    );
    this.show();
    this.panel.show([request, widthsOf], tablesVersion, async (signal, isRefresh) => {
      // In a growing report, the median iteration keeps changing. Keep showing the iteration that
      // the user is reading.
      const shown = isRefresh && isAligned ? Object.fromEntries(this.alignment.numbers) : {};
      const answer = await backend.diff({ ...request, ...shown }, signal);
      const cut = answer.has_more ? [`Only the first ${count(MOST_ROWS)} rows are used.`] : [];
      signal.throwIfAborted();
      refill(this.caution, cautionOf(answer.defects ?? []));
      return [...notes([...answer.warnings, ...cut]), ...this.contentsOf(part, answer, isRefresh)];
    });
  }

  leave(): void {
    this.panel.stop();
  }
}
