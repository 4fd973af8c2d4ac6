/** Computes the position of each track and its rows. A slot is one track's place in the layout. */
import { laneKey } from "../api/lanes";
import type { EventPlace } from "../api/types";
import type { Lane } from "../report";
import type { State } from "../state";
import type { Entry, Loader, Row } from "./loader";
import { Pane, type Slot } from "./pane";
import { lanesBelow, originOf, ROWS_WHEN_CLOSED, type Track, type Tracks } from "./tracks";

export const RULER_HEIGHT = 22;
export const SPAN_HEIGHT = 18;
export const FRAME_HEIGHT = 15;
const HEADER_HEIGHT = 24;
const COUNTER_HEIGHT = 28;
const PADDING = 3;
const ORIGIN_LINE = { height: 14, characters: 32 };

export interface PlacedRow {
  slot: Slot;
  row: Row;
  index: number;
  top: number;
  height: number;
}

/** The vertical position of an event. */
export interface EventRow {
  lane: Lane;
  track: Track;
  /** The slot of the event's track, or of the closed group that hides the track. */
  slot: Slot;
  /** True unless the event's track or level is closed. */
  isShown: boolean;
  entry: Entry | undefined;
  top: number;
  height: number;
}

/**
 * Returns the key under which the URL stores whether a slot is open. A pinned track has a separate
 * key.
 */
export function switchOf({ track, pane }: Pick<Slot, "track" | "pane">): string {
  return pane.isPinned ? `${track.id}-pin` : track.id;
}

/** Returns the lanes that a closed slot hides: those of its deeper levels and of its children. */
export function hiddenLanesOf({ track, isOpen }: Slot): Lane[] {
  return isOpen ? [] : [...track.rows.slice(ROWS_WHEN_CLOSED).flat(), ...lanesBelow(track)];
}

export class Layout {
  readonly pinned = new Pane("pinscroll");
  readonly tree = new Pane("scroll");
  readonly panes = [this.pinned, this.tree];
  /** Rows never shrink, so that tracks don't jump with every zoom. */
  private readonly tiers = new Map<string, number>();

  constructor(
    private readonly loader: Loader,
    public tracks: Tracks,
  ) {}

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

  private add(pane: Pane, track: Track, level: number, isOpen: boolean, origin = ""): void {
    const rows = this.rowHeights({ track, isOpen }).reduce((sum, height) => sum + height, 0);
    const lines = Math.ceil(origin.length / ORIGIN_LINE.characters);
    const labelHeight = HEADER_HEIGHT + lines * ORIGIN_LINE.height;
    const height = Math.max(rows + 2 * PADDING, labelHeight);
    pane.add({ track, level, isOpen, origin, height, labelHeight });
  }

  arrange(state: State): void {
    const [opened, closed] = [new Set(state.list("opened")), new Set(state.list("closed"))];
    const isOpen = (id: string, atFirst: boolean): boolean =>
      opened.has(id) || (atFirst && !closed.has(id));
    const addTree = (track: Track, level: number): void => {
      const showsAll = isOpen(track.id, track.isOpenAtFirst);
      this.add(this.tree, track, level, showsAll);
      for (const child of showsAll ? track.children : []) addTree(child, level + 1);
    };
    const namesakes = new Map<string, number>();
    for (const pane of this.panes) pane.clear();
    for (const root of this.tracks.roots) addTree(root, 0);
    for (const id of new Set(state.list("pinned"))) {
      const track = this.tracks.byId.get(id);
      if (!track) continue;
      const origin = originOf(track);
      const name = [track.label, track.detail, origin].join();
      const number = (namesakes.get(name) ?? 0) + 1;
      const showsAll = isOpen(switchOf({ track, pane: this.pinned }), true);
      namesakes.set(name, number);
      this.add(this.pinned, track, 0, showsAll, number > 1 ? `${origin} (${number})` : origin);
    }
  }

  /**
   * Pinned tracks take up to half of the height, and any height that the other tracks don't need.
   */
  place(height: number, state: State): void {
    const { pinned, tree, tracks } = this;
    const divider = pinned.slots.length > 0 ? RULER_HEIGHT : 0;
    const room = height - RULER_HEIGHT - divider;
    const most = Math.max(Math.floor(room / 2), room - tree.wholeHeight);
    pinned.place(RULER_HEIGHT, Math.min(pinned.wholeHeight, most), tracks.byId, state);
    tree.place(pinned.bottom + divider, room - pinned.height, tracks.byId, state);
  }

  rowsOf(slot: Slot): PlacedRow[] {
    let top = slot.pane.topOf(slot) + PADDING;
    return this.rowHeights(slot).map((height, index) => {
      const row = this.loader.row(slot.track.rows[index] ?? [], `${slot.track.id} ${index}`);
      top += height;
      return { slot, row, index, top: top - height, height };
    });
  }

  /** Returns the visible rows, from top to bottom. */
  rowsInView(): PlacedRow[] {
    return this.panes.flatMap((pane) =>
      pane
        .inView()
        .flatMap((slot) => this.rowsOf(slot))
        .filter(({ top, height }) => top < pane.bottom && top + height > pane.top),
    );
  }

  /** Finds the event's row, preferably among the pinned tracks. */
  rowOf(event: EventPlace): EventRow | null {
    const { track, lane } = this.tracks.byLaneKey.get(laneKey(event)) ?? {};
    const slot = track && (this.pinned.own(track) ?? this.tree.slotOf(track));
    if (!track || !lane || !slot) return null;
    const index = track.rows.findIndex((lanes) => lanes.includes(lane));
    const placed = slot.track === track ? this.rowsOf(slot)[index] : undefined;
    const alike = [...(placed?.row.entries ?? []), ...(placed?.row.matches ?? [])].filter(
      ({ cell }) => cell.leadStart === event.start_ns,
    );
    const entry = alike.find(({ cell }) => cell.name === event.label) ?? alike[0];
    const top = placed
      ? placed.top + (entry?.tier ?? 0) * SPAN_HEIGHT
      : slot.pane.topOf(slot) + PADDING;
    const height = placed && track.kind !== "spans" ? placed.height : SPAN_HEIGHT;
    return { lane, track, slot, isShown: placed !== undefined, entry, top, height };
  }

  /** Returns true if a row in view had to grow to fit its current cells. */
  fit(): boolean {
    let hasGrown = false;
    for (const slot of this.panes.flatMap((pane) => pane.inView())) {
      for (const { row, index } of this.rowsOf(slot)) {
        const key = `${slot.track.id} ${index}`;
        if (row.tiers <= (this.tiers.get(key) ?? 1)) continue;
        this.tiers.set(key, row.tiers);
        hasGrown = true;
      }
    }
    return hasGrown;
  }
}
