/** Converts between times and pixels. */
import type { Gap, Span } from "../api/types";
import type { Pen } from "./canvas";
import { instant } from "./format";

const STRIPE_PIXELS = 10;

export class Scale {
  readonly nsPerPixel: number;

  constructor(
    readonly span: Span,
    readonly width: number,
  ) {
    this.nsPerPixel = (span.to - span.from) / Math.max(width, 1);
  }

  x(time: number): number {
    return (time - this.span.from) / this.nsPerPixel;
  }

  time(x: number): number {
    return this.span.from + x * this.nsPerPixel;
  }

  /** Returns the time span between two pixel positions. */
  between(x: number, other: number): Span {
    const within = (at: number): number => this.time(Math.min(Math.max(at, 0), this.width));
    return { from: within(Math.min(x, other)), to: within(Math.max(x, other)) };
  }

  ticks(): { x: number; label: string }[] {
    const digits = instant(this.span.to, this.nsPerPixel * 100).length;
    const step = Math.max(roundStep(this.nsPerPixel * (36 + 7 * digits)), 1);
    const first = Math.ceil(this.span.from / step);
    const length = Math.min(Math.floor(this.span.to / step) - first + 1, this.width);
    return Array.from({ length }, (_, i) => (first + i) * step).map((time) => ({
      x: Math.round(this.x(time)),
      label: instant(time, step),
    }));
  }
}

/** Rounds `least` up to 1, 2 or 5 times a power of ten. */
export function roundStep(least: number): number {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
}

export function drawTicks({ context, colors }: Pen, scale: Scale, top: number, end: number): void {
  for (const { x, label } of scale.ticks()) {
    context.fillStyle = colors.line;
    context.fillRect(x, top, 1, end - top);
    context.fillStyle = colors.muted;
    if (x + 4 + context.measureText(label).width < scale.width) {
      context.fillText(label, x + 4, top + 9);
    }
  }
}

/** Draws slanted stripes where events were lost, so that the time is not mistaken for idle time. */
export function drawGaps(pen: Pen, scale: Scale, gaps: Gap[], top: number, end: number): void {
  const { context, colors, width } = pen;
  if (gaps.length === 0) return;
  const [area, stripes] = [new Path2D(), new Path2D()];
  for (const { start_ns, end_ns } of gaps) {
    const [left, right] = [Math.max(scale.x(start_ns), -1), Math.min(scale.x(end_ns), width + 1)];
    if (left < right) area.rect(left, top, Math.max(right - left, 1), end - top);
  }
  // Stripes begin at the canvas's top edge, so that the stripes of neighbouring tracks join.
  for (let x = 0; x < width + end; x += STRIPE_PIXELS) {
    stripes.moveTo(x - top, top);
    stripes.lineTo(x - end, end);
  }
  context.save();
  context.clip(area);
  context.fillStyle = context.strokeStyle = colors.warm;
  context.globalAlpha = 0.08;
  context.fill(area);
  context.globalAlpha = 0.35;
  context.lineWidth = 1;
  context.stroke(stripes);
  context.restore();
}

export function drawSelection(pen: Pen, scale: Scale, span: Span, top = 0): void {
  const { context, colors, height } = pen;
  const [left, right] = [
    Math.max(scale.x(span.from), -2),
    Math.min(scale.x(span.to), pen.width + 2),
  ];
  context.fillStyle = colors.accent;
  context.globalAlpha = 0.12;
  context.fillRect(left, top, Math.max(right - left, 0), height);
  context.globalAlpha = 1;
  for (const x of [left, right - 1]) context.fillRect(x, top, 1, height);
}
