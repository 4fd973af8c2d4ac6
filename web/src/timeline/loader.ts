/** Builds the rows of the tracks from the cells in the store. */
import type { Cell } from "../api/cells";
import { isNamedByLane } from "../api/lanes";
import type { App } from "../app";
import type { Lane } from "../report";
import type { Scale } from "../ui/scale";
import { type Step, stepsOf } from "./readings";
import { MOST_KEPT_LANES, Store } from "./store";

const MOST_TIERS = 12;
const MOST_STACK_DEPTH = 120;
/**
 * A stack chart is tall enough for this fraction of its stacks. Sizing it for the few deepest
 * stacks would leave it mostly empty.
 */
const USUAL_STACKS = 0.85;

/** A cell and its position in a row. Overlapping events are stacked in tiers within the row. */
export interface Entry {
  cell: Cell;
  lane: Lane;
  bucket: number;
  /**
   * The end times of the cell and of its lead event. For unfinished events, both are the lane's
   * `horizon`.
   */
  end: number;
  leadEnd: number;
  tier: number;
}

export interface Row {
  entries: Entry[];
  /** For samples, the depth that nearly all stacks fit in. */
  tiers: number;
  /** The steps of a counter. */
  steps: Step[];
  /**
   * The search's matches, once they have loaded. They can't be taken from the cells, because a cell
   * has only its lead event's name.
   */
  matches: Entry[] | null;
}

const NO_ROW: Row = { entries: [], tiers: 1, steps: [], matches: null };

function stackTiers(entries: Entry[]): number {
  const depths = entries.map(({ cell }) => (cell.call?.depth ?? 0) + 1).sort((a, b) => a - b);
  return Math.min(depths[Math.floor(depths.length * USUAL_STACKS)] ?? 1, MOST_STACK_DEPTH);
}

function packTiers(entries: Entry[]): number {
  const ends: number[] = [];
  for (const entry of entries.toSorted((a, b) => a.cell.leadStart - b.cell.leadStart)) {
    // Ignore overlaps of less than a bucket. They would not be visible, and only the lead event's
    // times are exact.
    const slack = entry.bucket > 1 ? entry.bucket : 0;
    const free = ends.findIndex((end) => end <= entry.cell.leadStart + slack);
    entry.tier = free >= 0 ? free : Math.min(ends.length, MOST_TIERS - 1);
    ends[entry.tier] = Math.max(ends[entry.tier] ?? -Infinity, entry.leadEnd);
  }
  return Math.max(ends.length, 1);
}

/** Returns null while the store lacks any of the lanes. */
function entriesOf(lanes: Lane[], store: Store): Entry[] | null {
  const entries: Entry[] = [];
  for (const lane of lanes) {
    const held = store.cellsOf(lane);
    if (!held) return null;
    for (const cell of held.cells) {
      const [end, leadEnd] = lane.is_unfinished
        ? [lane.horizon, lane.horizon]
        : [cell.end, cell.leadEnd];
      entries.push({ cell, lane, bucket: held.bucket, end, leadEnd, tier: 0 });
    }
  }
  return lanes.length > 1 ? entries.sort((a, b) => a.cell.start - b.cell.start) : entries;
}

/**
 * Puts each match in the tier of the cell whose lead event it is, or else of the cell that contains
 * it.
 */
function placeMatches(matches: Entry[], entries: Entry[]): void {
  const keyOf = ({ lane, cell }: Entry): string =>
    `${lane.id} ${cell.leadStart} ${cell.leadEnd} ${cell.name}`;
  const led = new Map(entries.map((entry) => [keyOf(entry), entry]));
  const latest = new Map<Lane, Entry>();
  let next = 0;
  for (const match of matches) {
    for (let entry; (entry = entries[next]) && entry.cell.start <= match.cell.start; next++)
      latest.set(entry.lane, entry);
    match.tier = (led.get(keyOf(match)) ?? latest.get(match.lane))?.tier ?? 0;
  }
}

export class Loader {
  private readonly all: Store;
  private found: Store | null = null;
  private rows = new WeakMap<Lane[], Row>();
  /**
   * The rows of the report's previous version, shown until new cells arrive. They are stored by
   * key, because each version renumbers the lanes.
   */
  private readonly lastRows = new Map<string, Row>();

  constructor(
    private readonly app: App,
    private readonly redraw: () => void,
  ) {
    this.all = new Store(app, () => this.onChange());
  }

  get isLoading(): boolean {
    return this.all.isLoading || this.found?.isLoading === true;
  }

  get failure(): unknown {
    return this.all.failure ?? this.found?.failure ?? null;
  }

  private onChange(): void {
    this.rows = new WeakMap();
    this.redraw();
  }

  search(text: string): void {
    if (text === (this.found?.text ?? "")) return;
    this.found?.stop();
    this.found = text ? new Store(this.app, () => this.onChange(), text) : null;
    for (const row of this.lastRows.values()) row.matches = null;
    this.onChange();
  }

  row(lanes: Lane[], key: string): Row {
    const known = this.rows.get(lanes);
    if (known) return known;
    const [entries, last] = [entriesOf(lanes, this.all), this.lastRows.get(key)];
    if (!entries) return last ?? NO_ROW;
    const table = lanes[0]?.table;
    const isFlat = lanes.some(isNamedByLane);
    const tiers = table === "samples" ? stackTiers(entries) : isFlat ? 1 : packTiers(entries);
    const steps = table === "counters" ? stepsOf(entries, this.app.report) : [];
    const matches = this.found && entriesOf(lanes, this.found);
    if (matches && table !== "samples" && tiers > 1) placeMatches(matches, entries);
    const row = { entries, tiers, steps, matches: matches ?? last?.matches ?? null };
    if (this.lastRows.size > MOST_KEPT_LANES) this.lastRows.clear();
    this.rows.set(lanes, row);
    this.lastRows.set(key, row);
    return row;
  }

  /** The matches in lanes that have no row in view. */
  matchesIn(lanes: Lane[]): Entry[] {
    const { found } = this;
    return found ? lanes.flatMap((lane) => entriesOf([lane], found) ?? []) : [];
  }

  /**
   * Matches are fetched separately, because finding them reads every event and must not delay the
   * picture.
   */
  ensure(lanes: Lane[], hidden: Lane[], scale: Scale): void {
    const searched = [...new Set([...lanes, ...hidden])].filter((lane) => !isNamedByLane(lane));
    this.all.ensure([...new Set(lanes)], scale);
    if (this.all.isLoading) this.found?.stop();
    else this.found?.ensure(searched, scale);
  }
}
