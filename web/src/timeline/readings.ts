/**
 * A counter's value at each time, for the drawing and the tooltip. src/export/counter_readings.c
 * does the same for exports.
 */
import type { Span } from "../api/types";
import type { Lane, Report } from "../report";
import type { Entry } from "./loader";

const USUAL_POLL_NS = 1e8;
/** With many processes, the recorder polls each only about once a second. */
export const LONGEST_POLL_NS = 2.5e9;

export interface Step extends Span {
  entry: Entry;
  /**
   * `low` and `high` differ where the step sums up several readings. `low` is above `high` where
   * nothing was measured.
   */
  low: number;
  high: number;
  /**
   * The source of the step's value: readings within the step, a mean that was read at its end, or
   * an earlier reading.
   */
  basis: "readings" | "mean" | "held";
}

const UNMEASURED = { low: Infinity, high: -Infinity };

/**
 * The recorder's counter `cpu` is the mean since the previous poll. Other counters hold until the
 * next reading.
 */
export function isMean({ table, name, device, source }: Lane, report: Report): boolean {
  return (
    table === "counters" &&
    name === "cpu" &&
    device === null &&
    !report.facts.sources[source]?.origin
  );
}

function heldAfter(entry: Entry, to: number, holds: boolean): Step {
  const { end: from, value } = entry.cell;
  const bounds = holds && value !== null ? { low: value, high: value } : UNMEASURED;
  return { entry, from, to, ...bounds, basis: "held" };
}

/**
 * All readings before the visible span arrive as one cell. Only the last of those readings matters.
 */
function ownSteps(entry: Entry, from: number, basis: Step["basis"]): Step[] {
  const { start, end: to, low, high } = entry.cell;
  return to - start > 2 * entry.bucket ? [] : [{ entry, from, to, low, high, basis }];
}

function stepsOfGauge(entries: Entry[]): Step[] {
  return entries.flatMap((entry, i) => [
    ...(entry.cell.count > 1 ? ownSteps(entry, entry.cell.start, "readings") : []),
    heldAfter(entry, entries[i + 1]?.cell.start ?? entry.lane.horizon, true),
  ]);
}

/**
 * The recorder stores no reading in the middle of an idle period. In format 1.4, it stored none
 * whenever the value repeated.
 */
function stepsOfMean(entries: Entry[], firstTime: number): Step[] {
  const hasEveryPoll = entries[0]?.lane.has_every_poll === 1;
  const longestPoll = hasEveryPoll ? LONGEST_POLL_NS : 1.5 * USUAL_POLL_NS;
  const beginOf = ({ cell }: Entry, before: Entry | undefined): number => {
    const last = before?.cell.end ?? firstTime;
    // If a cell has several readings, its first reading may be the one that ends an idle period.
    const isNext = before && !(before.cell.value === 0 && cell.count > 1);
    return isNext && cell.start - last <= longestPoll
      ? last
      : Math.min(Math.max(cell.start - USUAL_POLL_NS, last), cell.start);
  };
  return entries.flatMap((entry, i) => {
    const { cell, lane } = entry;
    const next = entries[i + 1];
    const until = next ? beginOf(next, entry) : lane.horizon;
    const skipsPolls = next !== undefined || until - cell.end > 1.5 * USUAL_POLL_NS;
    const holds = skipsPolls && (cell.value === 0 || !hasEveryPoll);
    return [
      ...ownSteps(entry, beginOf(entry, entries[i - 1]), cell.count > 1 ? "readings" : "mean"),
      ...(until > cell.end ? [heldAfter(entry, until, holds)] : []),
    ];
  });
}

export function stepsOf(entries: Entry[], report: Report): Step[] {
  const { lane } = entries[0] ?? {};
  if (!lane || !isMean(lane, report)) return stepsOfGauge(entries);
  return stepsOfMean(entries, report.process(lane.process)?.start_ns ?? -Infinity);
}
