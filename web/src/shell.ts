/** The frame around the views. It also polls for updates while a report is being recorded. */
import type { Backend } from "./api/backend";
import type { Description } from "./api/types";
import type { App, View } from "./app";
import { hasOwners } from "./owners";
import { partNotice } from "./part";
import { baseName, Report } from "./report";
import { State } from "./state";
import { TimelineView } from "./timeline/view";
import { button, el, fill, hasModifier, isTyping } from "./ui/dom";
import { FilterBar } from "./ui/filter-bar";
import { helpDialog } from "./ui/help";
import { linkTables } from "./ui/hints";
import { messageOf, notes } from "./ui/panel";
import { refill } from "./ui/refill";
import { Strip } from "./ui/strip";
import { hideTooltip } from "./ui/tooltip";
import { CompareView } from "./views/compare";
import { FlameView } from "./views/flame";
import { KernelsView } from "./views/kernels";
import { SqlView } from "./views/sql";
import { SummaryView } from "./views/summary";
import { TablesView } from "./views/tables";

const POLL_MS = 1000;
const TABLES_REFRESH_MS = 5000;
/** Requests to a paused server, or through a broken tunnel, never fail, so they need a timeout. */
const PATIENCE_MS = 3000;
const MOST_NOTICES = 3;
const SILENT_SERVER = "The server does not answer for now. Is `kymoprof view` paused, or busy?";
const FIXED_TABLES =
  "This file holds its tables ready-made, so the selection does not filter them. `kymoprof view` does.";

interface Tab {
  name: string;
  title: string;
  View: new (app: App) => View;
  isShown?: (report: Report) => boolean;
}

const SUMMARY: Tab = { name: "summary", title: "Summary", View: SummaryView };
const TABS: Tab[] = [
  SUMMARY,
  { name: "timeline", title: "Timeline", View: TimelineView },
  { name: "flame", title: "Flame graph", View: FlameView },
  { name: "tables", title: "Tables", View: TablesView },
  { name: "sql", title: "SQL", View: SqlView },
  {
    name: "kernels",
    title: "Kernels",
    View: KernelsView,
    isShown: (report) => report.has("kernels") || report.has("kernel_metrics"),
  },
  {
    name: "compare",
    title: "Compare",
    View: CompareView,
    isShown: ({ facts }) => facts.baseline !== null,
  },
];

export class Shell implements App {
  readonly state = new State();
  report: Report;
  tablesVersion = 0;
  private readonly views = new Map<string, View>();
  private current: View | null = null;
  private readonly warnings = new Set<string>();
  private failure: string | null = null;
  private grewAt = -Infinity;
  private tablesRefreshedAt = 0;
  /** Whether the tables are older than the report. */
  private isBehind = false;

  private readonly prefersDark = matchMedia("(prefers-color-scheme: dark)");
  private readonly tabs = TABS.map(({ name, title }) =>
    button(title, () => this.state.set({ view: name })),
  );
  private readonly badge = el("span", { class: "badge", role: "status" });
  private readonly notices = el("div", { class: "notices", role: "status" });
  private readonly main = el("main");
  private readonly help = helpDialog();
  private readonly strip: Strip;
  private readonly filters: FilterBar;

  constructor(
    readonly backend: Backend,
    facts: Description,
  ) {
    this.report = new Report(facts, backend.exportedWith);
    linkTables({
      titles: new Map(facts.reports.map(({ name, title }) => [name, title])),
      open: (report) => this.state.set({ view: "tables", report, sort: null, function: null }),
    });
    this.strip = new Strip(this);
    this.filters = new FilterBar(this);
    document.title = `${baseName(facts.title)} – kymoprof`;
    fill(document.body, this.header(), this.notices, this.strip.element, this.main, this.help);
    if (facts.baseline !== null && !this.state.text("view")) this.state.set({ view: "compare" });
    this.state.listen(() => this.update());
    this.prefersDark.addEventListener("change", () => this.update());
    addEventListener("keydown", (event) => this.onKey(event));
    this.update();
    this.pollLater();
  }

  warn(warnings: string[]): void {
    const known = this.warnings.size;
    for (const warning of warnings) this.warnings.add(warning);
    if (this.warnings.size > known) this.showNotices();
  }

  private get isDark(): boolean {
    const theme = this.state.text("theme");
    return theme ? theme === "dark" : this.prefersDark.matches;
  }

  private isShown(tab: Tab): boolean {
    return tab.isShown?.(this.report) ?? true;
  }

  private header(): HTMLElement {
    const { title } = this.report.facts;
    const part = partNotice(this.report, this.backend.exportedWith);
    const switchTheme = (): void => this.state.set({ theme: this.isDark ? "light" : "dark" });
    const icon = (name: string): Record<string, string> => ({
      class: "icon",
      title: name,
      "aria-label": name,
    });
    return el(
      "header",
      {},
      el("span", { class: "brand" }, "kymoprof"),
      el("h1", { title }, baseName(title)),
      part && el("span", { class: "badge", title: part }, "A part"),
      this.badge,
      el("nav", { "aria-label": "Views" }, ...this.tabs),
      this.filters.element,
      button("◐", switchTheme, icon("Switch between light and dark")),
      button("?", () => this.help.showModal(), icon("Keys and mouse")),
    );
  }

  private onKey(event: KeyboardEvent): void {
    if (isTyping(event) || hasModifier(event) || this.help.open) return;
    const tab = TABS[Number(event.key) - 1];
    if (tab && this.isShown(tab)) this.state.set({ view: tab.name });
    else if (event.key === "?") this.help.showModal();
    else if (event.key === "/") this.main.querySelector<HTMLElement>("[type=search]")?.focus();
    else return;
    event.preventDefault();
  }

  private showNotices(): void {
    const isGrowing = performance.now() - this.grewAt < 3 * POLL_MS;
    const isFixed =
      this.backend.exportedWith && (this.state.selection ?? hasOwners(this.state.filter));
    const part = partNotice(this.report, this.backend.exportedWith);
    const texts = [
      ...(this.failure ? [`${this.failure} What is shown may be out of date.`] : []),
      ...(isFixed && this.state.text("view") !== "timeline" ? [FIXED_TABLES] : []),
      ...new Set([...this.report.facts.warnings, ...this.warnings]),
    ].filter((text) => !(isGrowing && text.includes("still running")));
    const rest = notes(texts.slice(MOST_NOTICES));
    const shown = [part, ...texts].join();
    this.badge.textContent = isGrowing ? "Recording" : "Incomplete";
    this.badge.hidden = this.report.isComplete;
    if (this.notices.dataset.shown === shown) return;
    this.notices.dataset.shown = shown;
    refill(
      this.notices,
      // Show this notice verbatim: it has no command-line hint to reword, and may quote a command.
      part && el("p", { class: "note" }, part),
      ...notes(texts.slice(0, MOST_NOTICES)),
      rest.length > 0 && el("details", {}, el("summary", {}, `${rest.length} more`), ...rest),
    );
  }

  private update(): void {
    const tab =
      TABS.find((each) => each.name === this.state.text("view") && this.isShown(each)) ?? SUMMARY;
    const view = this.views.get(tab.name) ?? new tab.View(this);
    document.documentElement.dataset.theme = this.isDark ? "dark" : "light";
    this.views.set(tab.name, view);
    if (view !== this.current) {
      this.current?.leave();
      this.current = view;
      hideTooltip();
      fill(this.main, view.element);
    }
    for (const [i, element] of this.tabs.entries()) {
      element.setAttribute("aria-current", TABS[i] === tab ? "page" : "false");
      element.hidden = !this.isShown(TABS[i] ?? SUMMARY);
    }
    this.showNotices();
    view.update();
    this.strip.update();
    this.strip.element.hidden ||= tab.name === "compare";
    this.filters.update(view);
  }

  private pollLater(): void {
    if (!this.backend.exportedWith) setTimeout(() => void this.poll(), POLL_MS);
  }

  /** Resolves to null if the report has not changed, or if the server has failed. */
  private async askForGrowth(): Promise<Description | null> {
    const impatience = setTimeout(() => {
      this.failure ??= SILENT_SERVER;
      this.showNotices();
    }, PATIENCE_MS);
    try {
      const facts = await this.backend.describe(this.report.facts);
      // Retry the requests that failed while the server was unreachable.
      if (this.failure !== null) this.warnings.clear();
      this.isBehind ||= facts !== null || this.failure !== null;
      this.failure = null;
      return facts;
    } catch (error) {
      this.failure = messageOf(error).replace(/[^.?]$/, "$&.");
      return null;
    } finally {
      clearTimeout(impatience);
    }
  }

  private async poll(): Promise<void> {
    const facts = document.hidden ? null : await this.askForGrowth();
    if (facts) {
      this.report = new Report(facts, null);
      this.grewAt = performance.now();
      this.warnings.clear();
    }
    const isDue = !facts || performance.now() - this.tablesRefreshedAt > TABLES_REFRESH_MS;
    const refreshes = this.isBehind && isDue && this.failure === null;
    if (refreshes) {
      this.tablesVersion++;
      [this.isBehind, this.tablesRefreshedAt] = [false, performance.now()];
    }
    if (facts || refreshes) this.update();
    else this.showNotices();
    this.pollLater();
  }
}
