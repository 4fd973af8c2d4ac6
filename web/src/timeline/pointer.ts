/** Handles mouse input on the timeline. */
import type { App } from "../app";
import { type Drag, onDrag, pointIn } from "../ui/dom";
import { hideTooltip, showTooltip } from "../ui/tooltip";
import type { Hit } from "./hit";
import { RULER_HEIGHT } from "./layout";
import type { Stage } from "./stage";
import type { Viewport } from "./viewport";

const ZOOM_PER_PIXEL = 0.003;
/** A pinch gesture arrives as Ctrl+wheel events, with much smaller steps than a wheel's. */
const PINCH_GAIN = 4;
const LONGEST_STEP = 240;
const LINE_PIXELS = 32;

export class Pointer {
  /** The point that keys zoom towards, as a fraction of the width. */
  anchor = 0.5;
  private resting: MouseEvent | null = null;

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
      [this.anchor, this.resting] = [0.5, null];
      hideTooltip();
    });
    // Update the hover after every paint. Keys, the wheel, finer cells and a growing report can all
    // change what is under a resting pointer.
    stage.afterPaint = () => this.resting && this.hover(this.resting);
    onDrag(canvas, (x, y, event) =>
      event.shiftKey || y < RULER_HEIGHT ? this.selecting(x) : this.panning(x, y),
    );
  }

  /** A view that is removed from the page gets no pointerleave event. */
  forget(): void {
    this.resting = null;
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
    this.resting = event;
    // Some systems turn the wheel sideways while Shift is down.
    if (event.shiftKey) this.stage.scrollBy(dy || dx, pointIn(canvas, event).y);
    else if (Math.abs(dx) > Math.abs(dy)) this.viewport.pan(dx / canvas.clientWidth);
    else
      this.viewport.zoom(
        Math.exp(step * ZOOM_PER_PIXEL),
        pointIn(canvas, event).x / canvas.clientWidth,
      );
  }

  private hover(event: MouseEvent): void {
    const { canvas } = this.stage.surface;
    const { x, y } = pointIn(canvas, event);
    const hit = event.buttons ? null : this.stage.hitAt(x, y);
    this.resting = event;
    this.anchor = Math.min(Math.max(x / canvas.clientWidth, 0), 1);
    canvas.style.cursor = y < RULER_HEIGHT ? "col-resize" : hit ? "pointer" : "";
    if (hit) showTooltip(event, hit.title, ...hit.lines);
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
    const { scale, position } = this.stage;
    const pane = this.stage.paneAt(startY);
    const { scroll } = pane;
    return {
      move: (x, y) => {
        this.viewport.show(scale.time(startX - x), this.viewport.length);
        position.scrollTo(pane, scroll + startY - y);
      },
      end: (hasMoved) => {
        const group = this.stage.groupAt(startY);
        if (hasMoved) return;
        if (group) position.toggle(group);
        else this.choose(this.stage.hitAt(startX, startY));
      },
    };
  }
}
