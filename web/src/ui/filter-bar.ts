/** Shows and changes which events the summary, the flame graph and the tables cover. */
import { DEVICE_IDLE, recordsOf } from "../api/backend";
import type { App } from "../app";
import type { Report } from "../report";
import { button, el, fill } from "./dom";
import { duration, instant, kindTitle } from "./format";

const MOST_CHOICES = 2000;
const LONGEST_LABEL = 60;

function option(value: string, label: string): HTMLOptionElement {
  const element = el("option", {}, label);
  element.value = value;
  return element;
}

/** Of the programs that one pid ran, the last names it. */
function taskOptions(report: Report): HTMLOptionElement[] {
  const { processes, threads, sources } = report.facts;
  const tasks = new Map<number | null, { label: string; threads: Map<number | null, string> }>();
  for (const { pid, process, source } of processes) {
    const place = sources.length > 1 ? `${report.sourceName(source)}: ` : "";
    tasks.set(pid, { label: place + report.processName(process), threads: new Map() });
  }
  for (const { pid, tid, process } of threads) {
    if (tid !== null) tasks.get(pid)?.threads.set(tid, report.threadName(process, tid));
  }
  tasks.delete(null);
  const options = [option(" ", "All processes")];
  for (const [pid, task] of tasks) {
    if (options.length > MOST_CHOICES) {
      return [...options, el("option", { disabled: true }, "For more, add &pid=N to the address")];
    }
    options.push(option(`${pid} `, `${task.label.slice(0, LONGEST_LABEL)} (${pid})`));
    for (const [tid, name] of task.threads.size > 1
      ? [...task.threads].slice(0, MOST_CHOICES)
      : []) {
      options.push(option(`${pid} ${tid}`, `\u2003${name.slice(0, LONGEST_LABEL)} (${tid})`));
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
    const timed = new Set(
      report.lanes.flatMap(({ table, kind }) => (table === "samples" && kind ? kind : [])),
    );
    const hasSeveral = report.has("heap_sites") || (report.has("samples") && timed.size !== 1);
    const listed = hasSeveral
      ? recordsOf(await backend.stats({ report: "kinds", limit: MOST_CHOICES }))
      : [];
    const kinds = listed.map(({ kind }) => `${kind}`);
    if (report.hasDeviceWork && report.has("samples") && !hasSeveral) kinds.push(...timed);
    if (report.hasDeviceWork) kinds.push(DEVICE_IDLE);
    const options = kinds.map((kind) => option(kind, kindTitle(kind)));
    fill(this.kinds, option("", "Default kind of samples"), ...options);
    this.update();
  }

  update(): void {
    const { state, report, backend } = this.app;
    const { selection } = state;
    const length = selection ? selection.to - selection.from : 0;
    const view = state.text("view");
    const isFiltered =
      view !== "timeline" && view !== "sql" && view !== "compare" && !backend.exportedWith;
    this.span.hidden = !selection || view === "compare";
    if (selection) {
      const [from, to] = [selection.from, selection.to].map((time) => instant(time, length / 100));
      const clear = button("×", () => state.select(null), { "aria-label": "Clear the selection" });
      fill(this.span, el("b", {}, duration(length)), ` selected, ${from} to ${to}`, clear);
    }
    const listed = `${report.facts.processes.length} ${report.facts.threads.length}`;
    if (listed !== this.listed && isFiltered && document.activeElement !== this.tasks) {
      fill(this.tasks, ...taskOptions(report));
      this.listed = listed;
    }
    this.tasks.value = `${state.text("pid") ?? ""} ${state.text("tid") ?? ""}`;
    this.tasks.hidden = !isFiltered || this.tasks.length < 3;
    this.kinds.value = state.text("kind") ?? "";
    // An exported page holds only the flame graphs of other kinds.
    this.kinds.hidden =
      !(isFiltered || view === "flame" || view === "compare") || this.kinds.length < 3;
  }
}
