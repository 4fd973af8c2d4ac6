/** One iteration of each run on one scale, from their starts. */
import { recordsOf } from "../api/backend";
import type { Fields, Table } from "../api/types";
import { drawBox, fillOf, type Pen, Surface } from "../ui/canvas";
import { onDrag, pointIn } from "../ui/dom";
import { duration, quantity } from "../ui/format";
import { drawTicks, Scale } from "../ui/scale";
import { hideTooltip, showTooltip } from "../ui/tooltip";

const ROW = 18;
const RULER = 22;
const LABEL = 16;
const DEEPEST = 8;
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

const TITLES: Record<string, string | undefined> = { before: "Before", after: "After" };

function pieceOf({ name, run, lane, offset_ns, duration_ns, depth }: Fields): Piece {
  const start = Number(offset_ns);
  return {
    name: `${name ?? "[unknown]"}`,
    run: `${run}`,
    lane: `${lane}`,
    start,
    end: start + Number(duration_ns),
    depth: Number(depth),
    top: 0,
  };
}

const kindOf = (lane: string): string => lane.split(/\W/)[0] ?? "";

/** Threads have other numbers in each run, so lanes of a kind are paired in their order. */
function pairLanes(pieces: Piece[]): Piece[][][] {
  const lanes = new Map<string, Piece[]>();
  const counts = new Map<string, number>();
  const pairs = new Map<string, Piece[][]>();
  for (const piece of pieces) {
    if (lanes.get(`${piece.run} ${piece.lane}`)?.push(piece)) continue;
    const [lane, kind] = [[piece], kindOf(piece.lane)];
    const place = counts.get(`${piece.run} ${kind}`) ?? 0;
    lanes.set(`${piece.run} ${piece.lane}`, lane);
    counts.set(`${piece.run} ${kind}`, place + 1);
    pairs.set(`${kind} ${place}`, [...(pairs.get(`${kind} ${place}`) ?? []), lane]);
  }
  return [...pairs.values()];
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
    if (!event.ctrlKey && !event.metaKey) return;
    const at = this.scale.time(pointIn(this.canvas, event).x);
    const factor = Math.exp(event.deltaY * ZOOM_PER_PIXEL);
    event.preventDefault();
    this.setSpan(at - (at - this.span.from) * factor, (this.span.to - this.span.from) * factor);
  }

  /** Returns the top of what follows. */
  private placeLane(pieces: Piece[], top: number): number {
    const { run = "", lane = "" } = pieces[0] ?? {};
    const least = pieces.reduce((depth, piece) => Math.min(depth, piece.depth), Infinity);
    const shown = pieces.filter(({ depth }) => depth - least < DEEPEST);
    const cut = shown.length < pieces.length ? `, its outer ${DEEPEST} levels` : "";
    this.labels.push({ text: `${TITLES[run]}: ${lane}${cut}`, top });
    for (const piece of shown) piece.top = top + LABEL + (piece.depth - least) * ROW;
    this.pieces.push(...shown);
    return shown.reduce((most, piece) => Math.max(most, piece.top), top) + ROW + 2;
  }

  show(table: Table): void {
    const rows = recordsOf(table);
    const pieces = joinSamples(rows.filter(({ lane }) => lane !== null).map(pieceOf));
    const pairs = pairLanes(pieces);
    let top = RULER;
    [this.pieces, this.labels, this.hovered] = [[], [], undefined];
    for (const { run, iteration, name, duration_ns } of rows.filter(({ lane }) => lane === null)) {
      const length = Number(duration_ns);
      const rank = name ? ` of ${name}` : "";
      const lack = pieces.some((piece) => piece.run === run) ? "" : ", with no recorded event";
      const text = `${TITLES[`${run}`]}: iteration ${iteration ?? ""}${rank}, ${duration(length)}${lack}`;
      this.numbers.set(`${run}`, `${iteration ?? ""}`);
      this.labels.push({ text, top, length });
      top += ROW + 2;
    }
    for (const pair of pairs.slice(0, MOST_LANES))
      top = pair.reduce((next, lane) => this.placeLane(lane, next), top + LABEL / 2);
    if (pairs.length > MOST_LANES)
      this.labels.push({ text: `and ${quantity(pairs.length - MOST_LANES, "more row")}`, top });
    this.longest = Math.max(1, ...this.labels.map(({ length }) => length ?? 0)) * 1.02;
    this.canvas.style.height = `${top + ROW}px`;
    this.canvas.setAttribute(
      "aria-label",
      this.labels.flatMap(({ text, length }) => (length === undefined ? [] : text)).join("; "),
    );
    this.setSpan(0, this.longest);
  }

  /** All of one name in one run's iteration. One that lies within another adds nothing. */
  private totalOf({ name, lane }: Piece, run: string): string {
    const ends = new Map<string, number>();
    let [total, count] = [0, 0];
    for (const piece of this.pieces) {
      if (piece.run !== run || piece.name !== name || kindOf(piece.lane) !== kindOf(lane)) continue;
      const from = Math.max(piece.start, ends.get(piece.lane) ?? -Infinity);
      if (piece.end <= from) continue;
      [total, count] = [total + piece.end - from, count + 1];
      ends.set(piece.lane, piece.end);
    }
    return count > 0 ? `${duration(total)} in ${quantity(count, "event")}` : "none";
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
        context.fillStyle = colors.faded;
        context.fillRect(0, top, Math.min(scale.x(length), width), ROW);
      }
      context.fillStyle = length === undefined ? colors.muted : colors.text;
      context.fillText(text, 4, top + ROW / 2);
    }
    for (const { name, start, end, top } of this.pieces) {
      if (end < scale.span.from || start > scale.span.to) continue;
      const color = hovered && hovered.name !== name ? colors.faded : fillOf(pen, name, "");
      drawBox(pen, [scale.x(start), scale.x(end)], [top, ROW - 1], color, name);
    }
  }
}
