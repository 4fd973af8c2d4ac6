/** The timeline view, with its toolbar and its chosen event. */
import { eventIn, isInstant, laneKey, leadOf } from "../api/lanes";
import type { EventPlace, Span, Target } from "../api/types";
import type { App, View } from "../app";
import type { Report } from "../report";
import { caseFold } from "../ui/case-fold";
import { button, el, fill, hasModifier, isTyping, searchBox, takesKeys } from "../ui/dom";
import { duration } from "../ui/format";
import { emptyState, messageOf } from "../ui/panel";
import { Details } from "./details";
import type { Hit } from "./hit";
import { listenToMoveKeys } from "./keys";
import { SPAN_HEIGHT } from "./layout";
import type { Entry } from "./loader";
import { Pointer } from "./pointer";
import { Stage } from "./stage";
import { eventOf, trackOf } from "./target";
import type { Track } from "./tracks";
import { Viewport } from "./viewport";

const DOUBLE_CLICK_MS = 500;
const HINT = "Wheel zooms · drag pans · Shift+drag selects · ? lists the keys";

/**
 * The URL stores this many characters of an event's name, to tell apart events with the same times.
 */
const LONGEST_NAME = 100;

export class TimelineView implements View {
  readonly element = el("div", { class: "content timeline" });
  private readonly viewport: Viewport;
  private readonly stage: Stage;
  private readonly details: Details;
  private readonly pointer: Pointer;
  private readonly search = searchBox("Find an event", (find) => this.app.state.set({ find }));
  private readonly status = el("span", { class: "muted title", role: "status" });
  private readonly length = el("span", { class: "muted" });
  private readonly empty = emptyState(
    "Nothing in this report has a time",
    "Profiles that hold only totals have a flame graph and tables, but no timeline.",
  );
  private chosen: EventPlace | null = null;
  private chosenText: string | null = null;
  private chosenIn: Report | null = null;
  private following: AbortController | null = null;
  private searching: AbortController | null = null;
  private searched = "";
  private scrolledAt = -Infinity;
  private clickedAt = -Infinity;

  constructor(private readonly app: App) {
    this.viewport = new Viewport(app);
    this.details = new Details(app, {
      zoom: () => this.zoomToChosen(),
      select: () => app.state.select(this.chosenSpan),
      close: () => this.choose(null),
      follow: (link) => this.goTo(link),
      redraw: () => this.stage.surface.redraw(),
    });
    this.stage = new Stage(app, {
      viewport: () => this.viewport.span,
      chosen: () => this.chosen,
      links: () => this.details.links,
    });
    this.pointer = new Pointer(app, this.stage, this.viewport, (hit) => this.onClick(hit));
    const { canvas } = this.stage.surface;
    const isActive = (): boolean => takesKeys(this.element);
    canvas.tabIndex = 0;
    canvas.setAttribute("role", "application");
    canvas.setAttribute("aria-label", "Timeline; the arrow keys move from event to event");
    // Listen on the whole view, because the first click may have opened the details panel under the
    // pointer.
    this.element.addEventListener("dblclick", () => {
      if (this.isDoubleClick && this.chosen) this.zoomToChosen();
    });
    listenToMoveKeys(this.viewport, () => this.pointer.anchor, isActive);
    addEventListener("keydown", (event) => {
      if (isActive() && !isTyping(event) && !hasModifier(event)) this.onKey(event);
    });
    this.search.addEventListener("keydown", (event) => {
      if (event.key === "Enter") void this.find(event.shiftKey);
      else if (event.key === "Escape") canvas.focus();
    });
    fill(this.element, this.toolbar(), this.empty, this.stage.element, this.details.element);
  }

  private toolbar(): HTMLElement {
    const tool = (sign: string, name: string, action: () => void): HTMLElement =>
      button(sign, action, { title: name, "aria-label": name });
    const finders = el(
      "span",
      { class: "segments" },
      tool("‹", "Previous match", () => void this.find(true)),
      tool("›", "Next match", () => void this.find(false)),
    );
    const zoomers = el(
      "span",
      { class: "segments" },
      tool("−", "Zoom out", () => this.viewport.zoom(2, 0.5)),
      tool("+", "Zoom in", () => this.viewport.zoom(0.5, 0.5)),
      button("Whole run", () => this.viewport.showAll(), { title: "0" }),
    );
    return el("div", { class: "toolbar" }, this.search, finders, this.status, this.length, zoomers);
  }

  private spanOf(event: EventPlace): Span {
    const horizon = this.stage.tracks.byLaneKey.get(laneKey(event))?.lane.horizon ?? event.start_ns;
    const { start_ns: from, duration_ns: length } = event;
    return { from, to: length === null ? horizon : from + length };
  }

  private get chosenSpan(): Span | null {
    return this.chosen && this.spanOf(this.chosen);
  }

  private choose(event: EventPlace | null): void {
    const name = event?.label && event.label.length <= LONGEST_NAME ? [event.label] : [];
    const times = event ? [event.start_ns, event.duration_ns ?? ""] : [];
    this.following?.abort();
    [this.chosen, this.chosenIn] = [event, this.app.report];
    this.chosenText = event && [this.stage.tracks.idOf(event), ...times, ...name].join(".");
    this.app.state.set({ event: this.chosenText, away: null, track: null });
    this.stage.position.follow();
  }

  private get isDoubleClick(): boolean {
    return performance.now() - this.clickedAt < DOUBLE_CLICK_MS;
  }

  private onClick(hit: Hit | null): void {
    const event = hit && leadOf(hit.entry.lane, hit.entry.cell);
    // The tracks may have scrolled to make room for the details.
    if (performance.now() - this.scrolledAt < DOUBLE_CLICK_MS) return;
    this.clickedAt = performance.now();
    const { scrolled } = this.stage;
    this.choose(event);
    if (this.stage.scrolled > scrolled + 1) this.scrolledAt = this.clickedAt;
  }

  /** Scrolls to the target's track at once, and to its event once the event is known. */
  private async follow(target: Target): Promise<void> {
    const { position, tracks } = this.stage;
    const track = trackOf(target, this.app.report, tracks);
    const { signal } = (this.following = new AbortController());
    if (track) position.show(track);
    const event = await eventOf(target, this.app, signal);
    const own = event && tracks.trackOf(event);
    if (!own || signal.aborted || tracks !== this.stage.tracks) return;
    this.choose(event);
    position.show(own);
  }

  /**
   * Reads the chosen event from the URL. This is needed after following a link, after Back, and
   * when a growing report renumbers its processes.
   */
  private readChosen(): void {
    const { state, report } = this.app;
    const [id, start, length, ...name] = state.list("event");
    const known = state.text("event") === this.chosenText && this.chosen;
    [this.chosenText, this.chosenIn] = [state.text("event"), report];
    const { tracks } = this.stage;
    const lane = id && report.lanes.find((each) => tracks.idOf(each) === id);
    const [from, lasted] = [Number(start), length ? Number(length) : null];
    const isSound = lane && Number.isSafeInteger(from) && Number.isSafeInteger(lasted ?? 0);
    this.chosen = isSound
      ? { label: name.join("."), ...known, ...eventIn(lane, from, lasted) }
      : null;
  }

  private goTo(event: EventPlace): void {
    const { start_ns: start, duration_ns: length, place, label = null } = event;
    this.choose({
      ...eventIn(event, start, length === null ? null : Math.max(length, 0)),
      label,
      ...(place !== undefined && { place }),
    });
    this.viewport.bringIn(this.spanOf(event));
  }

  private zoomToChosen(): void {
    const span = this.chosenSpan ?? this.app.state.selection;
    if (span) this.viewport.fit(span);
  }

  /** Searches the names of counters, threads and streams. Returns the message to show. */
  private findTrack(text: string, backwards: boolean): string {
    const all = (tracks: Track[]): Track[] =>
      tracks.flatMap((each) => [each, ...all(each.children)]);
    const found = all(this.stage.tracks.roots).filter(({ label, detail, rows }) =>
      [`${label} ${detail}`, rows[0]?.[0]?.name ?? ""].some((name) =>
        caseFold(name).includes(caseFold(text)),
      ),
    );
    const at = found.findIndex(({ id }) => id === this.app.state.text("track"));
    const track = backwards ? found.at(Math.max(at, 0) - 1) : found[(at + 1) % found.length];
    if (!track) return "No event matches";
    this.choose(null);
    this.stage.position.show(track);
    return `Track ${found.indexOf(track) + 1} of ${found.length} with that name`;
  }

  /** Continues from the last match, or from the edge of the view, and wraps around once. */
  private async find(backwards: boolean): Promise<void> {
    const { backend, report } = this.app;
    const text = this.search.value;
    const { span } = this.viewport;
    // An exported part of a report also has events from before its span.
    const otherEnd = backwards
      ? report.lanes.reduce((last, lane) => Math.max(last, lane.end_ns), span.to)
      : report.lanes.reduce((first, lane) => Math.min(first, lane.start_ns), span.from);
    const { start_ns: from = backwards ? span.to : span.from, place } = this.chosen ?? {};
    this.searching?.abort();
    if (!text) return;
    const { signal } = (this.searching = new AbortController());
    this.status.textContent = "Searching…";
    try {
      const ahead = await backend.search(
        { text, from, backwards, ...(place !== undefined && { place }) },
        signal,
      );
      const hasSeenAll = place === undefined && from === otherEnd;
      const match =
        ahead ??
        (hasSeenAll ? null : await backend.search({ text, from: otherEnd, backwards }, signal));
      if (match) this.goTo(match);
      this.status.textContent = ahead
        ? ""
        : match
          ? "Continued from the other end"
          : this.findTrack(text, backwards);
    } catch (error) {
      if (!signal.aborted) this.status.textContent = messageOf(error);
    }
  }

  /**
   * Moves sideways within the chosen event's row, or up and down to the nearest event of the next
   * row.
   */
  private step(across: number, down: number): void {
    const { chosen, viewport } = this;
    const rows = this.stage
      .rowsInView()
      .filter(
        ({ row, slot }) =>
          row.entries.length > 0 && (slot.track.kind !== "counter" || chosen?.table === "counters"),
      );
    const key = chosen && laneKey(chosen);
    const at = rows.findIndex(({ slot, index }) =>
      slot.track.rows[index]?.some((lane) => laneKey(lane) === key),
    );
    const target = at < 0 ? rows[0] : rows[at + down];
    if (!target) return this.stage.scrollBy(down * 4 * SPAN_HEIGHT);
    const { entries } = target.row;
    const from = chosen?.start_ns ?? viewport.span.from;
    const time = Math.min(Math.max(from, viewport.span.from), viewport.span.to);
    const distance = ({ cell, leadEnd }: Entry): number =>
      Math.max(cell.leadStart - time, time - leadEnd + 1, 0);
    let entry: Entry | undefined;
    if (at < 0 || across === 0)
      entry = entries.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    else if (across > 0) entry = entries.find(({ cell }) => cell.leadStart > from);
    else entry = entries.findLast(({ cell }) => cell.leadStart < from);
    if (!entry) return viewport.pan(across / 2);
    const event = leadOf(entry.lane, entry.cell);
    this.choose(event);
    if (across !== 0) viewport.bringIn(this.spanOf(event));
  }

  private onKey(event: KeyboardEvent): void {
    const { state } = this.app;
    const actions: Record<string, () => void> = {
      f: () => this.zoomToChosen(),
      m: () =>
        state.select(this.chosen && !isInstant(this.chosen) ? this.chosenSpan : this.viewport.span),
      0: () => this.viewport.showAll(),
      escape: () => {
        if (state.text("find")) state.set({ find: null });
        else if (this.chosen || state.text("track")) this.choose(null);
        else state.select(null);
      },
      arrowleft: () => this.step(-1, 0),
      arrowright: () => this.step(1, 0),
      arrowup: () => this.step(0, -1),
      arrowdown: () => this.step(0, 1),
      pageup: () => this.stage.scrollBy(-0.8 * this.stage.element.clientHeight),
      pagedown: () => this.stage.scrollBy(0.8 * this.stage.element.clientHeight),
    };
    const action = actions[event.key.toLowerCase()];
    const scrollsDetails =
      /^(Arrow|Page)/.test(event.key) && this.details.element.matches(":focus-within");
    if (!action || scrollsDetails) return;
    event.preventDefault();
    action();
  }

  update(): void {
    const { state, report } = this.app;
    const find = state.text("find") ?? "";
    if (state.text("event") !== this.chosenText || report !== this.chosenIn) this.readChosen();
    if (find !== this.searched || !this.status.firstChild) {
      this.searching?.abort();
      this.status.textContent = find ? "Enter finds the next match" : HINT;
    }
    this.search.value = this.searched = find;
    this.length.textContent = `${duration(this.viewport.length)} in view`;
    this.empty.hidden = !(this.stage.element.hidden = report.lanes.length === 0);
    this.details.show(this.chosen);
    this.stage.update();
    const target = state.takeTarget();
    // A failure is ignored: the view is in the right place even without the event.
    if (target) this.follow(target).catch(() => undefined);
  }

  leave(): void {
    this.searching?.abort();
    this.following?.abort();
    this.pointer.forget();
    this.status.textContent = "";
  }
}
