/** Where each track and each of its rows lies. */
import type { State } from "../state";
import type { Loader, Row } from "./loader";
import { ROWS_WHEN_CLOSED, type Track, type Tracks } from "./tracks";

export const RULER_HEIGHT = 22;
export const SPAN_HEIGHT = 18;
export const FRAME_HEIGHT = 15;
const HEADER_HEIGHT = 24;
const COUNTER_HEIGHT = 28;
const PADDING = 3;

export interface Slot {
  track: Track;
  level: number;
  isOpen: boolean;
  isPinned: boolean;
  /** Among all slots that scroll, or all that are pinned. */
  offset: number;
  height: number;
}

export interface PlacedRow {
  row: Row;
  index: number;
  top: number;
  height: number;
}

export class Layout {
  pinned: Slot[] = [];
  scrolled: Slot[] = [];
  /** Rows only grow, so that tracks don't jump about with every zoom. */
  private readonly tiers = new Map<string, number>();
  private readonly slots = new Map<Track, Slot>();

  constructor(private readonly loader: Loader) {}

  get pinnedHeight(): number {
    return Layout.endOf(this.pinned);
  }

  get scrolledHeight(): number {
    return Layout.endOf(this.scrolled);
  }

  private static endOf(slots: Slot[]): number {
    const last = slots.at(-1);
    return last ? last.offset + last.height : 0;
  }

  private rowHeights({ track, isOpen }: Pick<Slot, "track" | "isOpen">): number[] {
    const rows = isOpen ? track.rows : track.rows.slice(0, ROWS_WHEN_CLOSED);
    return rows.map((_, index) => {
      const tiers = this.tiers.get(`${track.id} ${index}`) ?? 1;
      if (track.kind === "counter") return COUNTER_HEIGHT - 2 * PADDING;
      if (track.kind === "samples")
        return isOpen ? Math.max(tiers * FRAME_HEIGHT, SPAN_HEIGHT) : SPAN_HEIGHT;
      return tiers * SPAN_HEIGHT;
    });
  }

  arrange(tracks: Tracks, state: State): void {
    const toggled = new Set(state.list("toggled"));
    const pinned = new Set(state.list("pinned").flatMap((id) => tracks.byId.get(id) ?? []));
    const add = (slots: Slot[], track: Track, level: number): void => {
      const isPinned = slots === this.pinned;
      // Pinned tracks don't scroll, so they must stay low.
      const isOpen = !isPinned && track.isOpenAtFirst !== toggled.has(track.id);
      const rows = this.rowHeights({ track, isOpen }).reduce((sum, height) => sum + height, 0);
      const height = Math.max(rows + 2 * PADDING, HEADER_HEIGHT);
      const slot = { track, level, isOpen, isPinned, offset: Layout.endOf(slots), height };
      slots.push(slot);
      this.slots.set(track, slot);
      for (const child of isOpen ? track.children : []) add(slots, child, level + 1);
    };
    [this.pinned, this.scrolled] = [[], []];
    this.slots.clear();
    for (const root of tracks.roots) add(this.scrolled, root, 0);
    for (const track of pinned) add(this.pinned, track, 0);
  }

  /** The track's own slot, or else that of the closed group which hides it. */
  slotOf(track: Track | null): Slot | undefined {
    return track ? (this.slots.get(track) ?? this.slotOf(track.parent)) : undefined;
  }

  topOf(slot: Slot, scroll: number): number {
    return RULER_HEIGHT + slot.offset + (slot.isPinned ? 0 : this.pinnedHeight - scroll);
  }

  /** Pinned ones last, as they cover the others. */
  inView(scroll: number, height: number): Slot[] {
    const shows = (slot: Slot): boolean =>
      slot.offset + slot.height > scroll && this.topOf(slot, scroll) < height;
    return [...this.scrolled.filter(shows), ...this.pinned];
  }

  rowsOf(slot: Slot, scroll: number): PlacedRow[] {
    let top = this.topOf(slot, scroll) + PADDING;
    return this.rowHeights(slot).map((height, index) => {
      const row = this.loader.row(slot.track.rows[index] ?? [], `${slot.track.id} ${index}`);
      top += height;
      return { row, index, top: top - height, height };
    });
  }

  /** True if a row had to grow for the cells that it now has. */
  fit(slots: Slot[]): boolean {
    let hasGrown = false;
    for (const slot of slots) {
      for (const { row, index } of this.rowsOf(slot, 0)) {
        const key = `${slot.track.id} ${index}`;
        if (row.tiers <= (this.tiers.get(key) ?? 1)) continue;
        this.tiers.set(key, row.tiers);
        hasGrown = true;
      }
    }
    return hasGrown;
  }
}
