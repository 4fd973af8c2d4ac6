/** A list of tracks that scrolls on its own: the pinned tracks, or the whole tree. */
import type { State } from "../state";
import type { Track } from "./tracks";

/**
 * If the topmost track has shrunk since the URL was saved, at least this many pixels of it stay
 * visible.
 */
const LEAST_SHOWN = 24;

export interface Slot {
  track: Track;
  pane: Pane;
  level: number;
  isOpen: boolean;
  /** For a pinned track: the names of the groups that it belongs to. */
  origin: string;
  offset: number;
  height: number;
  labelHeight: number;
}

export class Pane {
  slots: Slot[] = [];
  top = 0;
  height = 0;
  scroll = 0;
  private readonly byTrack = new Map<Track, Slot>();

  /**
   * `key` is the URL parameter that stores the scroll position, as the topmost track and an offset
   * into that track. An offset from the top of the list would not work, because tracks grow as they
   * show more events.
   */
  constructor(readonly key: "scroll" | "pinscroll") {}

  get isPinned(): boolean {
    return this.key === "pinscroll";
  }

  get bottom(): number {
    return this.top + this.height;
  }

  get wholeHeight(): number {
    const last = this.slots.at(-1);
    return last ? last.offset + last.height : 0;
  }

  clear(): void {
    this.slots = [];
    this.byTrack.clear();
  }

  add(slot: Omit<Slot, "pane" | "offset">): void {
    const added = { ...slot, pane: this, offset: this.wholeHeight };
    this.slots.push(added);
    this.byTrack.set(slot.track, added);
  }

  own(track: Track): Slot | undefined {
    return this.byTrack.get(track);
  }

  /** The track's own slot, or else the slot of the closed group that hides it. */
  slotOf(track: Track | null | undefined): Slot | undefined {
    return track ? (this.own(track) ?? this.slotOf(track.parent)) : undefined;
  }

  private limited(scroll: number): number {
    return Math.max(Math.min(Math.round(scroll), this.wholeHeight - this.height), 0);
  }

  place(top: number, height: number, tracks: Map<string, Track>, state: State): void {
    const [id = "", into] = state.list(this.key);
    const slot = this.slotOf(tracks.get(id));
    const wanted = slot?.track.id === id ? Number(into) || 0 : 0;
    const within = slot && wanted >= slot.height ? slot.height - LEAST_SHOWN : wanted;
    [this.top, this.height] = [top, Math.max(height, 0)];
    this.scroll = slot ? this.limited(slot.offset + within) : 0;
  }

  scrollTo(wanted: number, state: State): void {
    const scroll = this.limited(wanted);
    const slot = this.slots.findLast(({ offset }) => offset <= scroll);
    if (scroll === this.scroll) return;
    state.set({ [this.key]: slot && scroll ? `${slot.track.id}.${scroll - slot.offset}` : null });
  }

  topOf(slot: Slot): number {
    return this.top + slot.offset - this.scroll;
  }

  holds(y: number): boolean {
    return y >= this.top && y < this.bottom;
  }

  inView(): Slot[] {
    const end = this.scroll + this.height;
    return this.slots.filter(({ offset, height }) => offset + height > this.scroll && offset < end);
  }
}
