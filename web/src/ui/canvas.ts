/**
 * Drawing helpers: a canvas at the display's full resolution, the theme's colours, and labels that
 * are shortened to fit.
 */
import { caseFold } from "./case-fold";
import { el } from "./dom";
import { splitName } from "./format";

const TONES = [
  "surface",
  "band",
  "line",
  "text",
  "muted",
  "accent",
  "warm",
  "ink",
  "faded",
] as const;

export type Colors = Record<(typeof TONES)[number], string> & { fills: string[] };

const FILL_COUNT = 7;
export const FONT = '11px system-ui, -apple-system, "Segoe UI", sans-serif';

function readColors(): Colors {
  const style = getComputedStyle(document.documentElement);
  const read = (name: string): string => style.getPropertyValue(`--${name}`).trim();
  const tones = Object.fromEntries(TONES.map((tone) => [tone, read(tone)]));
  const fills = Array.from({ length: FILL_COUNT }, (_, i) => read(`fill-${i}`));
  return { ...tones, fills } as Colors;
}

export function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash ^ (hash >>> 15)) >>> 0;
}

interface Look {
  fill: number;
  /**
   * The forms of the name, from longest to shortest. Template arguments and parameters are appended
   * if there is room.
   */
  labels: string[];
  rest: string;
  /** Each form in which the name is shown, for searches. */
  lowerCase: string;
}

const LONGEST_LABEL = 400;
const MOST_LOOKS = 50_000;
const looks = new Map<string, Look>();

/** Names that differ only in a trailing number get the same colour. */
export function lookOf(name: string): Look {
  let look = looks.get(name);
  if (!look) {
    if (looks.size > MOST_LOOKS) looks.clear();
    const fill = hashOf(name.replace(/[ #]\d+$/, "")) % FILL_COUNT;
    const [head, rest] = splitName(name);
    // Shorten a qualified or numbered name from its start, because its end is more informative.
    const shorter = [/^.*::(?=\w+::[^:]+$)/, /^[\w:]*::(?=\w)|^\w+[ #](?=\d+$)/].map((start) =>
      head.replace(start, ""),
    );
    const labels = [head, ...shorter].map((label) => label.slice(0, LONGEST_LABEL));
    const forms = [name, name.replaceAll("(anonymous namespace)::", ""), splitName(name, 0)[0]];
    const lowerCase = caseFold([...new Set(forms)].join("\n"));
    look = { fill, labels, rest: rest.slice(0, LONGEST_LABEL), lowerCase };
    looks.set(name, look);
  }
  return look;
}

/** `wanted` is in lower case. */
export function holdsText(name: string, wanted: string): boolean {
  return lookOf(name).lowerCase.includes(wanted);
}

export interface Pen {
  context: CanvasRenderingContext2D;
  colors: Colors;
  width: number;
  height: number;
}

/**
 * Returns a name's fill colour. During a search, the colour is faded unless the name contains
 * `wanted`, which is in lower case.
 */
export function fillOf({ colors }: Pen, name: string, wanted: string): string {
  const look = lookOf(name);
  return (look.lowerCase.includes(wanted) ? colors.fills[look.fill] : null) ?? colors.faded;
}

/** Draws a box with as much of its name as fits in the box's visible part. */
export function drawBox(
  pen: Pen,
  [left, right]: [number, number],
  [top, height]: [number, number],
  fill: string,
  name: string,
): void {
  const { context, colors } = pen;
  const x = Math.max(left, -2);
  const width = Math.min(right, pen.width + 2) - x;
  context.fillStyle = fill;
  context.fillRect(x, top, Math.max(width - Math.min(width / 4, 1), 1), height);
  const room = Math.min(right, pen.width) - Math.max(left, 0) - 7;
  if (room < 14 || height < 11) return;
  const { labels, rest } = lookOf(name);
  const fitting = labels.find((each) => context.measureText(each).width <= room);
  let label = fitting ?? labels.at(-1) ?? "";
  if (rest.startsWith("<") && context.measureText(label).width + 40 < room) label += rest;
  const full = context.measureText(label).width;
  if (full > room) {
    label = label.slice(0, Math.floor((label.length * room) / full));
    while (label && context.measureText(`${label}…`).width > room) label = label.slice(0, -1);
    label = label.length < 3 ? "" : `${label}…`;
  }
  context.fillStyle = fill === colors.faded ? colors.muted : colors.ink;
  context.fillText(label, Math.max(left, 0) + 4, top + height / 2 + 0.5);
}

export interface Picker {
  /** `event` is null when the pointer has left. */
  hover(event: PointerEvent | null): void;
  select(): void;
  /** Handles an arrow key. Returns false if the page should handle the key instead. */
  move(across: number, down: number): boolean;
}

/** Lets the user reach a chart's parts by pointer or keys, and choose one by a click or Enter. */
export function listenToPicks(canvas: HTMLCanvasElement, picker: Picker): void {
  canvas.tabIndex = 0;
  canvas.setAttribute("role", "img");
  canvas.addEventListener("pointermove", (event) => picker.hover(event));
  canvas.addEventListener("pointerleave", () => picker.hover(null));
  canvas.addEventListener("click", () => picker.select());
  canvas.addEventListener("keydown", (event) => {
    const across = { ArrowLeft: -1, ArrowRight: 1 }[event.key] ?? 0;
    const down = { ArrowUp: -1, ArrowDown: 1 }[event.key] ?? 0;
    if (event.key === "Enter") picker.select();
    else if ((across || down) && picker.move(across, down)) event.preventDefault();
  });
}

/** A canvas that CSS sizes, and that paints at most once a frame. */
export class Surface {
  readonly canvas = el("canvas");
  private isScheduled = false;

  constructor(private readonly paint: (pen: Pen) => void) {
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  get width(): number {
    return this.canvas.clientWidth;
  }

  redraw(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    requestAnimationFrame(() => {
      this.isScheduled = false;
      this.paintNow();
    });
  }

  private paintNow(): void {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const context = this.canvas.getContext("2d");
    if (!context || width === 0 || height === 0) return;
    this.canvas.width = Math.round(width * devicePixelRatio);
    this.canvas.height = Math.round(height * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = FONT;
    context.textBaseline = "middle";
    this.paint({ context, colors: readColors(), width, height });
  }
}
