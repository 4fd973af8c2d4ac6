/** One iteration of each run, on one scale and aligned at their starts. */
import type { Table } from "../api/types";
import { listenToMoveKeys } from "../timeline/keys";
import { drawBox, fillOf, type Pen, Surface } from "../ui/canvas";
import { hasModifier, isTyping, onDrag, pointIn, takesKeys } from "../ui/dom";
import { duration, quantity } from "../ui/format";
import { drawTicks, Scale } from "../ui/scale";
import { hideTooltip, showTooltip } from "../ui/tooltip";
import { AlignmentLayout, type Piece, ROW, runTitle } from "./alignment-layout";

const ZOOM_PER_PIXEL = 0.002;
const SHORTEST_NS = 100;
/** The margin on each side when zooming to a span, as a fraction of the span. */
const MARGIN = 0.1;

export class Alignment {
  private readonly surface = new Surface((pen) => this.paint(pen));
  private layout = new AlignmentLayout(null);
  private span = { from: 0, to: 1 };
  private hovered: Piece | undefined;
  private chosen: Piece | undefined;
  /**
   * The time that the up and down keys stay at, like a text cursor's column, even across a row of
   * long events.
   */
  private column = 0;

  /** `frame` is the element that scrolls. */
  constructor(
    private readonly frame: HTMLElement,
    private readonly onMove: () => void,
  ) {
    const { canvas } = this.surface;
    const isActive = (): boolean => takesKeys(canvas);
    canvas.className = "alignment";
    canvas.tabIndex = 0;
    canvas.setAttribute("role", "application");
    canvas.addEventListener("pointermove", (event) => this.hover(event));
    canvas.addEventListener("pointerleave", () => this.hover(null));
    canvas.addEventListener("dblclick", () => this.showAll());
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    onDrag(canvas, (startX, startY) => {
      const { span, scale } = this;
      const move = (x: number): void =>
        this.setSpan(span.from + (startX - x) * scale.nsPerPixel, span.to - span.from);
      return { move, end: (hasMoved) => hasMoved || this.choose(this.pieceAt(startX, startY)) };
    });
    listenToMoveKeys(this, () => this.anchor, isActive);
    addEventListener("keydown", (event) => {
      if (isActive() && !isTyping(event) && !hasModifier(event)) this.onKey(event);
    });
  }

  get canvas(): HTMLCanvasElement {
    return this.surface.canvas;
  }

  /** The number of the iteration that is shown for each run. */
  get numbers(): Map<string, number | null> {
    return this.layout.numbers;
  }

  /** The chosen event's name and details. Empty if no event is chosen. */
  get facts(): string[] {
    const { chosen } = this;
    if (!chosen) return [];
    return [chosen.name, `${runTitle(chosen.run)}: ${chosen.lane}`, ...this.factsOf(chosen)];
  }

  get length(): number {
    return this.span.to - this.span.from;
  }

  private get scale(): Scale {
    return new Scale(this.span, this.surface.width);
  }

  /** Zooming keeps the chosen event in view. */
  private get anchor(): number {
    if (!this.chosen) return 0.5;
    const middle = (this.chosen.start + this.chosen.end) / 2;
    return Math.min(Math.max((middle - this.span.from) / this.length, 0), 1);
  }

  redraw(): void {
    this.surface.redraw();
  }

  private setSpan(from: number, length: number): void {
    const whole = this.layout.length;
    const kept = Math.min(Math.max(length, SHORTEST_NS), whole);
    const start = Math.min(Math.max(from, 0), whole - kept);
    this.span = { from: start, to: start + kept };
    this.onMove();
  }

  private showAll(): void {
    this.setSpan(0, Infinity);
  }

  /** Zooms around `anchor`, which is a fraction of the width. */
  zoom(factor: number, anchor: number): void {
    const length = Math.max(this.length * factor, SHORTEST_NS);
    this.setSpan(this.span.from + (this.length - length) * anchor, length);
  }

  pan(fraction: number): void {
    this.setSpan(this.span.from + this.length * fraction, this.length);
  }

  private zoomToChosen(): void {
    if (!this.chosen) return;
    const length = this.chosen.end - this.chosen.start;
    this.setSpan(this.chosen.start - length * MARGIN, length * (1 + 2 * MARGIN));
  }

  private onWheel(event: WheelEvent): void {
    if (!event.ctrlKey && !event.metaKey) return;
    const anchor = pointIn(this.canvas, event).x / this.surface.width;
    event.preventDefault();
    this.zoom(Math.exp(event.deltaY * ZOOM_PER_PIXEL), anchor);
  }

  private onKey(event: KeyboardEvent): void {
    const actions: Record<string, (() => void) | false> = {
      arrowleft: () => this.step(-1, 0),
      arrowright: () => this.step(1, 0),
      arrowup: () => this.step(0, -1),
      arrowdown: () => this.step(0, 1),
      "+": () => this.zoom(0.5, this.anchor),
      "=": () => this.zoom(0.5, this.anchor),
      "-": () => this.zoom(2, this.anchor),
      f: () => this.zoomToChosen(),
      // On any other element, Enter presses a button.
      enter: event.target === this.canvas && (() => this.zoomToChosen()),
      0: () => this.showAll(),
      escape: () => (this.chosen ? this.choose(undefined) : this.showAll()),
    };
    const action = actions[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  }

  private choose(piece: Piece | undefined, column = piece?.start ?? 0): void {
    [this.chosen, this.column] = [piece, column];
    this.onMove();
  }

  /**
   * Moves sideways within the chosen event's row, or up and down to the nearest event of the next
   * row.
   */
  private step(across: number, down: number): void {
    const { chosen, span, frame } = this;
    const { pieces } = this.layout;
    const tops = [...new Set(pieces.map(({ top }) => top))].sort((a, b) => a - b);
    const top = tops[chosen ? tops.indexOf(chosen.top) + down : 0];
    const row = pieces.filter((piece) => piece.top === top);
    const time = Math.min(Math.max(this.column, span.from), span.to);
    const distance = ({ start, end }: Piece): number => Math.max(start - time, time - end + 1, 0);
    const next =
      chosen && across
        ? row[row.indexOf(chosen) + across]
        : row.toSorted((a, b) => distance(a) - distance(b))[0];
    if (!next) return;
    const above = this.canvas.getBoundingClientRect().top - frame.getBoundingClientRect().top;
    if (above + next.top < ROW || above + next.top + ROW > frame.clientHeight)
      frame.scrollTop += above + next.top - frame.clientHeight / 2;
    if (next.end < span.from || next.start > span.to)
      this.setSpan(next.start - this.length / 3, this.length);
    this.canvas.focus({ preventScroll: true });
    this.choose(next, chosen && down ? time : next.start);
  }

  /** On a refresh that shows the same iterations, keeps the zoom and the chosen event. */
  show(table: Table | null, isRefresh: boolean): void {
    const { chosen } = this;
    const { pieces, labels, height } = (this.layout = new AlignmentLayout(table));
    const isSame = (piece: Piece): boolean =>
      (["run", "lane", "start", "depth"] as const).every((key) => piece[key] === chosen?.[key]);
    [this.chosen, this.hovered] = [isRefresh ? pieces.find(isSame) : undefined, undefined];
    this.canvas.style.height = `${height}px`;
    this.canvas.setAttribute("aria-label", labels.map(({ text }) => text).join("; "));
    if (isRefresh) this.setSpan(this.span.from, this.length);
    else this.showAll();
  }

  /**
   * The total time of one name in one run's iteration. An event inside another of that name adds
   * nothing.
   */
  private totalOf({ name, kind }: Piece, run: string): string {
    const ends = new Map<string, number>();
    let [total, count] = [0, 0];
    for (const piece of this.layout.pieces) {
      if (piece.run !== run || piece.name !== name || piece.kind !== kind) continue;
      const from = Math.max(piece.start, ends.get(piece.lane) ?? -Infinity);
      if (piece.end <= from) continue;
      [total, count] = [total + piece.end - from, count + 1];
      ends.set(piece.lane, piece.end);
    }
    return count > 0 ? `${duration(total)} in ${quantity(count, "event")}` : "none";
  }

  private factsOf(piece: Piece): string[] {
    return [
      `This one ${duration(piece.end - piece.start)}`,
      `Before ${this.totalOf(piece, "before")}`,
      `After ${this.totalOf(piece, "after")}`,
    ];
  }

  private pieceAt(x: number, y: number): Piece | undefined {
    const { scale } = this;
    return this.layout.pieces.find(
      ({ start, end, top }) =>
        y >= top && y < top + ROW && x >= scale.x(start) - 1 && x <= scale.x(end) + 1,
    );
  }

  private hover(event: MouseEvent | null): void {
    const { x, y } = event ? pointIn(this.canvas, event) : { x: NaN, y: NaN };
    const piece = this.pieceAt(x, y);
    if (piece?.name !== this.hovered?.name) this.redraw();
    this.hovered = piece;
    if (event && piece) showTooltip(event, piece.name, ...this.factsOf(piece));
    else hideTooltip();
  }

  private paint(pen: Pen): void {
    const { context, colors, width, height } = pen;
    const { scale, chosen } = this;
    const marked = this.hovered ?? chosen;
    drawTicks(pen, scale, 0, height);
    for (const { text, top, length } of this.layout.labels) {
      if (length !== undefined) {
        context.fillStyle = colors.faded;
        context.fillRect(0, top, Math.min(scale.x(length), width), ROW);
      }
      context.fillStyle = length === undefined ? colors.muted : colors.text;
      context.fillText(text, 4, top + ROW / 2);
    }
    for (const { name, start, end, top } of this.layout.pieces) {
      if (end < scale.span.from || start > scale.span.to) continue;
      const color = marked && marked.name !== name ? colors.faded : fillOf(pen, name, "");
      drawBox(pen, [scale.x(start), scale.x(end)], [top, ROW - 1], color, name);
    }
    if (!chosen) return;
    const left = Math.max(scale.x(chosen.start), -2);
    const right = Math.min(scale.x(chosen.end), width + 2);
    context.strokeStyle = colors.text;
    context.lineWidth = 2;
    if (left <= right) context.strokeRect(left, chosen.top, Math.max(right - left, 1), ROW - 1);
  }
}
