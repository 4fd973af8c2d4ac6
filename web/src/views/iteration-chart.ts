/**
 * Each iteration as a bar, placed where it ran and as tall as its duration. A click selects its
 * span.
 */
import type { Cell } from "../api/cells";
import type { Span } from "../api/types";
import type { App } from "../app";
import { hasOwners, processesOf } from "../owners";
import type { Lane } from "../report";
import { listenToPicks, type Pen, type Picker, Surface } from "../ui/canvas";
import { el, fill, pointIn } from "../ui/dom";
import { duration, quantity } from "../ui/format";
import { emptyState, Panel } from "../ui/panel";
import { drawTicks, roundStep, Scale } from "../ui/scale";
import { hideTooltip, showTooltip } from "../ui/tooltip";

const BUCKETS = 600;
const MOST_LANES = 64;
const AXIS = { left: 64, top: 8, bottom: 18 };

interface Bar {
  cell: Cell;
  lane: Lane;
  length: number;
}

export class IterationChart implements Picker {
  readonly element: HTMLElement;
  private readonly caption = el("span", { class: "muted", role: "status" });
  private readonly panel = new Panel(() => fill(this.caption));
  private readonly surface = new Surface((pen) => this.paint(pen));
  private bars: Bar[] = [];
  private span: Span = { from: 0, to: 1 };
  private hovered: Bar | undefined;

  constructor(private readonly app: App) {
    const head = el("div", { class: "card-head" }, el("h2", {}, "Iterations"), this.caption);
    this.element = el(
      "section",
      { class: "card wide chart", "aria-label": "Iterations" },
      head,
      this.panel.element,
    );
    listenToPicks(this.surface.canvas, this);
  }

  update(): void {
    const { report, state, backend, tablesVersion } = this.app;
    const filter = backend.exportedWith ? {} : { ...state.filter, kind: null };
    const chosen = new Set(processesOf(report, filter).map(({ process }) => process));
    const lanes = report.lanes
      .filter(({ table, is_unfinished }) => table === "iterations" && !is_unfinished)
      .filter(({ process }) => !hasOwners(filter) || chosen.has(process ?? 0))
      .sort((a, b) => b.total_ns - a.total_ns);
    const shown = lanes.slice(0, MOST_LANES);
    this.element.hidden = lanes.length === 0;
    this.surface.redraw();
    if (this.element.hidden) return;
    this.panel.show([filter, state.selection], tablesVersion, async (signal) => {
      const span = state.selection ?? {
        from: Math.min(...shown.map((lane) => lane.start_ns)),
        to: Math.max(...shown.map((lane) => lane.end_ns)) + 1,
      };
      const bucket = Math.ceil(new Scale(span, BUCKETS).nsPerPixel);
      const request = { ...span, lanes: shown.map(({ id }) => id), bucket };
      const { byLane } = await backend.cells(report.facts, request);
      const { cell: pointed, lane: pointedLane } = this.hovered ?? {};

      signal.throwIfAborted();
      this.bars = shown
        .flatMap((lane) => (byLane.get(lane.id)?.cells ?? []).map((cell) => ({ cell, lane })))
        .filter(({ cell }) => cell.leadStart >= span.from && cell.leadStart < span.to)
        .map((bar) => ({ ...bar, length: bar.cell.leadEnd - bar.cell.leadStart }))
        .sort((a, b) => b.length - a.length);
      this.span = {
        ...span,
        to: this.bars.reduce((end, { cell }) => Math.max(end, cell.end), span.to),
      };
      this.hovered = this.bars.find(
        ({ cell, lane }) =>
          cell.leadStart === pointed?.leadStart && lane.source === pointedLane?.source,
      );
      const [slowest] = this.bars;
      fill(this.caption);
      if (!slowest) return [emptyState("None in the selection")];
      const label = `The slowest is ${slowest.cell.name}, at ${duration(slowest.length)}`;
      this.surface.canvas.setAttribute("aria-label", label);
      fill(
        this.caption,
        el("span", { class: "slowest" }, label),
        " · click an iteration to select it",
      );
      this.surface.redraw();
      const rest = `Only the ${MOST_LANES} slowest of ${lanes.length} processes are drawn.`;
      return [this.surface.canvas, lanes.length > MOST_LANES && el("p", { class: "note" }, rest)];
    });
  }

  private get scale(): Scale {
    return new Scale(this.span, this.surface.width - AXIS.left);
  }

  /**
   * Ranks start an iteration at different times. Selects a span that includes every rank's start of
   * this iteration, and no rank's start of the next.
   */
  select(): void {
    const chosen = this.hovered?.cell;
    if (!chosen) return;
    const near = this.bars
      .map(({ cell }) => cell)
      .filter((cell) => cell.leadStart <= chosen.leadEnd && cell.leadEnd >= chosen.leadStart);
    const same = near.filter(({ value }) => value === chosen.value);
    const starts = same.map((cell) => cell.leadStart);
    const next = near.filter(
      (cell) => !same.includes(cell) && cell.leadStart > Math.max(...starts),
    );
    const to = Math.min(
      Math.max(...same.map((cell) => cell.leadEnd)),
      ...next.map((cell) => cell.leadStart),
    );
    this.app.state.select({ from: Math.min(...starts), to });
  }

  move(step: number): boolean {
    if (!step) return false;
    const bars = this.bars.toSorted((a, b) => a.cell.leadStart - b.cell.leadStart);
    const bar = bars[bars.findIndex((each) => each === this.hovered) + step] ?? this.hovered;
    this.hovered = bar;
    if (bar)
      fill(this.caption, `${bar.cell.name}, ${duration(bar.length)} · Enter selects its span`);
    this.surface.redraw();
    return true;
  }

  hover(event: PointerEvent | null): void {
    const { scale } = this;
    const x = event ? pointIn(this.surface.canvas, event).x - AXIS.left : -Infinity;
    const bar = this.bars.find(
      ({ cell }) => x >= scale.x(cell.leadStart) - 1 && x <= scale.x(cell.leadEnd) + 1,
    );
    this.hovered = bar;
    this.surface.redraw();
    if (!bar || !event) return hideTooltip();
    const { report } = this.app;
    showTooltip(
      event,
      bar.cell.name,
      duration(bar.length),
      report.facts.sources.length > 1 && report.sourceName(bar.lane.source),
      bar.cell.count > 1 && `The longest of ${quantity(bar.cell.count, "iteration")} here`,
    );
  }

  private paint(pen: Pen): void {
    const { context, colors, height } = pen;
    const { scale } = this;
    const floor = height - AXIS.bottom;
    const longest = Math.max(this.bars[0]?.length ?? 1, 4);
    const step = roundStep(longest / 4);
    const pixels = (floor - AXIS.top) / (Math.ceil(longest / step) * step);
    context.translate(AXIS.left, 0);
    drawTicks(pen, scale, floor, height);
    context.textAlign = "right";
    for (let time = 0; time < longest + step; time += step) {
      const y = Math.round(floor - time * pixels);
      context.fillStyle = colors.line;
      context.fillRect(0, y, scale.width, 1);
      context.fillStyle = colors.muted;
      context.fillText(time ? duration(time) : "0", -6, y);
    }
    for (const bar of this.bars.toReversed()) {
      const left = Math.max(scale.x(bar.cell.leadStart), 0);
      const width = Math.max(scale.x(bar.cell.end) - left, 1);
      const box = [left, floor - bar.length * pixels, width > 4 ? width - 1 : width] as const;
      const isSlowest = bar === this.bars[0];
      // The bars of different ranks overlap, so each bar's top edge must show through the others.
      context.fillStyle = colors.fills[isSlowest ? 1 : 0] ?? colors.accent;
      context.globalAlpha = bar === this.hovered || isSlowest ? 1 : 0.65;
      context.fillRect(...box, bar.length * pixels);
      context.globalAlpha = 1;
      context.fillStyle = isSlowest ? colors.warm : colors.accent;
      context.fillRect(...box, 2);
    }
  }
}
