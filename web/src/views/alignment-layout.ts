/** Lays out the events of two iterations, with each row beside its counterpart in the other run. */
import { recordsOf } from "../api/backend";
import type { Fields, Table } from "../api/types";
import { duration, quantity } from "../ui/format";
import { pairWorkers, type Worker } from "./lane-pairs";

export const ROW = 18;
const RULER = 22;
const LABEL = 16;
const DEEPEST = 8;
const MOST_LANES = 24;
/** The kinds of a thread's lanes, in their order. */
const LANE_KINDS = ["Ranges", "Calls", "Samples", "Device"];

export interface Piece {
  name: string;
  run: string;
  lane: string;
  /** One of LANE_KINDS. */
  kind: string;
  start: number;
  end: number;
  depth: number;
  top: number;
}

interface Label {
  text: string;
  top: number;
  /** Set only on the piece that represents a run's whole iteration. */
  length?: number;
}

interface LanesOfWorker extends Worker {
  /** The lanes, by their kind. */
  lanes: Map<string, Piece[]>;
}

export const runTitle = (run: string): string => (run === "before" ? "Before" : "After");

/** PyTorch names a thread by its number, which differs in each run. */
const roleOf = (thread: string): string => thread.replace(/^thread -?\d+( \((.*)\))?\s*$/, "$2");

function pieceOf({ name, run, lane, offset_ns, duration_ns, depth }: Fields, role: string): Piece {
  const start = Number(offset_ns);
  return {
    name: `${name ?? "[unknown]"}`,
    run: `${run}`,
    lane: role ? `${lane} (${role})` : `${lane}`,
    kind: `${lane}`.split(/\W/)[0] ?? "",
    start,
    end: start + Number(duration_ns),
    depth: Number(depth),
    top: 0,
  };
}

/**
 * Merges consecutive samples of one function into one box, so that the box has room for the name.
 */
function addToLane(lane: Piece[], piece: Piece): void {
  const last = lane.at(-1);
  const goesOn =
    last?.name === piece.name && piece.start - last.end < (piece.end - piece.start) / 2;
  if (goesOn && piece.kind === "Samples") last.end = piece.end;
  else lane.push(piece);
}

function workersOf(events: Fields[]): LanesOfWorker[] {
  const workers = new Map<string, LanesOfWorker>();
  for (const event of events) {
    const [isMain, role] = [event.is_main === 1, roleOf(`${event.thread ?? ""}`)];
    const piece = pieceOf(event, isMain ? "main" : role);
    const { run, kind, name, start, end } = piece;
    const isThread = kind !== "Device";
    const key = `${run} ${`${event.lane}`.slice(kind.length)} ${isThread}`;
    const worker: LanesOfWorker = workers.get(key) ?? {
      run,
      isThread,
      isMain,
      name: isThread ? role : piece.lane,
      times: new Map(),
      lanes: new Map(),
    };
    const lane = worker.lanes.get(kind) ?? [];
    addToLane(lane, piece);
    worker.lanes.set(kind, lane);
    worker.times.set(name, (worker.times.get(name) ?? 0) + end - start);
    workers.set(key, worker);
  }
  return [...workers.values()];
}

/** Keeps the pairs of lanes that have the most time in events, in their original order. */
function busiest(pairs: Piece[][][]): Piece[][][] {
  const timed = pairs.map((pair) => ({
    pair,
    time: pair.flat().reduce((sum, { start, end }) => sum + end - start, 0),
  }));
  const kept = new Set(timed.toSorted((a, b) => b.time - a.time).slice(0, MOST_LANES));
  return timed.filter((each) => kept.has(each)).map(({ pair }) => pair);
}

export class AlignmentLayout {
  readonly pieces: Piece[] = [];
  readonly labels: Label[] = [];
  /** The number of each run's iteration. */
  readonly numbers = new Map<string, number | null>();
  private top = RULER;

  constructor(table: Table | null) {
    const rows = table ? recordsOf(table) : [];
    const events = rows.filter(({ lane }) => lane !== null);
    for (const { run, iteration, name, duration_ns } of rows.filter(({ lane }) => lane === null)) {
      const length = Number(duration_ns);
      const rank = name ? ` of ${name}` : "";
      const lack = events.some((event) => event.run === run) ? "" : ", with no recorded event";
      const text = `${runTitle(`${run}`)}: iteration ${iteration ?? ""}${rank}, ${duration(length)}${lack}`;
      this.numbers.set(`${run}`, iteration === null ? null : Number(iteration));
      this.labels.push({ text, top: this.top, length });
      this.top += ROW + 2;
    }
    const pairs = pairWorkers(workersOf(events))
      .flatMap((pair) =>
        LANE_KINDS.map((kind) =>
          pair.map(({ lanes }) => lanes.get(kind)).filter((lane) => lane !== undefined),
        ),
      )
      .filter((pair) => pair.length > 0);
    for (const pair of busiest(pairs)) {
      this.top += LABEL / 2;
      for (const lane of pair) this.place(lane, pair.length === 1);
    }
    const rest = quantity(pairs.length - MOST_LANES, "less busy row");
    if (pairs.length > MOST_LANES) this.labels.push({ text: `and ${rest}`, top: this.top });
  }

  get height(): number {
    return this.top + ROW;
  }

  /** The length of the longer iteration, with some room after it. */
  get length(): number {
    return Math.max(1, ...this.labels.map(({ length }) => length ?? 0)) * 1.02;
  }

  private place(pieces: Piece[], isAlone: boolean): void {
    const { top } = this;
    const { run = "", lane = "" } = pieces[0] ?? {};
    const least = pieces.reduce((depth, piece) => Math.min(depth, piece.depth), Infinity);
    const shown = pieces.filter(({ depth }) => depth - least < DEEPEST);
    const cut = shown.length < pieces.length ? `, its outer ${DEEPEST} levels` : "";
    this.labels.push({ text: `${runTitle(run)}${isAlone ? " only" : ""}: ${lane}${cut}`, top });
    for (const piece of shown) piece.top = top + LABEL + (piece.depth - least) * ROW;
    this.pieces.push(...shown);
    this.top = shown.reduce((most, piece) => Math.max(most, piece.top), top) + ROW + 2;
  }
}
