/** The user's choices. They are stored in the URL, so a link or a reload restores the same view. */
import type { Filter, Span, Target } from "./api/types";

type Key =
  | "view"
  | "theme"
  | "from"
  | "to"
  | "pid"
  | "tid"
  | "rank"
  | "process"
  | "kind"
  | "left"
  | "right"
  | "scroll"
  | "pinned"
  | "pinscroll"
  | "opened"
  | "closed"
  | "event"
  | "find"
  | "away"
  | "track"
  | "match"
  | "inverted"
  | "focus"
  | "report"
  | "function"
  | "module"
  | "sort"
  | "kernel"
  | "part"
  | "widths"
  | "each"
  | "before"
  | "after"
  | "query";

/** Browsers limit how often a page may rewrite its URL. */
const WRITE_DELAY_MS = 300;

export class State {
  private values = new URLSearchParams(location.hash.slice(1));
  private readonly listeners: (() => void)[] = [];
  /** The URL fragment from which `values` was loaded. */
  private hash = location.hash;
  private timer: number | undefined;
  private target: Target | null = null;

  constructor() {
    addEventListener("hashchange", () => {
      this.hash = location.hash;
      this.values = new URLSearchParams(location.hash.slice(1));
      this.notify();
    });
  }

  text(key: Key): string | null {
    return this.values.get(key);
  }

  number(key: Key): number | null {
    const value = Number(this.text(key) ?? NaN);
    return Math.abs(value) < 2 ** 62 ? Math.round(value) : null;
  }

  list(key: Key): string[] {
    return this.text(key)?.split(".") ?? [];
  }

  span(first: Key, second: Key): Span | null {
    const [from, to] = [this.number(first), this.number(second)];
    return from !== null && to !== null && from < to ? { from, to } : null;
  }

  get selection(): Span | null {
    return this.span("from", "to");
  }

  get filter(): Filter {
    const [pid, tid, kind] = [this.number("pid"), this.number("tid"), this.text("kind")];
    const [rank, process] = [this.text("rank"), this.number("process")];
    return { ...this.selection, pid, tid, rank, process, kind };
  }

  select(span: Span | null): void {
    const from = span && Math.floor(span.from);
    this.set({ from, to: span && Math.max(Math.ceil(span.to), (from ?? 0) + 1) });
  }

  /** Shows the target in the timeline, with some room around it. */
  reveal(target: Target): void {
    const length = Math.max(target.duration_ns ?? 0, 1000);
    const margin = Math.ceil(length / 4);
    const [left, right] = [target.start_ns - margin, target.start_ns + length + margin];
    this.target = target;
    this.set({ view: "timeline", left, right, event: null, away: null, track: null, find: null });
  }

  /**
   * Returns and clears the pending target. The timeline then stores the target's event and track in
   * the URL.
   */
  takeTarget(): Target | null {
    const { target } = this;
    this.target = null;
    return target;
  }

  toggle(key: Key, item: string): void {
    const items = this.list(key);
    const changed = items.includes(item) ? items.filter((each) => each !== item) : [...items, item];
    this.set({ [key]: changed.join(".") });
  }

  /**
   * Null or an empty text removes a key. Only a change of view or table adds a step to the
   * browser's history.
   */
  set(changes: Partial<Record<Key, string | number | null>>): void {
    const isStep = (["view", "report", "function", "part"] as const).some(
      (key) => changes[key] !== undefined && changes[key] !== this.text(key),
    );
    if (isStep) this.write();
    for (const [key, value] of Object.entries(changes)) {
      if (value === null || value === "") this.values.delete(key);
      else this.values.set(key, `${value}`);
    }
    if (isStep) this.show("pushState");
    this.timer ??= setTimeout(() => this.write(), WRITE_DELAY_MS);
    this.notify();
  }

  listen(listener: () => void): void {
    this.listeners.push(listener);
  }

  private write(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    // The Back button changes the URL just before its event reaches us. Don't overwrite that
    // history entry.
    if (location.hash === this.hash) this.show("replaceState");
  }

  private show(how: "pushState" | "replaceState"): void {
    history[how](null, "", `#${this.values.toString()}`);
    this.hash = location.hash;
  }

  private notify(): void {
    for (const listener of this.listeners) listener();
  }
}
