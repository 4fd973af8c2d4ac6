/** Shows and changes which events the summary, the flame graph and the tables cover. */
import { recordsOf } from "../api/backend";
import type { App } from "../app";
import type { Report } from "../report";
import { button, el, fill } from "./dom";
import { duration, instant } from "./format";

const MOST_CHOICES = 2000;

function option(value: string, label: string): HTMLOptionElement {
  const element = el("option", {}, label.slice(0, 70));
  element.value = value;
  return element;
}

function taskOptions(report: Report): HTMLOptionElement[] {
  const { processes, threads } = report.facts;
  const labels = new Map<string, string>();
  // Of the programs that one pid ran, the last names it.
  for (const { pid, process } of processes) {
    if (pid !== null) labels.set(`${pid} `, `${report.processName(process)} (${pid})`);
  }
  const options = [option(" ", "All processes")];
  for (const [value, label] of [...labels].slice(0, MOST_CHOICES)) {
    const own = threads.filter(({ pid, tid }) => `${pid} ` === value && tid !== null);
    options.push(option(value, label));
    for (const { tid, name } of own.length > 1 ? own.slice(0, MOST_CHOICES) : []) {
      options.push(option(`${value}${tid}`, `\u2003${name ?? "Thread"} (${tid})`));
    }
  }
  return options;
}

export class FilterBar {
  readonly element = el("div", { class: "filters" });
  private readonly span = el("span", { class: "selection" });
  private readonly tasks = el("select", { "aria-label": "Process or thread" });
  private readonly kinds = el("select", { "aria-label": "Kind of samples", hidden: true });
  private listed = "";

  constructor(private readonly app: App) {
    fill(this.element, this.span, this.kinds, this.tasks);
    this.tasks.addEventListener("change", () => {
      const [pid = null, tid = null] = this.tasks.value.split(" ");
      app.state.set({ pid, tid });
    });
    this.kinds.addEventListener("change", () => app.state.set({ kind: this.kinds.value }));
    // The views tell of a failure.
    this.listKinds().catch(() => undefined);
  }

  private async listKinds(): Promise<void> {
    const { backend, report } = this.app;
    const timed = new Set(report.lanes.map(({ kind }) => kind).filter(Boolean));
    if (backend.exportedWith || !report.has("samples") || timed.size === 1) return;
    const kinds = recordsOf(await backend.stats({ report: "kinds", limit: MOST_CHOICES }));
    const options = kinds.map(({ kind }) => option(`${kind}`, `${kind}`));
    fill(this.kinds, option("", "Default kind of samples"), ...options);
    this.update();
  }

  update(): void {
    const { state, report, backend } = this.app;
    const { selection } = state;
    const length = selection ? selection.to - selection.from : 0;
    const view = state.text("view");
    const isFiltered = view !== "timeline" && view !== "sql" && !backend.exportedWith;
    this.span.hidden = !selection;
    if (selection) {
      const [from, to] = [selection.from, selection.to].map((time) => instant(time, length / 100));
      const clear = button("×", () => state.select(null), { "aria-label": "Clear the selection" });
      fill(this.span, el("b", {}, duration(length)), ` selected, ${from} to ${to}`, clear);
    }
    const listed = `${report.facts.processes.length} ${report.facts.threads.length}`;
    if (listed !== this.listed) fill(this.tasks, ...taskOptions(report));
    this.listed = listed;
    this.tasks.value = `${state.text("pid") ?? ""} ${state.text("tid") ?? ""}`;
    this.tasks.hidden = !isFiltered || this.tasks.length < 3;
    this.kinds.value = state.text("kind") ?? "";
    this.kinds.hidden = !isFiltered || this.kinds.length < 3;
  }
}
