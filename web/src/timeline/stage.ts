/** Draws the tracks, and maps between screen positions and events. */
import type { EventPlace, Span } from "../api/types";
import type { App } from "../app";
import type { Report } from "../report";
import { type Pen, Surface } from "../ui/canvas";
import { caseFold } from "../ui/case-fold";
import { el, fill } from "../ui/dom";
import { errorState } from "../ui/panel";
import { drawGaps, drawSelection, drawTicks, Scale } from "../ui/scale";
import { type Hit, hitIn } from "./hit";
import { Labels } from "./labels";
import { hiddenLanesOf, Layout, type PlacedRow, RULER_HEIGHT } from "./layout";
import { Loader } from "./loader";
import {
  extentOf,
  paintCounter,
  paintHiddenMatches,
  paintSamples,
  paintSpans,
  paintStates,
  type Scene,
} from "./paint";
import type { Pane, Slot } from "./pane";
import { Position } from "./position";
import { buildTracks, type Tracks } from "./tracks";

export interface Marks {
  viewport(): Span;
  chosen(): EventPlace | null;
  links(): EventPlace[];
}

function within({ context, width }: Pen, pane: Pane, draw: () => void): void {
  context.save();
  context.beginPath();
  context.rect(0, pane.top, width, pane.height);
  context.clip();
  draw();
  context.restore();
}

export class Stage {
  readonly element = el("div", { class: "stage" });
  readonly surface = new Surface((pen) => this.paint(pen));
  readonly position: Position;
  afterPaint: (() => void) | null = null;
  private builtFor: Report;
  private readonly loader: Loader;
  private readonly layout: Layout;
  private readonly labels: Labels;
  private readonly spacer = el("div");
  private readonly failure = el("div", { class: "overlay" });
  /** Each pane's scroll bar, and where we last put it. */
  private readonly bars: { pane: Pane; element: HTMLElement; putAt: number }[];
  private arranged = "";

  constructor(
    private readonly app: App,
    private readonly marks: Marks,
  ) {
    this.loader = new Loader(app, () => this.surface.redraw());
    [this.layout, this.builtFor] = [new Layout(this.loader, buildTracks(app.report)), app.report];
    this.position = new Position(app.state, this.layout, () => marks.chosen());
    this.labels = new Labels(app.state, this.layout, this.position);
    const plot = el("div", { class: "plot" }, this.surface.canvas, this.failure);
    fill(this.element, el("div", { class: "screen" }, this.labels.element, plot), this.spacer);
    this.element.setAttribute("aria-busy", "true");
    this.bars = [
      { pane: this.layout.tree, element: this.element, putAt: 0 },
      { pane: this.layout.pinned, element: this.labels.pinned, putAt: 0 },
    ];
    for (const bar of this.bars) {
      bar.element.addEventListener("scroll", () => {
        const { scrollTop } = bar.element;
        this.layout.place(this.element.clientHeight, app.state);
        // Record only the user's scrolling. Our own scrolling may stop short of its goal while rows
        // have yet to grow.
        if (scrollTop !== bar.putAt && Math.abs(scrollTop - bar.pane.scroll) >= 1)
          this.position.scrollTo(bar.pane, scrollTop);
      });
    }
  }

  get scale(): Scale {
    return new Scale(this.marks.viewport(), this.surface.width);
  }

  /** The tracks of the report's current version. */
  get tracks(): Tracks {
    const { report } = this.app;
    const earlier = this.layout.tracks;
    if (report === this.builtFor) return earlier;
    [this.layout.tracks, this.builtFor, this.arranged] = [buildTracks(report, earlier), report, ""];
    this.position.keepAsIn(earlier);
    return this.layout.tracks;
  }

  /** Changes whenever a pane has scrolled. */
  get scrolled(): number {
    return this.layout.pinned.scroll + this.layout.tree.scroll;
  }

  paneAt(y: number): Pane {
    return this.layout.pinned.holds(y) ? this.layout.pinned : this.layout.tree;
  }

  scrollBy(pixels: number, y = Infinity): void {
    const pane = this.paneAt(y);
    this.position.scrollTo(pane, pane.scroll + pixels);
  }

  update(): void {
    const { state } = this.app;
    const lists = (["opened", "closed", "pinned"] as const).map((key) => state.text(key));
    const arrangement = [this.tracks.byId.size, ...lists].join();
    if (arrangement !== this.arranged) this.layout.arrange(state);
    this.arranged = arrangement;
    this.layout.place(this.element.clientHeight, state);
    this.loader.search(state.text("find") ?? "");
    this.element.setAttribute("aria-busy", "true");
    this.surface.redraw();
  }

  /** The rows in view, from the top, with each pinned track only once. */
  rowsInView(): PlacedRow[] {
    const { pinned } = this.layout;
    return this.layout
      .rowsInView()
      .filter(({ slot }) => slot.pane === pinned || !pinned.own(slot.track));
  }

  groupAt(y: number): Slot | undefined {
    const { tree } = this.layout;
    const slot = tree.inView().find((each) => tree.topOf(each) + each.height > y);
    return tree.holds(y) && slot?.track.rows.length === 0 ? slot : undefined;
  }

  hitAt(x: number, y: number): Hit | null {
    const placed = this.layout
      .rowsInView()
      .find(({ slot, top, height }) => slot.pane.holds(y) && y >= top && y < top + height);
    return placed ? hitIn(placed, x, y, this.scale) : null;
  }

  /**
   * Returns the box in which an event is drawn, or the box of the closed group that hides the
   * event.
   */
  private boxOf(event: EventPlace, scale: Scale): { box: DOMRect; pane: Pane } | null {
    const row = this.layout.rowOf(event);
    if (!row) return null;
    const { lane, entry, slot, top, height } = row;
    const end = event.duration_ns === null ? lane.horizon : event.start_ns + event.duration_ns;
    const isInstant = event.table === "samples" && end === event.start_ns;
    const start = isInstant && entry ? extentOf(entry).from : event.start_ns;
    const [left = 0, right = 0] = [start, end].map((time) =>
      Math.min(Math.max(scale.x(time), -1e4), 1e4 + scale.width),
    );
    return { box: new DOMRect(left, top, Math.max(right - left, 1), height - 1), pane: slot.pane };
  }

  private paintSlot(scene: Scene, slot: Slot): void {
    const { context, colors, scale, width } = scene;
    const { track, isOpen, height } = slot;
    const top = slot.pane.topOf(slot);
    const isHeader = track.kind === "group" || track.kind === "states";
    context.fillStyle = colors.band;
    if (isHeader) context.fillRect(0, top, width, height);
    context.fillStyle = colors.line;
    if (isHeader || slot.pane.isPinned) context.fillRect(0, top, width, 1);
    const gaps = this.app.report.facts.gaps.filter(({ source, process }) =>
      process === null ? track.sources.has(source) : track.launchers.has(process),
    );
    drawGaps(scene, scale, gaps, top, top + height);
    if (track.rows.length === 0 && !isOpen) {
      const left = Math.max(scale.x(track.start), 0);
      context.fillStyle = colors.muted;
      context.globalAlpha = 0.4;
      if (track.end >= scale.span.from) {
        context.fillRect(
          left,
          top + 10,
          Math.max(Math.min(scale.x(track.end), width) - left, 1),
          5,
        );
      }
      context.globalAlpha = 1;
    }
    for (const row of this.layout.rowsOf(slot)) {
      if (row.top > slot.pane.bottom || row.top + row.height < slot.pane.top) continue;
      if (track.kind === "counter") paintCounter(scene, row);
      else if (track.kind === "samples") paintSamples(scene, row, isOpen);
      else if (track.kind === "states") paintStates(scene, row);
      else paintSpans(scene, row);
    }
    if (!scene.wanted) return;
    // The matching frame may lie far below the visible part of a stack.
    for (const { row } of track.kind === "samples" && isOpen ? this.layout.rowsOf(slot) : [])
      paintHiddenMatches(scene, row.matches ?? [], Math.max(top, slot.pane.top), 3);
    const [y, thickness] = track.kind === "spans" ? [top + height - 4, 4] : [top + 7, 11];
    paintHiddenMatches(scene, this.loader.matchesIn(hiddenLanesOf(slot)), y, thickness);
  }

  /**
   * Outlines an event. Returns the event's box, clipped to its pane, for use as the end of an
   * arrow.
   */
  private outline(scene: Scene, event: EventPlace): DOMRect | null {
    const { box, pane } = this.boxOf(event, scene.scale) ?? {};
    if (!box || !pane) return null;
    within(scene, pane, () => scene.context.strokeRect(box.x, box.y, box.width, box.height));
    const y = Math.min(Math.max(box.y, pane.top - box.height), pane.bottom);
    return new DOMRect(box.x, y, box.width, box.height);
  }

  private paintChosen(scene: Scene): void {
    const { context, colors } = scene;
    const event = this.marks.chosen();
    context.strokeStyle = context.fillStyle = colors.text;
    context.lineWidth = 2;
    const box = event && this.outline(scene, event);
    if (!event || !box) return;
    context.lineWidth = 1.25;
    for (const link of this.marks.links()) {
      const other = this.outline(scene, link);
      if (!other) continue;
      const [from, to] = event.table === "calls" ? [box, other] : [other, box];
      const [x, y] = [
        Math.min(from.x + from.width / 2, to.x),
        to.y < from.y ? from.top : from.bottom,
      ];
      const tip = to.y + to.height / 2;
      context.stroke(
        new Path2D(`M${x} ${y}C${x} ${(y + tip) / 2} ${to.x - 40} ${tip} ${to.x - 6} ${tip}`),
      );
      context.fill(new Path2D(`M${to.x} ${tip}l-8 -4v8z`));
    }
  }

  private layOut(height: number): void {
    const { layout } = this;
    const { state } = this.app;
    layout.place(height, state);
    this.position.follow();
    while (layout.fit()) {
      layout.arrange(state);
      layout.place(height, state);
      this.position.follow();
    }
    this.spacer.style.height = `${Math.max(layout.tree.wholeHeight - layout.tree.height, 0)}px`;
    this.labels.show();
    for (const bar of this.bars) {
      if (Math.abs(bar.element.scrollTop - bar.pane.scroll) >= 1)
        bar.element.scrollTop = bar.pane.scroll;
      bar.putAt = bar.element.scrollTop;
    }
  }

  private paint(pen: Pen): void {
    const { context, colors, width, height } = pen;
    const { state } = this.app;
    const { layout, loader, scale } = this;
    const { pinned, tree } = layout;
    const scene = { ...pen, scale, wanted: caseFold(state.text("find") ?? "") };
    this.layOut(this.element.clientHeight);
    context.globalAlpha = 0.5;
    drawTicks(pen, scale, -RULER_HEIGHT, height);
    context.globalAlpha = 1;
    for (const pane of layout.panes)
      within(pen, pane, () => pane.inView().forEach((slot) => this.paintSlot(scene, slot)));
    if (pinned.slots.length > 0) {
      context.fillStyle = colors.muted;
      context.fillRect(0, pinned.bottom, width, 1);
      drawTicks(pen, scale, pinned.bottom + 3, tree.top);
    }
    this.paintChosen(scene);
    context.fillStyle = colors.surface;
    context.fillRect(0, 0, width, RULER_HEIGHT);
    drawTicks(pen, scale, 3, RULER_HEIGHT);
    context.fillStyle = colors.line;
    for (const { top } of layout.panes) context.fillRect(0, top - 1, width, 1);
    if (state.selection) drawSelection(pen, scale, state.selection);

    const lanes = layout.rowsInView().flatMap(({ slot, index }) => slot.track.rows[index] ?? []);
    const searched = scene.wanted ? layout.panes.flatMap((pane) => pane.inView()) : [];
    loader.ensure(lanes, searched.flatMap(hiddenLanesOf), scale);
    this.element.setAttribute("aria-busy", `${loader.isLoading}`);
    fill(this.failure, loader.failure !== null && errorState(loader.failure));
    this.afterPaint?.();
  }
}
