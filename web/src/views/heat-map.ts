/**
 * A heat map of each rank's busy time in each iteration. A warmer colour is further above the
 * median.
 */
import { recordsOf } from "../api/backend";
import type { Table } from "../api/types";
import type { App } from "../app";
import { listenToPicks, type Pen, type Picker, Surface } from "../ui/canvas";
import { type Child, el, fill, pointIn } from "../ui/dom";
import { duration } from "../ui/format";
import { absenceOf, notes } from "../ui/panel";
import { hideTooltip, showTooltip } from "../ui/tooltip";

const AXIS = { left: 84, bottom: 18 };
const ROW_HEIGHT = 16;
const LABEL_WIDTH = 48;
const HOTTEST_PERCENT = 200;

interface Tile {
  row: number;
  column: number;
  ranks: string;
  rank: number;
  iteration: number;
  start_ns: number;
  duration_ns: number | null;
  busy_ns: number | null;
  of_median_percent: number | null;
}

const titleOf = ({ rank, iteration }: Tile): string => `Rank ${rank}, iteration ${iteration}`;

function timeOf({ busy_ns: busy, of_median_percent: percent }: Tile): string {
  if (busy === null) return "never ended";
  return `busy for ${duration(busy)}, ${Math.round(percent ?? 0)}% of the median`;
}

export class HeatMap implements Picker {
  private readonly surface = new Surface((pen) => this.paint(pen));
  private readonly caption = el("p", { class: "muted", role: "status" });
  private tiles: Tile[] = [];
  private columns = 1;
  private hovered: Tile | undefined;

  constructor(private readonly app: App) {
    listenToPicks(this.surface.canvas, this);
  }

  show(table: Table): Child[] {
    this.tiles = recordsOf(table) as unknown as Tile[];
    const { rank, iteration } = this.hovered ?? {};
    this.hovered = this.tiles.find((tile) => tile.rank === rank && tile.iteration === iteration);
    const [worst] = this.tiles.toSorted((a, b) => (b.busy_ns ?? 1e30) - (a.busy_ns ?? 1e30));
    if (!worst) return [absenceOf(table, "None"), ...notes(table.warnings)];
    const rows = Math.max(...this.tiles.map(({ row }) => row)) + 1;
    const label = `${titleOf(worst)}: ${timeOf(worst)}`;
    this.columns = Math.max(...this.tiles.map(({ column }) => column)) + 1;
    this.surface.canvas.style.height = `${rows * ROW_HEIGHT + AXIS.bottom}px`;
    this.surface.canvas.setAttribute("aria-label", label);
    fill(
      this.caption,
      el("span", { class: "slowest" }, label),
      " · time in communication is left out · click a cell to select its span",
    );
    this.surface.redraw();
    return [this.caption, this.surface.canvas, ...notes(table.warnings)];
  }

  private get columnWidth(): number {
    return (this.surface.width - AXIS.left) / this.columns;
  }

  private tileAt(row: number, column: number): Tile | undefined {
    return this.tiles.find((tile) => tile.row === row && tile.column === column);
  }

  select(): void {
    const tile = this.hovered;
    if (!tile?.duration_ns) return;
    hideTooltip();
    this.app.state.select({ from: tile.start_ns, to: tile.start_ns + tile.duration_ns });
  }

  move(across: number, down: number): boolean {
    const from = this.hovered;
    const tile = from
      ? (this.tileAt(from.row + down, from.column + across) ?? from)
      : this.tiles[0];
    this.hovered = tile;
    if (tile) fill(this.caption, `${titleOf(tile)}: ${timeOf(tile)} · Enter selects its span`);
    this.surface.redraw();
    return true;
  }

  hover(event: PointerEvent | null): void {
    const { x, y } = event ? pointIn(this.surface.canvas, event) : { x: -1, y: -1 };
    const column = Math.floor((x - AXIS.left) / this.columnWidth);
    const tile = this.tileAt(Math.floor(y / ROW_HEIGHT), column);
    this.hovered = tile;
    this.surface.redraw();
    if (!tile || !event) return hideTooltip();
    const isOfSeveral = tile.ranks !== `${tile.rank}`;
    showTooltip(
      event,
      titleOf(tile),
      timeOf(tile),
      isOfSeveral && `The worst of ranks ${tile.ranks}`,
    );
  }

  private paint({ context, colors, height }: Pen): void {
    const width = this.columnWidth;
    const stride = Math.ceil(LABEL_WIDTH / width);
    const rowLabels = new Map(this.tiles.map(({ row, ranks }) => [row, ranks]));
    const columnLabels = new Map(this.tiles.map(({ column, iteration }) => [column, iteration]));
    for (const tile of this.tiles) {
      const left = AXIS.left + tile.column * width;
      const box = [left, tile.row * ROW_HEIGHT, width - 1, ROW_HEIGHT - 1] as const;
      const excess = ((tile.of_median_percent ?? 0) - 100) / (HOTTEST_PERCENT - 100);
      context.fillStyle = tile.busy_ns === null ? colors.text : colors.faded;
      context.fillRect(...box);
      context.globalAlpha = Math.min(Math.max(excess, 0), 1);
      context.fillStyle = colors.warm;
      context.fillRect(...box);
      context.globalAlpha = 1;
      context.strokeStyle = colors.accent;
      if (tile === this.hovered) context.strokeRect(...box);
    }
    context.fillStyle = colors.muted;
    for (const [column, iteration] of columnLabels) {
      if (column % stride === 0)
        context.fillText(`${iteration}`, AXIS.left + column * width, height - AXIS.bottom / 2);
    }
    context.textAlign = "right";
    context.fillText("iteration", AXIS.left - 6, height - AXIS.bottom / 2);
    for (const [row, ranks] of rowLabels) {
      const label = /^\d+$/.test(ranks) ? `rank ${ranks}` : ranks;
      context.fillText(label, AXIS.left - 6, (row + 0.5) * ROW_HEIGHT, AXIS.left - 8);
    }
  }
}
