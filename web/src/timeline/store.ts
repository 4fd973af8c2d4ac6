/**
 * Caches the cells of the visible lanes. One request runs at a time, and the old cells stay on
 * screen until it returns.
 */
import type { CellsRequest } from "../api/backend";
import type { LaneCells } from "../api/cells";
import { isInstant } from "../api/lanes";
import type { Span } from "../api/types";
import type { App } from "../app";
import type { Lane, Report } from "../report";
import type { Scale } from "../ui/scale";
import { isMean, LONGEST_POLL_NS } from "./readings";

/**
 * The most pixels that a bucket spans. Bucket widths are powers of two, so a bucket may span as few
 * as half this many.
 */
const PIXELS_PER_BUCKET = 3;
/**
 * The share of the view's width that is fetched on either side, so that a small pan needs no
 * request.
 */
const MARGIN = 0.25;
export const MOST_KEPT_LANES = 300;
const RETRY_MS = 1500;

interface Held extends LaneCells, Span {
  askedBucket: number;
  isRough: boolean;
  report: Report;
}

/**
 * Returns how far past the view's end to fetch. Some events cover the time before their timestamp,
 * so a later event may extend into the view.
 */
function reachOf(lane: Lane, report: Report): number {
  if (isMean(lane, report)) return LONGEST_POLL_NS;
  return isInstant(lane) ? lane.total_ns / lane.count : 0;
}

export class Store {
  isLoading = false;
  failure: unknown = null;
  private readonly held = new Map<number, Held>();
  private work: AbortController | null = null;

  /** With a `text`, the store holds only the events that a search for that text finds. */
  constructor(
    private readonly app: App,
    private readonly onChange: () => void,
    readonly text = "",
  ) {}

  cellsOf(lane: Lane): LaneCells | undefined {
    const held = this.held.get(lane.id);
    return held?.report === this.app.report ? held : undefined;
  }

  stop(): void {
    this.work?.abort();
    this.isLoading = false;
  }

  /** Starts a request if any of the lanes lacks what this view needs. */
  ensure(lanes: Lane[], scale: Scale): void {
    if (this.isLoading) return;
    const { span, nsPerPixel } = scale;
    const bucket = 2 ** Math.floor(Math.log2(Math.max(nsPerPixel * PIXELS_PER_BUCKET, 1)));
    const suits = (held: Held | undefined): boolean =>
      held?.report === this.app.report &&
      held.from <= span.from &&
      held.to >= span.to &&
      held.askedBucket === bucket;
    const lacking = lanes.filter(({ id }) => !suits(this.held.get(id)));
    const rough = lanes.filter(({ id }) => this.held.get(id)?.isRough);
    if (lacking.length + rough.length === 0) return;
    if (this.held.size > MOST_KEPT_LANES) {
      const inView = new Set(lanes.map(({ id }) => id));
      for (const id of this.held.keys()) if (!inView.has(id)) this.held.delete(id);
    }
    const margin = (span.to - span.from) * MARGIN;
    const [from, to] = [Math.floor(span.from - margin), Math.ceil(span.to + margin)];
    const view = { from, to, bucket, exact: lacking.length === 0, text: this.text || null };
    void this.load(lacking.length > 0 ? lacking : rough, view);
  }

  private async ask(
    lanes: Lane[],
    view: Omit<CellsRequest, "lanes">,
    signal: AbortSignal,
  ): Promise<[number, Held][]> {
    const { backend, report } = this.app;
    const { from, to, bucket, exact } = view;
    if (lanes.length === 0) return [];
    const reach = Math.ceil(lanes.reduce((most, lane) => Math.max(most, reachOf(lane, report)), 0));
    const request = { ...view, lanes: lanes.map(({ id }) => id), to: to + reach };
    const { byLane, isCoarser, warnings } = await backend.cells(report.facts, request, signal);
    const about = { from, to, askedBucket: bucket, isRough: isCoarser && !exact, report };
    this.app.warn(warnings);
    return lanes.map(({ id }) => [id, { ...(byLane.get(id) ?? { bucket, cells: [] }), ...about }]);
  }

  private async load(lanes: Lane[], view: Omit<CellsRequest, "lanes">): Promise<void> {
    const { report } = this.app;
    const { signal } = (this.work = new AbortController());
    // Fetch counters of means separately. They need seconds of data past the view's end, which
    // would be expensive for the densest lanes.
    const groups = [true, false].map((is) => lanes.filter((lane) => isMean(lane, report) === is));
    let failure: unknown = null;
    this.isLoading = true;
    try {
      const answers = await Promise.all(groups.map((group) => this.ask(group, view, signal)));
      for (const [id, held] of answers.flat()) this.held.set(id, held);
    } catch (error) {
      // Another tab may have made the server load a newer version of the report. This tab will
      // learn of that version shortly.
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      failure = report === this.app.report ? error : null;
    }
    if (signal.aborted) return;
    [this.failure, this.isLoading] = [failure, false];
    this.onChange();
  }
}
