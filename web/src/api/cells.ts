/**
 * A cell summarises the events of one lane in one bucket of time. A lane is a set of events that
 * share a timeline row.
 */
import type { LaneFacts, PackedCells, PackedLane, Value } from "./types";

export interface Call {
  caller: Call | null;
  depth: number;
  name: string;
  module: string;
}

export interface Cell {
  start: number;
  end: number;
  count: number;
  total: number;
  /** The lead event represents the cell. It is the longest event, or a counter's last reading. */
  leadStart: number;
  leadEnd: number;
  name: string;
  value: number | null;
  call: Call | null;
  correlation: Value;
  argSet: number;
  low: number;
  high: number;
}

export interface LaneCells {
  bucket: number;
  cells: Cell[];
}

export interface CellsAnswer {
  byLane: Map<number, LaneCells>;
  isCoarser: boolean;
  warnings: string[];
}

const NUMBERS_PER_CELL = 7;
const NUMBERS_PER_CALL = 3;

function unpackCalls({ calls: numbers, names }: PackedCells): Call[] {
  const calls: Call[] = [];
  for (let i = 0; i < numbers.length; i += NUMBERS_PER_CALL) {
    const caller = calls[(numbers[i] ?? 0) - 1] ?? null;
    calls.push({
      caller,
      depth: caller ? caller.depth + 1 : 0,
      name: names[(numbers[i + 1] ?? 0) - 1] ?? "[unknown]",
      module: names[(numbers[i + 2] ?? 0) - 1] ?? "",
    });
  }
  return calls;
}

function nameOf(table: LaneFacts, lead: number | null, call: Call | null, names: string[]): string {
  switch (table.table) {
    case "samples":
      return call?.name ?? "[no stack]";
    case "thread_states":
      return table.state ?? "";
    case "counters":
      return table.name ?? "";
    case "iterations":
      return lead === null ? "iteration" : `iteration ${lead}`;
    default:
      return names[(lead ?? 0) - 1] ?? "";
  }
}

function unpackLane(packed: PackedLane, lane: LaneFacts, names: string[], calls: Call[]): Cell[] {
  const cells: Cell[] = [];
  const isCounter = lane.table === "counters";
  const at = (index: number): number => Number(packed.cells[index]);
  for (let i = 0, start = 0; i < packed.cells.length; i += NUMBERS_PER_CELL) {
    start += at(i);
    const end = start + at(i + 1);
    const value = packed.cells[i + 6] === null ? null : at(i + 6);
    const call = lane.table === "samples" ? (calls[(value ?? 0) - 1] ?? null) : null;
    const leadStart = isCounter ? end : start + at(i + 4);
    const leadEnd = end - at(i + 5);
    const hasBounds = isCounter && packed.cells[i + 3] !== null;
    cells.push({
      start,
      end,
      count: at(i + 2),
      total: isCounter ? 0 : at(i + 3) + leadEnd - leadStart,
      leadStart,
      leadEnd,
      name: nameOf(lane, value, call, names),
      value,
      call,
      correlation: packed.correlations?.[cells.length] ?? null,
      argSet: packed.arg_sets?.[cells.length] ?? 0,
      low: hasBounds ? at(i + 3) : Infinity,
      high: hasBounds ? at(i + 4) : -Infinity,
    });
  }
  return cells;
}

export function unpackCells(packed: PackedCells, lanes: LaneFacts[]): CellsAnswer {
  const calls = unpackCalls(packed);
  const byLane = new Map<number, LaneCells>();
  for (const each of packed.lanes) {
    const lane = lanes[each.lane];
    if (lane) {
      const cells = unpackLane(each, lane, packed.names, calls);
      byLane.set(each.lane, { bucket: each.bucket_ns, cells });
    }
  }
  return { byLane, isCoarser: packed.is_coarser, warnings: packed.warnings };
}

/** Merges an exported page's cells into wider buckets, as the server does for a view. */
export function coarsen(cells: Cell[], bucket: number, lane: LaneFacts): Cell[] {
  const areReadings = lane.table === "counters";
  const outlasts = ({ leadStart, leadEnd }: Cell): boolean =>
    !areReadings && (lane.is_unfinished === 1 || bucket === 1 || leadEnd - leadStart >= bucket);
  const merged: Cell[] = [];
  for (const cell of cells) {
    const last = merged.at(-1);
    const sharesBucket =
      last && Math.floor(last.start / bucket) === Math.floor(cell.start / bucket);
    if (!sharesBucket || (outlasts(last) && outlasts(cell))) {
      merged.push({ ...cell });
      continue;
    }
    const leads = areReadings || cell.leadEnd - cell.leadStart > last.leadEnd - last.leadStart;
    const sums = {
      start: last.start,
      end: Math.max(last.end, cell.end),
      count: last.count + cell.count,
      total: last.total + cell.total,
      low: Math.min(last.low, cell.low),
      high: Math.max(last.high, cell.high),
    };
    Object.assign(last, leads ? cell : {}, sums);
  }
  return merged;
}

/** The calls of a stack, outermost first. */
export function callsOf(innermost: Call | null): Call[] {
  const calls: Call[] = [];
  for (let call = innermost; call; call = call.caller) calls.push(call);
  return calls.reverse();
}
