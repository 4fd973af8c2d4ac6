/** The names beside the tracks in view. They are elements, so that keys and readers reach them. */
import type { State } from "../state";
import { button, el } from "../ui/dom";
import { reading } from "../ui/format";
import type { Slot } from "./layout";
import { canToggle, ROWS_WHEN_CLOSED, type Track } from "./tracks";

const INDENT = 12;

/** A pinned track has left its place in the tree, so it says where it is from. */
function detailOf({ track, isPinned, isOpen }: Slot): string {
  const hidden = isOpen ? 0 : track.rows.length - ROWS_WHEN_CLOSED;
  const highest = track.rows[0]?.toSorted((a, b) => (b.high ?? 0) - (a.high ?? 0))[0];
  const peak = typeof highest?.high === "number" && `up to ${reading(highest.high, highest.unit)}`;
  const parts = [track.detail, peak, hidden > 0 && `+${hidden} levels`];
  for (let above = isPinned ? track.parent : null; above; above = above.parent)
    parts.push(above.label);
  return parts.filter(Boolean).join(" · ");
}

export class Labels {
  readonly element = el("div", { class: "labels", role: "list", "aria-label": "Tracks" });
  private shown = new Map<string, HTMLElement>();

  constructor(private readonly state: State) {}

  private make({ id, label, kind, children, rows }: Track, isToggle: boolean): HTMLElement {
    const parts = [el("span", { class: "name" }, label), el("span", { class: "muted" })];
    const title = isToggle
      ? button(null, () => this.state.toggle("toggled", id))
      : el("div", { class: "leaf" });
    const pin = button("Pin", () => this.state.toggle("pinned", id), {
      class: "pin",
      "aria-label": `Pin ${label}`,
    });
    title.append(...parts);
    const isHeader = kind === "group" || kind === "states" || children.length > 0;
    return el(
      "div",
      { class: isHeader ? "label header" : "label", role: "listitem" },
      title,
      rows.length > 0 && pin,
    );
  }

  show(slots: Slot[], topOf: (slot: Slot) => number): void {
    const earlier = this.shown;
    this.shown = new Map();
    for (const slot of slots) {
      const { track, isPinned, isOpen, level, height } = slot;
      const isToggle = canToggle(track) && !isPinned;
      const key = JSON.stringify([
        track.id,
        isPinned,
        isToggle,
        track.label,
        track.rows.length > 0,
      ]);
      const label = earlier.get(key) ?? this.make(track, isToggle);
      const [title, pin] = label.children;
      const detail = detailOf(slot);
      earlier.delete(key);
      this.shown.set(key, label);
      label.classList.toggle("pinned", isPinned);
      label.title = `${track.label} ${detail}`;
      label.style.cssText = `top: ${topOf(slot)}px; height: ${height}px; padding-left: ${level * INDENT}px`;
      if (isToggle) title?.setAttribute("aria-expanded", `${isOpen}`);
      if (title?.lastElementChild?.textContent !== detail)
        title?.lastElementChild?.replaceChildren(detail);
      pin?.setAttribute("aria-pressed", `${this.state.list("pinned").includes(track.id)}`);
    }
    for (const label of earlier.values()) label.remove();
    // Only new ones are put in place: moving an element would take the focus from it.
    let next: Element | null = null;
    for (const label of [...this.shown.values()].reverse()) {
      if (!label.isConnected) this.element.insertBefore(label, next);
      next = label;
    }
  }
}
