/**
 * The labels of the visible tracks. They are DOM elements, so that they work with the keyboard and
 * with screen readers.
 */
import type { State } from "../state";
import { button, el, fill } from "../ui/dom";
import { reading } from "../ui/format";
import { type Layout, RULER_HEIGHT } from "./layout";
import type { Slot } from "./pane";
import type { Position } from "./position";
import { canToggle, originOf, ROWS_WHEN_CLOSED } from "./tracks";

const INDENT = 12;

function detailOf({ track, isOpen }: Slot): string {
  const hidden = isOpen ? 0 : track.rows.length - ROWS_WHEN_CLOSED;
  const highest = track.rows[0]?.toSorted((a, b) => (b.high ?? 0) - (a.high ?? 0))[0];
  const peak = typeof highest?.high === "number" && `up to ${reading(highest.high, highest.unit)}`;
  return [track.detail, peak, hidden > 0 && `+${hidden} levels`].filter(Boolean).join(" · ");
}

/** A pinned thread is shown without its children, so it has nothing to open. */
function isToggle({ track, pane }: Slot): boolean {
  return canToggle(track) && !(pane.isPinned && track.children.length > 0);
}

function setText(element: Element | null | undefined, text: string): void {
  if (element && element.textContent !== text) element.replaceChildren(text);
}

export class Labels {
  readonly element = el("div", { class: "labels" });
  /** This element has the scroll bar of the pinned tracks. */
  readonly pinned = el("div", { class: "pinned", role: "list", "aria-label": "Pinned tracks" });
  private readonly tree = el("div", { class: "tree", role: "list", "aria-label": "Tracks" });
  /**
   * Shows the process or thread of the topmost track, once the enclosing groups' labels have
   * scrolled out of view.
   */
  private readonly whose = el("div", { class: "whose muted" });
  private readonly shown = new Map<HTMLElement, Map<string, HTMLElement>>();

  constructor(
    private readonly state: State,
    private readonly layout: Layout,
    private readonly position: Position,
  ) {
    fill(this.element, this.pinned, this.whose, this.tree);
  }

  private make(first: Slot): HTMLElement {
    const { id, label, kind, children, rows } = first.track;
    // A label's element outlives the slot and track that it was made for, so the slot is looked up
    // on each use.
    const withSlot = (action: (slot: Slot) => void) => (): void => {
      const slot = first.pane.slots.find(({ track }) => track.id === id);
      if (slot) action(slot);
    };
    const toggle = withSlot((slot) => this.position.toggle(slot));
    const pin = withSlot(({ track }) => this.position.pin(track));
    const title = isToggle(first) ? button(null, toggle) : el("div", { class: "leaf" });
    const isHeader = kind === "group" || kind === "states" || children.length > 0;
    title.append(el("span", { class: "name" }, label), el("span", { class: "muted" }));
    return el(
      "div",
      { class: isHeader ? "label header" : "label", role: "listitem" },
      title,
      first.pane.isPinned && el("div", { class: "origin muted" }),
      rows.length > 0 && button("Pin", pin, { class: "pin", "aria-label": `Pin ${label}` }),
    );
  }

  private update(label: HTMLElement, slot: Slot): void {
    const { track, pane, isOpen, origin, level, offset, height, labelHeight } = slot;
    const title = label.firstElementChild;
    const detail = detailOf(slot);
    // The name of a tall track stays in view for as long as the track does.
    const passed = Math.max(Math.min(pane.scroll - offset, height - labelHeight), 0);
    const top = pane.isPinned ? offset : offset - pane.scroll;
    label.title = `${track.label} ${detail}\n${originOf(track, Infinity)}`.trim();
    label.style.cssText = `top: ${top}px; height: ${height}px; padding-left: ${level * INDENT}px; --passed: ${passed}px`;
    label.setAttribute("aria-current", `${track.id === this.state.text("track")}`);
    if (isToggle(slot)) title?.setAttribute("aria-expanded", `${isOpen}`);
    setText(title?.lastElementChild, detail);
    setText(label.querySelector(".origin"), origin);
    label.querySelector(".pin")?.setAttribute("aria-pressed", `${!!this.layout.pinned.own(track)}`);
  }

  private showIn(list: HTMLElement, slots: Slot[]): void {
    const earlier = this.shown.get(list);
    const labels = new Map<string, HTMLElement>();
    for (const slot of slots) {
      const { id, label: name, rows } = slot.track;
      const key = JSON.stringify([id, isToggle(slot), name, rows.length > 0]);
      const label = earlier?.get(key) ?? this.make(slot);
      earlier?.delete(key);
      labels.set(key, label);
      this.update(label, slot);
    }
    for (const label of earlier?.values() ?? []) label.remove();
    this.shown.set(list, labels);
    // Only new elements are inserted, because moving an element would take the focus from it.
    let next: Element | null = null;
    for (const label of [...labels.values()].reverse()) {
      if (!label.isConnected) list.insertBefore(label, next);
      next = label;
    }
  }

  show(): void {
    const { pinned, tree } = this.layout;
    const inView = tree.inView();
    const [topmost] = inView;
    this.pinned.style.cssText = `top: ${pinned.top}px; height: ${pinned.height}px`;
    this.tree.style.cssText = `top: ${tree.top}px; height: ${tree.height}px`;
    this.whose.style.top = `${tree.top - RULER_HEIGHT}px`;
    this.whose.title = topmost ? originOf(topmost.track, Infinity) : "";
    setText(this.whose, topmost ? originOf(topmost.track) : "");
    this.showIn(this.pinned, pinned.slots);
    this.showIn(this.tree, inView);
  }
}
