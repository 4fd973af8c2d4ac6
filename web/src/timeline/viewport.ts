/**
 * The span of time that the timeline shows. Until the user zooms, it is the whole run, and grows
 * with the report.
 */
import type { Span } from "../api/types";
import type { App } from "../app";

const SHORTEST_NS = 20;
/** The margin on each side when zooming to a span, as a fraction of the span. */
const MARGIN = 0.1;

export class Viewport {
  constructor(private readonly app: App) {}

  get span(): Span {
    return this.app.state.span("left", "right") ?? this.app.report.span;
  }

  get length(): number {
    return this.span.to - this.span.from;
  }

  show(from: number, wantedLength: number): void {
    const whole = this.app.report.span;
    const length = Math.round(Math.max(wantedLength, SHORTEST_NS));
    const left = Math.round(Math.max(Math.min(from, whole.to - length), whole.from));
    if (length >= whole.to - whole.from) this.showAll();
    else this.app.state.set({ left, right: left + length });
  }

  showAll(): void {
    this.app.state.set({ left: null, right: null });
  }

  /** Zooms around `anchor`, which is a fraction of the width. */
  zoom(factor: number, anchor: number): void {
    const length = Math.max(this.length * factor, SHORTEST_NS);
    const changed = factor > 1 ? Math.ceil(length) : Math.max(Math.floor(length), SHORTEST_NS);
    this.show(this.span.from + (this.length - changed) * anchor, changed);
  }

  pan(fraction: number): void {
    this.show(this.span.from + this.length * fraction, this.length);
  }

  fit({ from, to }: Span): void {
    const length = to > from ? (to - from) * (1 + 2 * MARGIN) : this.length / 8;
    this.show((from + to - length) / 2, length);
  }

  /** Keeps the zoom, and moves only if none of the span is in view. */
  bringIn({ from, to }: Span): void {
    if (to < this.span.from || from > this.span.to) this.show(from - this.length / 3, this.length);
  }
}
