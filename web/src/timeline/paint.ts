/** Draws one row of a track. Nothing is ever narrower than a pixel. */
import { type Call, callsOf } from "../api/cells";
import { isInstant } from "../api/lanes";
import type { Span } from "../api/types";
import { drawBox, fillOf, holdsText, type Pen } from "../ui/canvas";
import { reading } from "../ui/format";
import type { Scale } from "../ui/scale";
import { FRAME_HEIGHT, type PlacedRow, SPAN_HEIGHT } from "./layout";
import type { Entry } from "./loader";

export interface Scene extends Pen {
  scale: Scale;
  /** The search text, in lower case. */
  wanted: string;
}

/** The lowest opacity, so that the sparsest bucket still differs from an empty one. */
const FAINTEST = 0.45;
/** The highest opacity, so that the busiest bucket is not taken for one long event. */
const DENSEST = 0.7;
/** A match that is one pixel wide would be hard to see among the greyed-out events. */
const LEAST_MATCH_PIXELS = 3;
const ROOM_FOR_A_READING = 70;
const TRANSFER_FILLS: Record<string, number> = { h2d: 5, d2h: 3, d2d: 4, p2p: 4, set: 6 };

/**
 * Joins neighbouring bars that look the same, so that a dense row draws quickly and without seams.
 */
class Brush {
  private bar: [left: number, right: number, top: number, height: number] = [0, 0, 0, 0];
  private fill = "";
  private alpha = 1;

  constructor(private readonly scene: Scene) {}

  add(from: number, to: number, top: number, height: number, fill: string, alpha = 1): void {
    const { scale, width } = this.scene;
    const left = Math.max(Math.floor(scale.x(from)), -1);
    const right = Math.max(Math.min(Math.round(scale.x(to)), width + 1), left + 1);
    const [, lastRight, lastTop, lastHeight] = this.bar;
    const isAlike =
      fill === this.fill && alpha === this.alpha && top === lastTop && height === lastHeight;
    if (isAlike && left <= lastRight && left >= this.bar[0]) {
      this.bar[1] = Math.max(right, lastRight);
      return;
    }
    this.finish();
    [this.bar, this.fill, this.alpha] = [[left, right, top, height], fill, alpha];
  }

  finish(): void {
    const { context } = this.scene;
    const [left, right, top, height] = this.bar;
    if (!this.fill) return;
    context.fillStyle = this.fill;
    context.globalAlpha = this.alpha;
    context.fillRect(left, top, right - left, height);
    context.globalAlpha = 1;
    this.fill = "";
  }
}

/**
 * Returns the time span that an entry's events cover. A sample covers the time before its
 * timestamp, unless it is a wait.
 */
export function extentOf({ cell, lane, end }: Entry): Span {
  return {
    from: isInstant(lane) ? cell.start - cell.total / cell.count : cell.start,
    to: end,
  };
}

/** Whether the entry's lead event is drawn as a box of its own. */
export function isWide({ cell, leadEnd }: Entry, { nsPerPixel }: Scale): boolean {
  return leadEnd - cell.leadStart > (cell.count > 1 ? 4 : 1.8) * nsPerPixel;
}

function inView({ scale }: Scene, entries: Entry[]): Entry[] {
  return entries.filter(
    (entry) => entry.end >= scale.span.from && extentOf(entry).from <= scale.span.to,
  );
}

function densityOf({ cell, end }: Entry, densest: number): number {
  const busy = Math.min(cell.total / Math.max(end - cell.start, 1), 1);
  return FAINTEST + ((densest - FAINTEST) * Math.round(busy * 4)) / 4;
}

function ownFill(scene: Scene, { cell, lane }: Entry): string {
  const fixed = lane.table === "transfers" ? TRANSFER_FILLS[cell.name] : undefined;
  return scene.colors.fills[fixed ?? -1] ?? fillOf(scene, cell.name, "");
}

/** Stripes show that the drawn end is not the event's real end. */
function hatch({ context, colors, width }: Scene, right: number, left: number, top: number): void {
  context.fillStyle = colors.surface;
  for (let i = 1; i <= 4 && right - 7 * i > left && right <= width + 30; i++) {
    context.fillRect(right - 7 * i + 2, top, 5 - i, SPAN_HEIGHT - 1);
  }
}

function paintEntries(
  scene: Scene,
  entries: Entry[],
  top: number,
  fillFor: (entry: Entry) => string,
  areMatches: boolean,
): void {
  const { scale } = scene;
  const brush = new Brush(scene);
  const wide: Entry[] = [];
  for (const entry of inView(scene, entries)) {
    const { cell, end, leadEnd, tier } = entry;
    const hasBox = isWide(entry, scale);
    if (hasBox) wide.push(entry);
    if (hasBox && cell.count === 1) continue;
    const least = cell.start + (areMatches ? LEAST_MATCH_PIXELS * scale.nsPerPixel : 0);
    const to = Math.max(hasBox && end === leadEnd ? cell.leadStart : end, least);
    const alpha = !areMatches && cell.count > 1 && !hasBox ? densityOf(entry, DENSEST) : 1;
    brush.add(cell.start, to, top + tier * SPAN_HEIGHT, SPAN_HEIGHT - 1, fillFor(entry), alpha);
  }
  brush.finish();
  for (const entry of wide) {
    const { cell, lane, leadEnd, tier } = entry;
    const [left, right, y] = [scale.x(cell.leadStart), scale.x(leadEnd), top + tier * SPAN_HEIGHT];
    const name = lane.is_unfinished ? `${cell.name} (unfinished)` : cell.name;
    drawBox(scene, [left, right], [y, SPAN_HEIGHT - 1], fillFor(entry), name);
    if (lane.is_unfinished) hatch(scene, right, left, y);
  }
}

/**
 * Until the search's matches have loaded, a cell is highlighted if its lead event's name matches.
 */
export function paintSpans(scene: Scene, { row: { entries, matches }, top }: PlacedRow): void {
  const lit = (entry: Entry): string => ownFill(scene, entry);
  const guessed = (entry: Entry): string =>
    !matches && holdsText(entry.cell.name, scene.wanted) ? lit(entry) : scene.colors.faded;
  paintEntries(scene, entries, top, guessed, false);
  if (matches) paintEntries(scene, matches, top, lit, true);
}

/** Marks matches that may not be visible, such as those in a closed track or group. */
export function paintHiddenMatches(
  scene: Scene,
  matches: Entry[],
  top: number,
  height: number,
): void {
  const brush = new Brush(scene);
  for (const { from, to } of inView(scene, matches).map(extentOf))
    brush.add(from, to, top, height, scene.colors.accent);
  brush.finish();
}

/** A state is shown by its height as well as by its colour. */
export function paintStates(scene: Scene, { row, top, height }: PlacedRow): void {
  const { fills, muted } = scene.colors;
  const entries = inView(scene, row.entries);
  const brush = new Brush(scene);
  const looks: [(state: string) => boolean, number, string | undefined][] = [
    [(state) => state !== "running" && state !== "ready", 1, muted],
    [(state) => state === "ready", 6, fills[1]],
    [(state) => state === "running", 12, fills[5]],
  ];
  for (const [isShown, thickness, fill = muted] of looks) {
    const y = top + Math.round((height - thickness) / 2);
    for (const entry of entries.filter(({ cell }) => isShown(cell.name))) {
      brush.add(
        entry.cell.start,
        entry.end,
        y,
        thickness,
        fill,
        entry.cell.count > 1 ? densityOf(entry, 1) : 1,
      );
    }
  }
  brush.finish();
}

interface Run extends Span {
  call: Call | null;
  name: string;
  fill: string;
}

/** Consecutive samples with no pause in the thread are drawn as one box. */
function paintRuns(
  scene: Scene,
  entries: Entry[],
  levelsOf: (entry: Entry) => Omit<Run, keyof Span>[],
  box: (depth: number) => [number, number],
): void {
  const { scale } = scene;
  const open: Run[] = [];
  const close = (depth: number): void => {
    for (const [i, run] of open.splice(depth).entries()) {
      drawBox(scene, [scale.x(run.from), scale.x(run.to)], box(depth + i), run.fill, run.name);
    }
  };
  let last = -Infinity;
  for (const entry of entries) {
    const { from, to } = extentOf(entry);
    const slack = Math.max((entry.cell.start - from) * 0.75, scale.nsPerPixel);
    const follows = from - last <= slack;
    const levels = levelsOf(entry);
    const differs = open.findIndex(
      (run, i) => run.call !== levels[i]?.call || run.fill !== levels[i].fill,
    );
    close(follows ? (differs < 0 ? open.length : differs) : 0);
    for (const run of open) run.to = to;
    for (const level of levels.slice(open.length))
      open.push({ ...level, from: follows ? last : from, to });
    last = to;
  }
  close(0);
}

export function paintSamples(scene: Scene, { row, top, height }: PlacedRow, isOpen: boolean): void {
  const { wanted, colors } = scene;
  const depths = Math.floor(height / FRAME_HEIGHT);
  const innermost = (entry: Entry): Omit<Run, keyof Span>[] => {
    const { name, call } = entry.cell;
    const isFaded =
      wanted !== "" && ![entry.cell, ...callsOf(call)].some((each) => holdsText(each.name, wanted));
    return [{ call, name, fill: isFaded ? colors.faded : fillOf(scene, name, "") }];
  };
  const whole = (entry: Entry): Omit<Run, keyof Span>[] =>
    entry.cell.call
      ? callsOf(entry.cell.call)
          .slice(0, depths)
          .map((call) => ({ call, name: call.name, fill: fillOf(scene, call.name, wanted) }))
      : innermost(entry);
  const box = (depth: number): [number, number] =>
    isOpen ? [top + depth * FRAME_HEIGHT, FRAME_HEIGHT - 1] : [top, SPAN_HEIGHT - 1];
  const leads = new Set(row.matches && row.entries.map(({ cell }) => cell.leadStart));
  const hidden = inView(scene, row.matches ?? []).filter(({ cell }) => !leads.has(cell.leadStart));
  const eraser = new Brush(scene);
  paintRuns(scene, inView(scene, row.entries), isOpen ? whole : innermost, box);
  for (const { from, to } of hidden.map(extentOf))
    eraser.add(from, to, top, height, colors.surface);
  eraser.finish();
  paintRuns(scene, hidden, isOpen ? whole : innermost, box);
}

/** Where a step sums up several readings, a bar spans their range. */
export function paintCounter(scene: Scene, { row, top, height }: PlacedRow): void {
  const { context, colors, scale, width } = scene;
  const lanes = [...new Set(row.entries.map((entry) => entry.lane))];
  const least = Math.min(0, ...lanes.map((each) => each.low ?? 0));
  const most = Math.max(0, ...lanes.map((each) => each.high ?? 0));
  const y = (value: number): number =>
    top + 1 + (height - 2) * (1 - (value - least) / (most - least || 1));
  const x = (time: number): number => Math.min(Math.max(scale.x(time), -2), width + 2);
  const [area, line] = [new Path2D(), new Path2D()];
  const texts: [string, number, number][] = [];
  let drawnUntil = NaN;
  for (const { from, to, low, high, entry } of row.steps.filter((step) => step.low <= step.high)) {
    const left = x(from);
    const right = Math.max(x(to), left + 1);
    if (from !== drawnUntil) line.moveTo(left, y(high));
    drawnUntil = to;
    line.lineTo(left, y(high));
    if (low < high) line.rect(left, y(high), x(to) - left, y(low) - y(high));
    line.lineTo(left, y(low));
    line.lineTo(right, y(low));
    area.rect(left, y(high), right - left, y(0) - y(high));
    if (low < high || right - left <= ROOM_FOR_A_READING) continue;
    const [text, start] = [reading(low, entry.lane.unit), Math.max(left, 0) + 4];
    const isHigh = y(low) < top + height / 2;
    // A longer label would run into the next reading.
    if (start + context.measureText(text).width <= right)
      texts.push([text, start, y(low) + (isHigh ? 8 : -6)]);
  }
  context.fillStyle = context.strokeStyle = colors.accent;
  context.globalAlpha = 0.16;
  context.fill(area);
  context.globalAlpha = 1;
  context.stroke(line);
  context.fillStyle = colors.muted;
  for (const text of texts) context.fillText(...text);
}
