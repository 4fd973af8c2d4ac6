/** Hit testing: finds the event at a point in a row, and builds its tooltip. */
import { callsOf } from "../api/cells";
import { isWait } from "../api/lanes";
import { duration, instant, quantity, reading } from "../ui/format";
import type { Scale } from "../ui/scale";
import { FRAME_HEIGHT, type PlacedRow, SPAN_HEIGHT } from "./layout";
import type { Entry } from "./loader";
import { extentOf, isWide } from "./paint";
import type { Step } from "./readings";

const NEAR_PIXELS = 3;

export interface Hit {
  entry: Entry;
  title: string;
  lines: string[];
}

const at = (time: number): string => instant(time, 1000);

function linesOfStep({ entry: { cell, lane }, from, to, low, high, basis }: Step): string[] {
  const [least, most] = [reading(low, lane.unit), reading(high, lane.unit)];
  if (low > high) return ["Not measured"];
  if (basis === "mean") return [least, `The mean from ${at(from)} to ${at(to)}`];
  if (basis === "held") return [least, `Read at ${at(from)}`];
  return [
    low < high ? `From ${least} to ${most}` : least,
    `${quantity(cell.count, "reading")} here`,
  ];
}

/** A counter step that is narrower than a pixel is drawn, and hit, as one pixel wide. */
function hitOfSteps(steps: Step[], time: number, { nsPerPixel }: Scale): Hit | null {
  const near = steps.filter(({ from, to }) => from < time + nsPerPixel && to >= time - nsPerPixel);
  const step =
    near.findLast(({ from, to, low, high }) => to - from < nsPerPixel && low <= high) ??
    near.findLast(({ from }) => from <= time);
  return step ? { entry: step.entry, title: step.entry.cell.name, lines: linesOfStep(step) } : null;
}

function distanceFromLead({ cell, leadEnd }: Entry, time: number): number {
  return Math.max(cell.leadStart - time, time - leadEnd, 0);
}

/**
 * If several entries are at that time, prefers a wide event, because it is drawn on top. Otherwise
 * picks the busiest entry.
 */
function nearest(entries: Entry[], time: number, scale: Scale, pixels: number): Entry | undefined {
  const ranked = entries.flatMap((entry) => {
    const { from, to } = extentOf(entry);
    const distance = Math.max(from - time, time - to, 0);
    // Samples arrive a little late, but are drawn as if they were on time.
    const slack = time < from ? 0.75 * (entry.cell.start - from) : 0;
    const isOnTop = isWide(entry, scale) && distanceFromLead(entry, time) === 0;
    const isNear = distance <= Math.max(slack, pixels * scale.nsPerPixel);
    return isNear ? [{ entry, order: isOnTop ? -1 : distance }] : [];
  });
  return ranked.sort((a, b) => a.order - b.order || b.entry.cell.total - a.entry.cell.total)[0]
    ?.entry;
}

function hitOfSpan(entry: Entry, time: number, scale: Scale, noun: [string, string]): Hit {
  const { cell, lane } = entry;
  const distance = distanceFromLead(entry, time);
  const length = lane.is_unfinished ? "Unfinished" : duration(cell.leadEnd - cell.leadStart);
  const [all, sum] = [quantity(cell.count, ...noun), `together ${duration(cell.total)}`];
  if (cell.count === 1 || lane.is_unfinished || (isWide(entry, scale) && distance === 0))
    return { entry, title: cell.name, lines: [length] };
  if (distance <= 2 * NEAR_PIXELS * scale.nsPerPixel)
    return { entry, title: cell.name, lines: [length, `The longest of ${all} here, ${sum}`] };
  return { entry, title: all, lines: [`From ${at(cell.start)} to ${at(cell.end)}, ${sum}`] };
}

function hitOfSample(entry: Entry, name: string, time: number, scale: Scale): Hit {
  const { cell, lane } = entry;
  const innermost = name === cell.name ? [] : [`${isWait(lane) ? "In" : "Running"} ${cell.name}`];
  const length = cell.leadEnd - cell.leadStart;
  const isAlone = cell.count === 1 || (isWide(entry, scale) && distanceFromLead(entry, time) === 0);
  const lines = [
    ...innermost,
    length > 0
      ? `Waits ${duration(length)}, from ${at(cell.leadStart)}`
      : `At ${at(cell.leadStart)}`,
    isAlone ? "" : `One of ${quantity(cell.count, isWait(lane) ? "wait" : "sample")} here`,
  ];
  return { entry, title: name, lines };
}

export function hitIn(
  { slot, row, top }: PlacedRow,
  x: number,
  y: number,
  scale: Scale,
): Hit | null {
  const { kind } = slot.track;
  const time = scale.time(x);
  if (kind === "counter") return hitOfSteps(row.steps, time, scale);
  const tier = kind === "spans" ? Math.floor((y - top) / SPAN_HEIGHT) : 0;
  const inTier = (entries: Entry[]): Entry[] => entries.filter((each) => each.tier === tier);
  // A search's matches are drawn over the rest.
  const match = nearest(inTier(row.matches ?? []), time, scale, 1);
  const entry = match ?? nearest(inTier(row.entries), time, scale, NEAR_PIXELS);
  if (!entry) return null;
  if (kind !== "samples")
    return hitOfSpan(entry, time, scale, match ? ["match", "matches"] : ["event", "events"]);
  const { call, name } = entry.cell;
  const frame =
    slot.isOpen && call ? callsOf(call)[Math.floor((y - top) / FRAME_HEIGHT)] : { name };
  return frame ? hitOfSample(entry, frame.name, time, scale) : null;
}
