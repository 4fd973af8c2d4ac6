/** The view that shows the call tree as a flame graph. */
import type { Filter } from "../api/types";
import type { App, View } from "../app";
import { DEVICE_IDLE } from "../kinds";
import { fillOf } from "../ui/canvas";
import { caseFold } from "../ui/case-fold";
import { button, el, fill, searchBox } from "../ui/dom";
import { cellText, count, percent } from "../ui/format";
import { absenceOf, emptyState, notes, Panel } from "../ui/panel";
import { FlameGraph } from "./flame-graph";
import { buildTree, type FlameTree, type Frame, matchingTotal } from "./flame-tree";

const MOST_FRAMES = 20_000;

export class FlameView implements View {
  readonly element = el("div", { class: "content flame" });
  readonly followsKind = true;
  private readonly panel = new Panel(() => this.showTree(null));
  private readonly graph: FlameGraph;
  private readonly search = searchBox("Find a function", (match) => this.app.state.set({ match }));
  private readonly matches = new Panel();
  private readonly line = el("div", { class: "status-line", "aria-live": "polite" });
  private readonly zoomOut = button("Zoom out", () => this.app.state.set({ focus: null }));
  private readonly directions = ["Top-down", "Inverted"].map((label, inverted) =>
    button(label, () => this.app.state.set({ inverted: inverted || null, focus: null })),
  );
  private treesBuilt = 0;

  constructor(private readonly app: App) {
    const choice = el("div", { class: "segments" }, ...this.directions);
    const bar = el(
      "div",
      { class: "toolbar" },
      choice,
      this.search,
      this.matches.element,
      this.zoomOut,
    );
    this.matches.element.className = "muted title";
    this.matches.element.setAttribute("role", "status");
    fill(this.element, bar, this.panel.element, this.line);
    this.graph = new FlameGraph(app.state, {
      frame: this.panel.element,
      colorOf: (pen, frame) => fillOf(pen, frame.name, this.wanted),
      factsOf: (frame) => this.factsOf(frame),
      onMove: () => this.show(),
    });
  }

  private get isInverted(): boolean {
    return this.app.state.text("inverted") !== null;
  }

  private get wanted(): string {
    return caseFold(this.app.state.text("match") ?? "");
  }

  private get tree(): FlameTree | null {
    return this.graph.tree;
  }

  /** If the report has no samples, shows device idle time instead. */
  private get filter(): Filter {
    const { state, report } = this.app;
    const hasOthers = report.has("samples") || report.has("heap_sites");
    return {
      ...state.filter,
      kind: state.text("kind") ?? (report.hasDeviceWork && !hasOthers ? DEVICE_IDLE : null),
    };
  }

  private share(weight: number): string {
    const amount = cellText(weight, this.tree?.style ?? "count");
    return `${amount} (${percent((100 * weight) / (this.tree?.root.total ?? 1))})`;
  }

  private factsOf({ total, self, module, parent }: Frame): string[] {
    const own = parent && !this.isInverted ? `Self ${this.share(self)}` : "";
    return [`Total ${this.share(total)}`, own, module].filter(Boolean);
  }

  private async describeMatches(
    tree: FlameTree,
    wanted: string,
    signal: AbortSignal,
  ): Promise<string> {
    const { backend } = this.app;
    const exact = tree.isCut ? await backend.share(wanted, this.filter, signal) : null;
    const weight = Number(exact ?? matchingTotal(tree, wanted));
    if (tree.isCut && exact === null) return `At least ${this.share(weight)} matches`;
    return weight ? `${this.share(weight)} matches` : "No function matches";
  }

  private show(): void {
    const { tree, wanted } = this;
    const { focus, current: frame } = this.graph;
    this.matches.show([wanted, tree !== null], this.treesBuilt, async (signal) => [
      tree && wanted && (await this.describeMatches(tree, wanted, signal)),
    ]);
    this.zoomOut.disabled = focus === tree?.root;
    if (frame)
      fill(this.line, el("b", {}, frame.name), el("span", {}, this.factsOf(frame).join(" · ")));
    else fill(this.line);
    this.graph.redraw();
  }

  private showTree(tree: FlameTree | null): void {
    this.graph.tree = tree;
    this.treesBuilt++;
    this.show();
  }

  update(): void {
    const { backend, state, tablesVersion } = this.app;
    const name = this.isInverted ? "bottom-up" : "top-down";
    const request = { ...this.filter, report: name, limit: MOST_FRAMES };
    for (const [i, element] of this.directions.entries()) {
      element.setAttribute("aria-pressed", `${i === Number(this.isInverted)}`);
    }
    this.search.value = state.text("match") ?? "";
    this.show();
    this.panel.show(request, tablesVersion, async (signal) => {
      const table = await backend.stats(request, signal);
      const cut = `Only the ${count(MOST_FRAMES)} heaviest calls are drawn. A shorter span shows more.`;
      signal.throwIfAborted();
      this.showTree(table.rows.length > 0 ? buildTree(table) : null);
      if (this.tree) {
        return [...notes([...table.warnings, ...(table.has_more ? [cut] : [])]), this.graph.canvas];
      }
      const title = request.kind === DEVICE_IDLE ? "No device was idle here" : "No samples here";
      const waited = table.kind === "cpu" && (await this.wayToWaits(signal));
      return [...notes(table.warnings), waited || absenceOf(table, title)];
    });
  }

  /** A link to the waits, or null if the selection has none. */
  private async wayToWaits(signal: AbortSignal): Promise<HTMLElement | null> {
    const { backend, state } = this.app;
    if (!backend.offersKind("wait")) return null;
    const request = { ...state.filter, kind: null, report: "waits", limit: 1 };
    if ((await backend.stats(request, signal)).rows.length === 0) return null;
    const empty = emptyState("No CPU time here", "The threads only waited.");
    empty.append(button("Show the waits", () => state.set({ kind: "wait", focus: null })));
    return empty;
  }

  leave(): void {
    this.matches.stop();
    this.panel.stop();
  }
}
