/** The mouse on the timeline. */
import type { App } from "../app";
import { type Drag, onDrag, pointIn } from "../ui/dom";
import { duration, instant, quantity, reading } from "../ui/format";
import { hideTooltip, showTooltip } from "../ui/tooltip";
import { RULER_HEIGHT } from "./layout";
import type { Hit, Stage } from "./stage";
import type { Viewport } from "./viewport";

const ZOOM_PER_PIXEL = 0.003;
/** A pinch comes as a wheel with Ctrl, in much smaller steps. */
const PINCH_GAIN = 4;
const LONGEST_STEP = 240;
const LINE_PIXELS = 32;

function linesOf({ entry: { cell, lane }, name }: Hit): string[] {
  if (lane.table === "counters") {
    const [last, low, high] = [cell.value, cell.low, cell.high].map((value) =>
      value === null ? "Not measured" : reading(value, lane.unit),
    );
    return [last ?? "", cell.low < cell.high ? `From ${low} to ${high} here` : ""];
  }
  if (lane.table === "samples") {
    const others = cell.count > 1 ? `One of ${quantity(cell.count, "sample")} here` : "";
    return [
      name === cell.name ? "" : `Running ${cell.name}`,
      `At ${instant(cell.leadStart, 1000)}`,
      others,
    ];
  }
  const others = `The longest of ${quantity(cell.count, "event")} here, together ${duration(cell.total)}`;
  return [
    lane.is_unfinished ? "Unfinished" : duration(cell.leadEnd - cell.leadStart),
    cell.count > 1 && !lane.is_unfinished ? others : "",
  ];
}

export class Pointer {
  /** Where keys zoom to, as a fraction of the width. */
  anchor = 0.5;

  constructor(
    private readonly app: App,
    private readonly stage: Stage,
    private readonly viewport: Viewport,
    private readonly choose: (hit: Hit | null) => void,
  ) {
    const { canvas } = stage.surface;
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.addEventListener("pointermove", (event) => this.hover(event));
    canvas.addEventListener("pointerleave", () => {
      this.anchor = 0.5;
      hideTooltip();
    });
    onDrag(canvas, (x, y, event) =>
      event.shiftKey || y < RULER_HEIGHT ? this.selecting(x) : this.panning(x, y),
    );
  }

  private onWheel(event: WheelEvent): void {
    const { canvas } = this.stage.surface;
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : LINE_PIXELS;
    const [dx, dy] = [event.deltaX * unit, event.deltaY * unit];
    const step = Math.max(
      Math.min(dy * (event.ctrlKey ? PINCH_GAIN : 1), LONGEST_STEP),
      -LONGEST_STEP,
    );
    event.preventDefault();
    hideTooltip();
    // Some systems turn the wheel sideways while Shift is down.
    if (event.shiftKey) this.stage.scrollBy(dy || dx);
    else if (Math.abs(dx) > Math.abs(dy)) this.viewport.pan(dx / canvas.clientWidth);
    else
      this.viewport.zoom(
        Math.exp(step * ZOOM_PER_PIXEL),
        pointIn(canvas, event).x / canvas.clientWidth,
      );
  }

  private hover(event: PointerEvent): void {
    const { canvas } = this.stage.surface;
    const { x, y } = pointIn(canvas, event);
    const hit = event.buttons ? null : this.stage.hitAt(x, y);
    this.anchor = Math.min(Math.max(x / canvas.clientWidth, 0), 1);
    canvas.style.cursor = y < RULER_HEIGHT ? "col-resize" : hit ? "pointer" : "";
    if (hit) showTooltip(event, hit.name, ...linesOf(hit));
    else hideTooltip();
  }

  private selecting(startX: number): Drag {
    const { scale } = this.stage;
    return {
      move: (x) => this.app.state.select(scale.between(startX, x)),
      end: (hasMoved) => {
        if (!hasMoved) this.app.state.select(null);
      },
    };
  }

  private panning(startX: number, startY: number): Drag {
    const { scale } = this.stage;
    const { scrollTop } = this.stage.element;
    return {
      move: (x, y) => {
        this.viewport.show(scale.time(startX - x), this.viewport.length);
        this.stage.element.scrollTop = scrollTop + startY - y;
      },
      end: (hasMoved) => {
        const group = this.stage.groupAt(startY);
        if (hasMoved) return;
        if (group) this.app.state.toggle("toggled", group.id);
        else this.choose(this.stage.hitAt(startX, startY));
      },
    };
  }
}
