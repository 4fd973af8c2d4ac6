/**
 * The roofline chart, which plots a kernel against its device's memory and compute limits. Both
 * axes are logarithmic.
 */
import type { Fields } from "../api/types";
import { type Pen, Surface } from "../ui/canvas";
import { cellText, magnitude, measure } from "../ui/format";

const MARGIN = { left: 58, right: 16, top: 22, bottom: 38 };

interface Roof {
  intensity: number;
  rate: number;
  peak: number;
  bandwidth: number;
}

function roofOf(page: Fields): Roof | null {
  const roof = {
    intensity: Number(page.operations_per_byte),
    rate: Number(page.operations_per_second),
    peak: Number(page.peak_operations_per_second),
    bandwidth: Number(page.peak_dram_per_second_bytes),
  };
  return Object.values(roof).every((value) => value > 0 && value < Infinity) ? roof : null;
}

/** Returns the powers of ten that enclose the values. */
function decades(...values: number[]): number[] {
  const first = Math.floor(Math.log10(Math.min(...values)) - 0.3);
  const last = Math.ceil(Math.log10(Math.max(...values)) + 0.2);
  return Array.from({ length: last - first + 1 }, (_, i) => 10 ** (first + i));
}

function axis(ticks: number[], from: number, to: number): (value: number) => number {
  const low = Math.log10(ticks[0] ?? 1);
  return (value) => from + ((Math.log10(value) - low) / (ticks.length - 1)) * (to - from);
}

function paint({ context, colors, width, height }: Pen, roof: Roof, arithmetic: string): void {
  const ridge = roof.peak / roof.bandwidth;
  const across = decades(roof.intensity, ridge / 5, ridge * 2);
  const [leftmost = 1, rightmost = 1] = [across[0], across.at(-1)];
  const up = decades(roof.rate, roof.peak, leftmost * roof.bandwidth * 2);
  const [bottom, right] = [height - MARGIN.bottom, width - MARGIN.right];
  const [x, y] = [axis(across, MARGIN.left, right), axis(up, bottom, MARGIN.top)];
  const write = (
    text: string,
    align: CanvasTextAlign,
    at: [number, number],
    color = colors.muted,
  ): void => {
    [context.textAlign, context.fillStyle] = [align, color];
    context.fillText(text, ...at);
  };
  for (const tick of across) {
    context.fillStyle = colors.line;
    context.fillRect(Math.round(x(tick)), MARGIN.top, 1, bottom - MARGIN.top);
    write(tick < 1 ? `${Number(tick.toPrecision(1))}` : measure(tick), "center", [
      x(tick),
      bottom + 11,
    ]);
  }
  for (const tick of up) {
    context.fillStyle = colors.line;
    context.fillRect(MARGIN.left, Math.round(y(tick)), right - MARGIN.left, 1);
    write(magnitude(tick).replace(/\.0+/, ""), "right", [MARGIN.left - 6, y(tick)]);
  }
  write("Operations for each byte of DRAM traffic", "center", [
    (MARGIN.left + right) / 2,
    height - 9,
  ]);
  write(`Operations per second: ${arithmetic}`, "left", [0, 8]);

  [context.strokeStyle, context.lineWidth] = [colors.accent, 2];
  context.beginPath();
  context.moveTo(x(leftmost), y(leftmost * roof.bandwidth));
  context.lineTo(x(ridge), y(roof.peak));
  context.lineTo(x(rightmost), y(roof.peak));
  context.stroke();
  write(`${magnitude(roof.peak)}/s`, "right", [right - 4, y(roof.peak) - 9], colors.accent);
  write(
    `${cellText(roof.bandwidth, "bytes")}/s`,
    "right",
    [x(ridge / 2) - 12, y(roof.peak / 2) - 4],
    colors.accent,
  );

  const [pointX, pointY] = [x(roof.intensity), y(roof.rate)];
  [context.strokeStyle, context.lineWidth] = [colors.warm, 1];
  context.setLineDash([3, 3]);
  context.beginPath();
  context.moveTo(pointX, pointY);
  context.lineTo(pointX, y(Math.min(roof.peak, roof.intensity * roof.bandwidth)));
  context.stroke();
  context.fillStyle = colors.warm;
  context.beginPath();
  context.arc(pointX, pointY, 5, 0, 2 * Math.PI);
  context.fill();
  write(`${magnitude(roof.rate)}/s`, "center", [pointX, pointY + 15], colors.warm);
}

/** Returns null for a kernel's page that has no roofline. */
export function rooflineOf(page: Fields): Surface | null {
  const roof = roofOf(page);
  if (!roof) return null;
  const surface = new Surface((pen) => paint(pen, roof, `${page.arithmetic}`));
  surface.canvas.setAttribute("role", "img");
  surface.canvas.setAttribute(
    "aria-label",
    `Roofline: at ${cellText(page.of_roof_percent, "percent")} of the ${page.roof} roof`,
  );
  return surface;
}
