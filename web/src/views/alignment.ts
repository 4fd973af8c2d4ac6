/** One iteration of each run on one scale, from their starts. */
import { recordsOf } from "../api/backend";
import type { Table } from "../api/types";
import { drawBox, fillOf, type Pen, Surface } from "../ui/canvas";
import { onDrag, pointIn } from "../ui/dom";
import { duration, quantity } from "../ui/format";
import { drawTicks, Scale } from "../ui/scale";
import { hideTooltip, showTooltip } from "../ui/tooltip";

const ROW = 18;
const RULER = 22;
const LABEL = 16;
const DEEPEST = 12;
const MOST_LANES = 24;
const ZOOM_PER_PIXEL = 0.002;

interface Piece {
  name: string;
  run: string;
  lane: string;
  start: number;
  end: number;
  depth: number;
  top: number;
}

interface Label {
  text: string;
  top: number;
  /** Of a run's whole iteration. */
  length?: number;
}

/** Samples of one function that follow each other make one box, which has room for its name. */
function joinSamples(pieces: Piece[]): Piece[] {
  const joined: Piece[] = [];
  for (const piece of pieces) {
    const last = joined.at(-1);
    const isNext =
      last?.lane === piece.lane && piece.start - last.end < (piece.end - piece.start) / 2;
    if (isNext && last.name === piece.name && piece.lane.startsWith("Samples"))
      last.end = piece.end;
    else joined.push(piece);
  }
  return joined;
}

export class Alignment {
  private readonly surface = new Surface((pen) => this.paint(pen));
  private pieces: Piece[] = [];
  private labels: Label[] = [];
  private longest = 1;
  private span = { from: 0, to: 1 };
  private hovered: Piece | undefined;
  /** Of the iterations that are shown, by run. */
  readonly numbers = new Map<string, string>();

  constructor() {
    const { canvas } = this.surface;
    canvas.className = "alignment";
    canvas.setAttribute("role", "img");
    canvas.addEventListener("pointermove", (event) => this.hover(event));
    canvas.addEventListener("pointerleave", () => this.hover(null));
    canvas.addEventListener("dblclick", () => this.setSpan(0, this.longest));
    canvas.addEventListener("wheel", (event) => this.zoom(event), { passive: false });
    onDrag(canvas, (startX) => {
      const { span, scale } = this;
      const move = (x: number): void =>
        this.setSpan(span.from + (startX - x) * scale.nsPerPixel, span.to - span.from);
      return { move, end: () => undefined };
    });
  }

  get canvas(): HTMLCanvasElement {
    return this.surface.canvas;
  }

  private get scale(): Scale {
    return new Scale(this.span, this.surface.width);
  }

  redraw(): void {
    this.surface.redraw();
  }

  private setSpan(from: number, length: number): void {
    const kept = Math.min(Math.max(length, 100), this.longest);
    const start = Math.min(Math.max(from, 0), this.longest - kept);
    this.span = { from: start, to: start + kept };
    this.redraw();
  }

  private zoom(event: WheelEvent): void {
    if (event.shiftKey) return;
    const at = this.scale.time(pointIn(this.canvas, event).x);
    const factor = Math.exp(event.deltaY * ZOOM_PER_PIXEL);
    event.preventDefault();
    this.setSpan(at - (at - this.span.from) * factor, (this.span.to - this.span.from) * factor);
  }

  /** Returns the top of what follows. */
  private placeLanes(pieces: Piece[], top: number): number {
    const lanes = new Map<string, Piece[]>();
    for (const piece of pieces) {
      if (!lanes.get(piece.lane)?.push(piece)) lanes.set(piece.lane, [piece]);
    }
    for (const [text, members] of [...lanes].slice(0, MOST_LANES)) {
      const least = members.reduce((depth, piece) => Math.min(depth, piece.depth), Infinity);
      const shown = members.filter(({ depth }) => depth - least < DEEPEST);
      this.labels.push({ text, top });
      for (const piece of shown) piece.top = top + LABEL + (piece.depth - least) * ROW;
      this.pieces.push(...shown);
      top = shown.reduce((most, piece) => Math.max(most, piece.top), top) + ROW + 2;
    }
    if (lanes.size > MOST_LANES)
      this.labels.push({ text: `and ${quantity(lanes.size - MOST_LANES, "more row")}`, top });
    return top + ROW;
  }

  show(table: Table): void {
    const rows = recordsOf(table);
    let top = RULER;
    [this.pieces, this.labels, this.hovered] = [[], [], undefined];
    for (const whole of rows.filter(({ lane }) => lane === null)) {
      const [run, length] = [`${whole.run}`, Number(whole.duration_ns)];
      const pieces = rows
        .filter((row) => row.run === run && row.lane !== null)
        .map((row) => ({
          name: `${row.name ?? "[unknown]"}`,
          run,
          lane: `${row.lane}`,
          start: Number(row.offset_ns),
          end: Number(row.offset_ns) + Number(row.duration_ns),
          depth: Number(row.depth),
          top: 0,
        }));
      this.numbers.set(run, `${whole.iteration ?? ""}`);
      this.labels.push({
        text: `${run === "before" ? "Before" : "After"}: iteration ${whole.iteration ?? ""}, ${duration(length)}`,
        top,
        length,
      });
      top = this.placeLanes(joinSamples(pieces), top + ROW + 4);
    }
    this.longest = Math.max(1, ...this.labels.map(({ length }) => length ?? 0)) * 1.02;
    this.canvas.style.height = `${top}px`;
    this.canvas.setAttribute(
      "aria-label",
      this.labels.flatMap(({ text, length }) => (length === undefined ? [] : text)).join("; "),
    );
    this.setSpan(0, this.longest);
  }

  /** All of one name in one run's iteration. */
  private totalOf({ name, lane }: Piece, run: string): string {
    const kind = lane.split(" ")[0] ?? "";
    const alike = this.pieces.filter(
      (piece) => piece.run === run && piece.name === name && piece.lane.startsWith(kind),
    );
    const total = alike.reduce((sum, { start, end }) => sum + end - start, 0);
    return alike.length > 0 ? `${duration(total)} in ${quantity(alike.length, "event")}` : "none";
  }

  private hover(event: MouseEvent | null): void {
    const { x, y } = event ? pointIn(this.canvas, event) : { x: NaN, y: NaN };
    const { scale } = this;
    const piece = this.pieces.find(
      ({ start, end, top }) =>
        y >= top && y < top + ROW && x >= scale.x(start) - 1 && x <= scale.x(end) + 1,
    );
    if (piece?.name !== this.hovered?.name) this.redraw();
    this.hovered = piece;
    if (!event || !piece) return hideTooltip();
    showTooltip(
      event,
      piece.name,
      `This one ${duration(piece.end - piece.start)}`,
      `Before ${this.totalOf(piece, "before")}`,
      `After ${this.totalOf(piece, "after")}`,
    );
  }

  private paint(pen: Pen): void {
    const { context, colors, width, height } = pen;
    const { scale, hovered } = this;
    drawTicks(pen, scale, 0, height);
    for (const { text, top, length } of this.labels) {
      if (length !== undefined) {
        context.fillStyle = colors.accent;
        context.fillRect(0, top, Math.min(scale.x(length), width), ROW);
      }
      context.fillStyle =
        length === undefined ? colors.muted : scale.x(length) > 220 ? colors.surface : colors.text;
      context.fillText(text, 4, top + ROW / 2);
    }
    for (const { name, start, end, top } of this.pieces) {
      if (end < scale.span.from || start > scale.span.to) continue;
      const color = hovered && hovered.name !== name ? colors.faded : fillOf(pen, name, "");
      drawBox(pen, [scale.x(start), scale.x(end)], [top, ROW - 1], color, name);
    }
  }
}
