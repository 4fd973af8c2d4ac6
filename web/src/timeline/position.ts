/**
 * Manages which tracks are open, and the scroll position.
 *
 * Tracks move when the window is resized or rows grow. The chosen event then stays in view, until
 * the user scrolls away from it.
 */
import type { EventPlace } from "../api/types";
import type { State } from "../state";
import { type EventRow, type Layout, SPAN_HEIGHT, switchOf } from "./layout";
import type { Pane, Slot } from "./pane";
import { ancestorsOf, canToggle, type Track, type Tracks } from "./tracks";

/** When scrolling to a group or a tall track, at least this much of it should show. */
const ENOUGH = 6 * SPAN_HEIGHT;

function isInView({ isShown, slot: { pane }, top, height }: EventRow): boolean {
  const shown = Math.min(top + height, pane.bottom) - Math.max(top, pane.top);
  return isShown && shown >= Math.min(height, SPAN_HEIGHT);
}

/** Each method that changes the state rebuilds the layout before it returns. */
export class Position {
  constructor(
    private readonly state: State,
    private readonly layout: Layout,
    private readonly chosen: () => EventPlace | null,
  ) {}

  private setOpen(changes: [id: string, isOpen: boolean][]): void {
    const [opened, closed] = [
      new Set(this.state.list("opened")),
      new Set(this.state.list("closed")),
    ];
    if (changes.length === 0) return;
    for (const [id, isOpen] of changes) {
      (isOpen ? opened : closed).add(id);
      (isOpen ? closed : opened).delete(id);
    }
    this.state.set({ opened: [...opened].join("."), closed: [...closed].join(".") });
  }

  private open(tracks: Track[]): void {
    const shut = tracks.filter((track) => canToggle(track) && !this.layout.tree.own(track)?.isOpen);
    this.setOpen(shut.map(({ id }) => [id, true]));
  }

  private noteIfLeft(): void {
    const event = this.chosen();
    const row = event && this.layout.rowOf(event);
    const away = row && !isInView(row) ? "1" : null;
    if (away !== this.state.text("away")) this.state.set({ away });
  }

  toggle(slot: Slot): void {
    this.setOpen([[switchOf(slot), !slot.isOpen]]);
    this.noteIfLeft();
  }

  pin(track: Track): void {
    this.state.toggle("pinned", track.id);
    const slot = this.layout.pinned.own(track);
    if (slot && slot.offset + slot.labelHeight > slot.pane.scroll + slot.pane.height)
      slot.pane.scrollTo(slot.offset, this.state);
    this.noteIfLeft();
  }

  scrollTo(pane: Pane, scroll: number): void {
    pane.scrollTo(scroll, this.state);
    this.noteIfLeft();
  }

  /**
   * Keeps the tracks as they were in the report's previous version, so that the view doesn't jump.
   * The URL must also give the same view in a new tab.
   */
  keepAsIn(earlier: Tracks): void {
    const chosen = new Set([...this.state.list("opened"), ...this.state.list("closed")]);
    const changed = [...earlier.byId.values()].filter(({ id, isOpenAtFirst }) => {
      const now = this.layout.tracks.byId.get(id);
      return now && canToggle(now) && !chosen.has(id) && now.isOpenAtFirst !== isOpenAtFirst;
    });
    this.setOpen(changed.map(({ id, isOpenAtFirst }) => [id, isOpenAtFirst]));
  }

  /**
   * Opens the groups around the URL's topmost track, which may since have been closed for being
   * idle.
   */
  private keepTopOpen(): void {
    const [id = "", into] = this.state.list("scroll");
    const top = this.layout.tracks.byId.get(id);
    if (!top) return;
    const isInStacks = top.kind === "samples" && Number(into) > 2 * SPAN_HEIGHT;
    const needed = [...ancestorsOf(top), ...(isInStacks ? [top] : [])];
    const closed = this.state.list("closed");
    if (!needed.some((each) => closed.includes(each.id))) this.open(needed);
  }

  /** Opens the groups around the chosen event, and scrolls to it by as little as possible. */
  follow(): void {
    const { layout, state } = this;
    const event = state.text("away") ? null : this.chosen();
    this.keepTopOpen();
    let row = event && layout.rowOf(event);
    if (!event || !row) return;
    if (!row.isShown && !row.slot.pane.isPinned) this.open(ancestorsOf(row.track));
    row = layout.rowOf(event);
    if (row && !row.isShown) this.setOpen([[switchOf(row.slot), true]]);
    row = layout.rowOf(event);
    if (!row || isInView(row)) return;
    const { pane } = row.slot;
    const height = Math.min(row.height + SPAN_HEIGHT, ENOUGH, pane.height);
    const [above, below] = [row.top - pane.top, row.top + height - pane.bottom];
    const step = above < 0 ? above : below;
    pane.scrollTo(pane.scroll + (Math.abs(step) > pane.height ? (above + below) / 2 : step), state);
  }

  /** Marks a track and scrolls to it. Shows as many of its enclosing groups as fit above it. */
  show(track: Track): void {
    const { tree } = this.layout;
    const path = [...ancestorsOf(track).reverse(), track];
    this.open(path.filter((each) => each.children.length > 0));
    const offsetOf = (each: Track): number => tree.own(each)?.offset ?? 0;
    const top = path.find((each) => offsetOf(track) + ENOUGH - offsetOf(each) <= tree.height);
    this.state.set({ track: track.id, scroll: `${(top ?? track).id}.0` });
  }
}
