/**
 * An overview strip of the whole run. Dragging on it zooms the timeline, or selects a span in the
 * other views.
 */
import type { CellsAnswer } from "../api/cells";
import { isWait } from "../api/lanes";
import type { Span } from "../api/types";
import type { App } from "../app";
import type { Lane, Report } from "../report";
import { type Pen, Surface } from "./canvas";
import { type Drag, el, fill, onDrag } from "./dom";
import { drawGaps, drawSelection, drawTicks, Scale } from "./scale";

const BINS = 500;
const MOST_CELLS = 60_000;
const LABEL_HEIGHT = 17;

interface Series {
  name: string;
  lanes: Lane[];
  /** The busy time in each bin. */
  bins: Float64Array;
}

function chooseSeries({ lanes }: Report): Series[] {
  const first = (...choices: [string, (lane: Lane) => boolean][]): Series[] => {
    for (const [name, test] of choices) {
      const found = lanes.filter(test);
      if (found.length === 0) continue;
      return [{ name, lanes: found, bins: new Float64Array(BINS) }];
    }
    return [];
  };
  return [
    ...first(
      ["CPU", (lane) => lane.state === "running"],
      ["Samples", (lane) => lane.table === "samples" && !isWait(lane)],
      ["Ranges", (lane) => lane.table === "ranges" && lane.style !== "summary"],
      ["Calls", (lane) => lane.table === "calls" && lane.api !== "wait"],
    ),
    ...first(["Devices", (lane) => lane.table === "kernels" || lane.table === "transfers"]),
  ];
}

/** Returns the bucket width to request: one bin, or wider if that would give too many cells. */
function chooseBucket(lanes: Lane[], span: Span): number {
  const cellsAt = (bucket: number): number =>
    lanes.reduce(
      (sum, lane) => sum + Math.min(lane.count, (lane.end_ns - lane.start_ns) / bucket),
      0,
    );
  let bucket = Math.ceil(new Scale(span, BINS).nsPerPixel);
  while (cellsAt(bucket) > MOST_CELLS) bucket *= 2;
  return bucket;
}

function spread(bins: Float64Array, scale: Scale, { from, to }: Span, amount: number): void {
  const [left, right] = [scale.x(from), scale.x(Math.max(to, from + 1))];
  for (let bin = Math.max(Math.floor(left), 0); bin < Math.min(right, BINS); bin++) {
    const share = (Math.min(right, bin + 1) - Math.max(left, bin)) / (right - left);
    bins[bin] = (bins[bin] ?? 0) + amount * share;
  }
}

function addUp({ lanes, bins }: Series, answer: CellsAnswer, span: Span): void {
  const scale = new Scale(span, BINS);
  for (const lane of lanes) {
    const { cells = [] } = answer.byLane.get(lane.id) ?? {};
    for (const { start, end, total, count } of cells) {
      const to = lane.is_unfinished ? lane.horizon : end;
      const amount = lane.is_unfinished ? to - start : Math.max(total, 1);
      // A sample covers the time before its timestamp.
      spread(
        bins,
        scale,
        { from: lane.table === "samples" ? start - total / count : start, to },
        amount,
      );
    }
  }
}

export class Strip {
  readonly element: HTMLElement;
  private readonly legend = el("div", { class: "strip-legend" });
  private readonly surface = new Surface((pen) => this.paint(pen));
  private series: Series[] = [];
  private loaded: Report | null = null;
  private dragged: Span | null = null;

  constructor(private readonly app: App) {
    this.element = el("div", { class: "strip" }, this.legend, el("div", {}, this.surface.canvas));
    this.surface.canvas.setAttribute("role", "img");
    this.surface.canvas.setAttribute("aria-label", "Activity over the whole run");
    onDrag(this.surface.canvas, (x, _, event) => this.drag(x, event.shiftKey));
  }

  private get zooms(): boolean {
    return this.app.state.text("view") === "timeline";
  }

  update(): void {
    const { report } = this.app;
    this.element.hidden = report.lanes.length === 0;
    this.surface.canvas.title = this.zooms ? "Drag to zoom" : "Drag to select a span";
    this.surface.redraw();
    if (this.loaded === report) return;
    this.loaded = report;
    // The timeline shows any failure. Here a failure only leaves the strip as it was.
    this.load(report).catch(() => undefined);
  }

  private async load(report: Report): Promise<void> {
    const series = chooseSeries(report);
    const lanes = series.flatMap((each) => each.lanes);
    if (lanes.length === 0) return;
    const bucket = chooseBucket(lanes, report.span);
    const request = { ...report.span, lanes: lanes.map(({ id }) => id), bucket };
    const answer = await this.app.backend.cells(report.facts, request);
    for (const each of series) addUp(each, answer, report.span);
    this.series = series;
    fill(this.legend, ...series.map(({ name }, i) => el("span", { class: `series-${i}` }, name)));
    this.surface.redraw();
  }

  private drag(startX: number, selects: boolean): Drag {
    const { state, report } = this.app;
    const scale = new Scale(report.span, this.surface.width);
    const zooms = this.zooms && !selects;
    const shown = zooms ? state.span("left", "right") : null;
    const show = (from: number, to: number): void => {
      state.set({ left: Math.floor(from), right: Math.ceil(to) });
    };
    const slide = (from: number): void => {
      const length = shown ? shown.to - shown.from : 0;
      const left = Math.max(Math.min(from, report.span.to - length), report.span.from);
      show(left, left + length);
    };
    const holdsWindow =
      shown && startX >= scale.x(shown.from) - 3 && startX <= scale.x(shown.to) + 3;
    return {
      move: (x) => {
        if (holdsWindow) slide(shown.from + (x - startX) * scale.nsPerPixel);
        else this.dragged = scale.between(startX, x);
        this.surface.redraw();
      },
      end: (hasMoved) => {
        const { dragged } = this;
        this.dragged = null;
        if (!zooms) state.select(dragged);
        else if (dragged) show(dragged.from, dragged.to);
        else if (shown && !hasMoved) slide(scale.time(startX) - (shown.to - shown.from) / 2);
      },
    };
  }

  private paint(pen: Pen): void {
    const { context, colors, width, height } = pen;
    const { state, report } = this.app;
    const scale = new Scale(report.span, width);
    const room = (height - LABEL_HEIGHT) / Math.max(this.series.length, 1);
    drawTicks(pen, scale, 0, height);
    drawGaps(pen, scale, report.facts.gaps, LABEL_HEIGHT, height);
    for (const [i, { bins }] of this.series.entries()) {
      const floor = LABEL_HEIGHT + room * (i + 1);
      const sorted = bins.filter((busy) => busy > 0).sort();
      // Scale to a percentile, since one burst on every core would flatten all the rest.
      const peak = sorted[Math.floor(sorted.length * 0.95)] ?? 1;
      context.fillStyle = colors.fills[i] ?? colors.accent;
      for (const [bin, busy] of bins.entries()) {
        const [left, right] = [bin, bin + 1].map((edge) => Math.round((edge * width) / BINS));
        const bar = busy > 0 ? Math.max((room - 2) * Math.min(busy / peak, 1), 1) : 0;
        context.fillRect(left ?? 0, floor - bar, (right ?? 0) - (left ?? 0), bar);
      }
    }
    const marked = this.dragged ?? state.selection;
    if (marked) drawSelection(pen, scale, marked);
    const shown = this.zooms && state.span("left", "right");
    if (!shown) return;
    const [left, right] = [scale.x(shown.from), scale.x(shown.to)];
    context.fillStyle = colors.surface;
    context.globalAlpha = 0.55;
    context.fillRect(0, 0, left, height);
    context.fillRect(right, 0, width, height);
    context.globalAlpha = 1;
    context.strokeStyle = colors.text;
    context.strokeRect(left + 0.5, 0.5, Math.max(right - left - 1, 1), height - 1);
  }
}
