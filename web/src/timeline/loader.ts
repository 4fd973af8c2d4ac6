/** Keeps the cells of the lanes in view. One request runs at a time, and old cells show meanwhile. */
import { callsOf, type Cell, type LaneCells } from "../api/cells";
import type { Span } from "../api/types";
import type { App } from "../app";
import type { Lane, Report } from "../report";
import type { Scale } from "../ui/scale";

/** A bucket is a power of two, so from half of this to all of it. */
const PIXELS_PER_BUCKET = 3;
/** Of the view's width, on either side, so that a small pan needs no request. */
const MARGIN = 0.25;
const MOST_KEPT_LANES = 300;
const MOST_TIERS = 12;
const MOST_STACK_DEPTH = 120;
/** The share of stacks that a chart is tall enough for. A few deep ones would leave it empty. */
const USUAL_STACKS = 0.85;
const RETRY_MS = 1500;

/** A cell with its place in a row, which grows a tier wherever events overlap. */
export interface Entry {
  cell: Cell;
  lane: Lane;
  bucket: number;
  /** The ends of the cell and of its lead, which for unfinished events are their lane's horizon. */
  end: number;
  leadEnd: number;
  tier: number;
}

export interface Row {
  entries: Entry[];
  /** For samples, the depth that nearly all stacks fit in. */
  tiers: number;
}

interface Held extends LaneCells, Span {
  askedBucket: number;
  isRough: boolean;
  report: Report;
}

function stackTiers(entries: Entry[]): number {
  const depths = entries.map(({ cell }) => (cell.call?.depth ?? 0) + 1).sort((a, b) => a - b);
  return Math.min(depths[Math.floor(depths.length * USUAL_STACKS)] ?? 1, MOST_STACK_DEPTH);
}

function packTiers(entries: Entry[]): number {
  const ends: number[] = [];
  for (const entry of entries.toSorted((a, b) => a.cell.leadStart - b.cell.leadStart)) {
    // Only a cell's lead is known exactly, and an overlap of less than a bucket would not show.
    const slack = entry.bucket > 1 ? entry.bucket : 0;
    const free = ends.findIndex((end) => end <= entry.cell.leadStart + slack);
    entry.tier = free >= 0 ? free : Math.min(ends.length, MOST_TIERS - 1);
    ends[entry.tier] = Math.max(ends[entry.tier] ?? -Infinity, entry.leadEnd);
  }
  return Math.max(ends.length, 1);
}

export function holdsText({ cell }: Entry, wanted: string): boolean {
  return [cell, ...callsOf(cell.call)].some(({ name }) => name.toLowerCase().includes(wanted));
}

export class Loader {
  isLoading = false;
  failure: unknown = null;
  private readonly held = new Map<number, Held>();
  private rows = new WeakMap<Lane[], Row>();
  /** Lanes are numbered anew in each version, so the last one's rows stand in under their keys. */
  private readonly lastRows = new Map<string, Row>();

  constructor(
    private readonly app: App,
    private readonly onChange: () => void,
  ) {}

  row(lanes: Lane[], key: string): Row {
    const known = this.rows.get(lanes);
    if (known) return known;
    const entries: Entry[] = [];
    for (const lane of lanes) {
      const held = this.held.get(lane.id);
      if (held?.report !== this.app.report)
        return this.lastRows.get(key) ?? { entries: [], tiers: 1 };
      for (const cell of held.cells) {
        const [end, leadEnd] = lane.is_unfinished
          ? [lane.horizon, lane.horizon]
          : [cell.end, cell.leadEnd];
        entries.push({ cell, lane, bucket: held.bucket, end, leadEnd, tier: 0 });
      }
    }
    if (lanes.length > 1) entries.sort((a, b) => a.cell.start - b.cell.start);
    const table = lanes[0]?.table;
    const isFlat = table === "counters" || table === "thread_states";
    const tiers = table === "samples" ? stackTiers(entries) : isFlat ? 1 : packTiers(entries);
    const row = { entries, tiers };
    if (this.lastRows.size > MOST_KEPT_LANES) this.lastRows.clear();
    this.rows.set(lanes, row);
    this.lastRows.set(key, row);
    return row;
  }

  /** Starts a request if any of the lanes lacks what this view needs. */
  ensure(lanes: Lane[], scale: Scale): void {
    if (this.isLoading) return;
    const { span, nsPerPixel } = scale;
    const askedBucket = 2 ** Math.floor(Math.log2(Math.max(nsPerPixel * PIXELS_PER_BUCKET, 1)));
    const suits = (held: Held | undefined): boolean =>
      held?.report === this.app.report &&
      held.from <= span.from &&
      held.to >= span.to &&
      held.askedBucket === askedBucket;
    const lacking = lanes.filter(({ id }) => !suits(this.held.get(id)));
    const rough = lanes.filter(({ id }) => this.held.get(id)?.isRough);
    if (lacking.length + rough.length === 0) return;
    if (this.held.size > MOST_KEPT_LANES) {
      const inView = new Set(lanes.map(({ id }) => id));
      for (const id of this.held.keys()) if (!inView.has(id)) this.held.delete(id);
    }
    void this.load(lacking.length > 0 ? lacking : rough, span, askedBucket, lacking.length === 0);
  }

  private async load(
    lanes: Lane[],
    span: Span,
    askedBucket: number,
    exact: boolean,
  ): Promise<void> {
    const { backend, report } = this.app;
    // A sample stands for the time before it, so one after the view may reach into it.
    const reach = Math.max(
      0,
      ...lanes.map((lane) => (lane.table === "samples" ? lane.total_ns / lane.count : lane.lag)),
    );
    const margin = (span.to - span.from) * MARGIN;
    const from = Math.floor(span.from - margin);
    const to = Math.ceil(span.to + margin);
    this.isLoading = true;
    try {
      const ids = lanes.map(({ id }) => id);
      const request = { lanes: ids, from, to: to + Math.ceil(reach), bucket: askedBucket, exact };
      const { byLane, isCoarser, warnings } = await backend.cells(report.facts, request);
      for (const id of ids) {
        const cells = byLane.get(id) ?? { bucket: askedBucket, cells: [] };
        this.held.set(id, {
          ...cells,
          from,
          to,
          askedBucket,
          isRough: isCoarser && !exact,
          report,
        });
      }
      this.rows = new WeakMap();
      this.failure = null;
      this.app.warn(warnings);
    } catch (error) {
      // Another tab may have moved the server on to a version that we are about to learn of.
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      this.failure = report === this.app.report ? error : null;
    }
    this.isLoading = false;
    this.onChange();
  }
}
