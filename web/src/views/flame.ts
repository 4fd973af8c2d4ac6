/** The call tree as a flame graph that hangs from its root. */
import type { App, View } from "../app";
import { drawBox, fillOf, type Pen, Surface } from "../ui/canvas";
import { button, el, fill, pointIn, searchBox } from "../ui/dom";
import { cellText, count, percent } from "../ui/format";
import { emptyState, notes, Panel } from "../ui/panel";
import { hideTooltip, showTooltip } from "../ui/tooltip";
import { buildTree, type FlameTree, type Frame, matchingTotal } from "./flame-tree";

const MOST_FRAMES = 20_000;
const ROW = 20;
/** Browsers refuse a taller canvas. */
const MOST_ROWS = 500;
const NARROWEST_PIXELS = 0.25;

interface Box {
  frame: Frame;
  left: number;
  right: number;
  top: number;
}

export class FlameView implements View {
  readonly element = el("div", { class: "content flame" });
  private readonly panel = new Panel();
  private readonly surface = new Surface((pen) => this.paint(pen));
  private readonly search = searchBox("Find a function", (match) => this.app.state.set({ match }));
  private readonly matches = new Panel();
  private readonly line = el("div", { class: "status-line", "aria-live": "polite" });
  private readonly zoomOut = button("Zoom out", () => this.app.state.set({ focus: null }));
  private readonly directions = ["Top-down", "Inverted"].map((label, inverted) =>
    button(label, () => this.app.state.set({ inverted: inverted || null, focus: null })),
  );
  private tree: FlameTree | null = null;
  private treesBuilt = 0;
  private boxes: Box[] = [];
  private cursor: Frame | null = null;

  constructor(private readonly app: App) {
    const { canvas } = this.surface;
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
    canvas.tabIndex = 0;
    canvas.setAttribute("role", "application");
    canvas.setAttribute("aria-label", "Flame graph; the arrow keys move through it");
    canvas.addEventListener("pointermove", (event) => {
      const frame = this.frameAt(event);
      if (frame) showTooltip(event, frame.name, ...this.factsOf(frame));
      else hideTooltip();
    });
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("click", (event) => this.zoomTo(this.frameAt(event)));
    canvas.addEventListener("keydown", (event) => this.onKey(event));
  }

  private get isInverted(): boolean {
    return this.app.state.text("inverted") !== null;
  }

  private get wanted(): string {
    return this.app.state.text("match")?.toLowerCase() ?? "";
  }

  private get focus(): Frame | undefined {
    const id = this.app.state.text("focus");
    return this.tree?.frames.find((frame) => frame.id === id) ?? this.tree?.root;
  }

  private share(weight: number): string {
    const amount = cellText(weight, this.tree?.style ?? "count");
    return `${amount} (${percent((100 * weight) / (this.tree?.root.total ?? 1))})`;
  }

  private factsOf({ total, self, module, parent }: Frame): string[] {
    const own = parent && !this.isInverted ? `Self ${this.share(self)}` : "";
    return [`Total ${this.share(total)}`, own, module].filter(Boolean);
  }

  private frameAt(event: MouseEvent): Frame | undefined {
    const { x, y } = pointIn(this.surface.canvas, event);
    const holds = ({ left, right, top }: Box): boolean =>
      x >= left && x <= right && y >= top && y < top + ROW;
    return this.boxes.find(holds)?.frame;
  }

  private zoomTo(frame: Frame | undefined): void {
    if (!frame) return;
    this.cursor = frame;
    this.app.state.set({ focus: frame.id });
  }

  private onKey(event: KeyboardEvent): void {
    const frame = this.cursor ?? this.focus;
    const siblings = frame?.parent?.children ?? [];
    const index = frame ? siblings.indexOf(frame) : 0;
    const moves: Record<string, Frame | null | undefined> = {
      ArrowUp: frame?.parent,
      ArrowDown: frame?.children[0],
      ArrowLeft: siblings[index - 1],
      ArrowRight: siblings[index + 1],
    };
    if (event.key === "Enter") this.zoomTo(frame);
    else if (event.key === "Escape") this.zoomTo(this.tree?.root);
    else if (!(event.key in moves)) return;
    event.preventDefault();
    const next = moves[event.key];
    if (!next) return;
    const box = this.boxes.find((each) => each.frame === next);
    this.cursor = next;
    if (box) this.panel.element.scrollTop = box.top - this.panel.element.clientHeight / 2;
    else this.zoomTo(next);
    this.show();
  }

  private layOut(focus: Frame, width: number): Box[] {
    const pixels = width / focus.total;
    const firstDepth = Math.max(focus.depth - MOST_ROWS / 2, 0);
    const boxes: Box[] = [];
    const add = (frame: Frame, left: number, right: number): void => {
      boxes.push({ frame, left, right, top: (frame.depth - firstDepth) * ROW });
    };
    for (let above = focus.parent; above && above.depth >= firstDepth; above = above.parent) {
      add(above, 0, width);
    }
    for (let pending = [focus], frame; (frame = pending.pop());) {
      const left = (frame.offset - focus.offset) * pixels;
      if (frame.total * pixels < NARROWEST_PIXELS || frame.depth - firstDepth >= MOST_ROWS)
        continue;
      add(frame, left, left + frame.total * pixels);
      pending.push(...frame.children);
    }
    return boxes;
  }

  private paint(pen: Pen): void {
    const { context, colors } = pen;
    const { focus, wanted } = this;
    this.boxes = focus ? this.layOut(focus, pen.width) : [];
    this.surface.canvas.style.height = `${Math.max(0, ...this.boxes.map(({ top }) => top)) + ROW}px`;
    for (const { frame, left, right, top } of this.boxes) {
      const isAbove = !frame.parent || frame.depth < (focus?.depth ?? 0);
      const color = isAbove ? colors.faded : fillOf(pen, frame.name, wanted);
      drawBox(pen, [left, right], [top, ROW - 1], color, frame.name);
    }
    const marked = this.boxes.find(({ frame }) => frame === this.cursor);
    if (!marked) return;
    context.strokeStyle = colors.text;
    context.lineWidth = 2;
    context.strokeRect(marked.left + 1, marked.top + 1, marked.right - marked.left - 2, ROW - 3);
  }

  private async describeMatches(
    tree: FlameTree,
    wanted: string,
    signal: AbortSignal,
  ): Promise<string> {
    const { backend, state } = this.app;
    const exact = tree.isCut ? await backend.share(wanted, state.filter, signal) : null;
    const weight = Number(exact ?? matchingTotal(tree, wanted));
    if (tree.isCut && exact === null) return `At least ${this.share(weight)} matches`;
    return weight ? `${this.share(weight)} matches` : "No function matches";
  }

  private show(): void {
    const { tree, wanted, focus } = this;
    const frame = this.cursor ?? focus;
    this.matches.show([wanted, this.treesBuilt], 0, async (signal) => [
      tree && wanted && (await this.describeMatches(tree, wanted, signal)),
    ]);
    this.zoomOut.disabled = focus === tree?.root;
    if (frame)
      fill(this.line, el("b", {}, frame.name), el("span", {}, this.factsOf(frame).join(" · ")));
    else fill(this.line);
    this.surface.redraw();
  }

  update(): void {
    const { backend, state, report, tablesVersion } = this.app;
    const name = this.isInverted ? "bottom-up" : "top-down";
    const request = { ...state.filter, report: name, limit: MOST_FRAMES };
    for (const [i, element] of this.directions.entries()) {
      element.setAttribute("aria-pressed", `${i === Number(this.isInverted)}`);
    }
    this.search.value = state.text("match") ?? "";
    this.show();
    this.panel.show(request, tablesVersion, async (signal) => {
      const table = await backend.stats(request, signal);
      const cut = `Only the ${count(MOST_FRAMES)} heaviest calls are drawn. A shorter span shows more.`;
      this.tree = table.rows.length > 0 ? buildTree(table) : null;
      this.treesBuilt++;
      this.cursor = this.tree?.frames.find(({ id }) => id === this.cursor?.id) ?? null;
      this.show();
      if (this.tree) {
        return [
          ...notes([...table.warnings, ...(table.has_more ? [cut] : [])]),
          this.surface.canvas,
        ];
      }
      return report.has("samples") || report.has("heap_sites")
        ? [emptyState("No samples here", "Try without the filters above.")]
        : [emptyState("This report has no samples", "The summary tells what was collected.")];
    });
  }

  leave(): void {
    this.matches.stop();
    this.panel.stop();
  }
}
