/** Draws a flame graph with its root at the top, and zooms it by mouse or keyboard. */
import type { State } from "../state";
import { drawBox, type Pen, Surface } from "../ui/canvas";
import { pointIn } from "../ui/dom";
import { hideTooltip, showTooltip } from "../ui/tooltip";
import type { FlameTree, Frame } from "./flame-tree";

const ROW = 20;
/** Browsers refuse a taller canvas. */
const MOST_ROWS = 500;
const NARROWEST_PIXELS = 0.25;

interface Box {
  frame: Frame;
  left: number;
  right: number;
  top: number;
}

export interface FlameLook {
  /** The element that scrolls. */
  readonly frame: HTMLElement;
  colorOf(pen: Pen, frame: Frame): string;
  factsOf(frame: Frame): string[];
  onMove(): void;
}

export class FlameGraph {
  private readonly surface = new Surface((pen) => this.paint(pen));
  private shown: FlameTree | null = null;
  private boxes: Box[] = [];
  private cursor: Frame | null = null;

  constructor(
    private readonly state: State,
    private readonly look: FlameLook,
  ) {
    const { canvas } = this.surface;
    canvas.tabIndex = 0;
    canvas.setAttribute("role", "application");
    canvas.setAttribute("aria-label", "Flame graph; the arrow keys move through it");
    canvas.addEventListener("pointermove", (event) => {
      const frame = this.frameAt(event);
      if (frame) showTooltip(event, frame.name, ...look.factsOf(frame));
      else hideTooltip();
    });
    canvas.addEventListener("pointerleave", hideTooltip);
    canvas.addEventListener("click", (event) => this.zoomTo(this.frameAt(event)));
    canvas.addEventListener("keydown", (event) => this.onKey(event));
  }

  get canvas(): HTMLCanvasElement {
    return this.surface.canvas;
  }

  get tree(): FlameTree | null {
    return this.shown;
  }

  set tree(tree: FlameTree | null) {
    this.shown = tree;
    this.cursor = tree?.frames.find(({ id }) => id === this.cursor?.id) ?? null;
  }

  get focus(): Frame | undefined {
    const id = this.state.text("focus");
    return this.tree?.frames.find((frame) => frame.id === id) ?? this.tree?.root;
  }

  /** The frame that has the keyboard's focus. */
  get current(): Frame | undefined {
    return this.cursor ?? this.focus;
  }

  redraw(): void {
    this.surface.redraw();
  }

  private frameAt(event: MouseEvent): Frame | undefined {
    const { x, y } = pointIn(this.surface.canvas, event);
    const holds = ({ left, right, top }: Box): boolean =>
      x >= left && x <= right && y >= top && y < top + ROW;
    return this.boxes.find(holds)?.frame;
  }

  private zoomTo(frame: Frame | undefined): void {
    if (!frame) return;
    this.cursor = frame;
    this.state.set({ focus: frame.id });
  }

  private onKey(event: KeyboardEvent): void {
    const frame = this.current;
    const siblings = frame?.parent?.children ?? [];
    const index = frame ? siblings.indexOf(frame) : 0;
    const moves: Record<string, Frame | null | undefined> = {
      ArrowUp: frame?.parent,
      ArrowDown: frame?.children[0],
      ArrowLeft: siblings[index - 1],
      ArrowRight: siblings[index + 1],
    };
    if (event.key === "Enter") this.zoomTo(frame);
    else if (event.key === "Escape") this.zoomTo(this.tree?.root);
    else if (!(event.key in moves)) return;
    event.preventDefault();
    const next = moves[event.key];
    if (!next) return;
    const box = this.boxes.find((each) => each.frame === next);
    this.cursor = next;
    if (box) this.look.frame.scrollTop = box.top - this.look.frame.clientHeight / 2;
    else this.zoomTo(next);
    this.look.onMove();
  }

  private layOut(focus: Frame, width: number): Box[] {
    const pixels = width / focus.total;
    const firstDepth = Math.max(focus.depth - MOST_ROWS / 2, 0);
    const boxes: Box[] = [];
    const add = (frame: Frame, left: number, right: number): void => {
      boxes.push({ frame, left, right, top: (frame.depth - firstDepth) * ROW });
    };
    for (let above = focus.parent; above && above.depth >= firstDepth; above = above.parent) {
      add(above, 0, width);
    }
    for (let pending = [focus], frame; (frame = pending.pop());) {
      const left = (frame.offset - focus.offset) * pixels;
      if (frame.total * pixels < NARROWEST_PIXELS || frame.depth - firstDepth >= MOST_ROWS)
        continue;
      add(frame, left, left + frame.total * pixels);
      pending.push(...frame.children);
    }
    return boxes;
  }

  private paint(pen: Pen): void {
    const { context, colors } = pen;
    const { focus } = this;
    this.boxes = focus ? this.layOut(focus, pen.width) : [];
    this.surface.canvas.style.height = `${Math.max(0, ...this.boxes.map(({ top }) => top)) + ROW}px`;
    for (const { frame, left, right, top } of this.boxes) {
      const isAbove = !frame.parent || frame.depth < (focus?.depth ?? 0);
      const color = isAbove ? colors.faded : this.look.colorOf(pen, frame);
      drawBox(pen, [left, right], [top, ROW - 1], color, frame.name);
    }
    const marked = this.boxes.find(({ frame }) => frame === this.cursor);
    if (!marked) return;
    context.strokeStyle = colors.text;
    context.lineWidth = 2;
    context.strokeRect(marked.left + 1, marked.top + 1, marked.right - marked.left - 2, ROW - 3);
  }
}
