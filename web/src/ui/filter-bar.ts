/** Shows and changes which events the summary, the flame graph and the tables cover. */
import { recordsOf } from "../api/backend";
import type { Filter, Process } from "../api/types";
import type { App, View } from "../app";
import { DEVICE_IDLE, kindTitle } from "../kinds";
import {
  choicesOf,
  EVERYONE,
  hasOwners,
  type Owners,
  ownersTitle,
  placeOf,
  processesOf,
} from "../owners";
import type { Report } from "../report";
import { button, el, fill } from "./dom";
import { duration, instant } from "./format";
import { refill } from "./refill";

const MOST_CHOICES = 2000;
const LONGEST_LABEL = 60;

function option(value: string, label: string): HTMLOptionElement {
  const element = el("option", {}, label);
  element.value = value;
  return element;
}

/** Setting the value, even to the current one, would move the highlight in an open list. */
function choose(list: HTMLSelectElement, value: string): void {
  if (list.value !== value) list.value = value;
}

function valueOf({ pid, tid, rank, process }: Filter): string {
  return [pid, tid, rank, process].join(" ").trimEnd();
}

function ownersOf(value: string): Record<keyof Owners, string> {
  const [pid = "", tid = "", rank = "", process = ""] = value.split(" ");
  return { pid, tid, rank, process };
}

interface Task {
  owners: Owners;
  /** If one pid ran several programs, the last program names the entry. */
  last: Process;
  threads: Map<number, string>;
}

function tasksOf(report: Report): Task[] {
  const choices = choicesOf(report);
  const tasks = new Map<string, Task>();
  const taskOf = new Map<number | null, Task>();
  for (const last of processesOf(report, { rank: report.facts.ranks })) {
    const owners = choices.get(last) ?? EVERYONE;
    const task: Task = tasks.get(valueOf(owners)) ?? { owners, last, threads: new Map() };
    task.last = last;
    tasks.set(valueOf(owners), task);
    taskOf.set(last.process, task);
  }
  for (const { tid, process } of report.facts.threads) {
    if (tid !== null) taskOf.get(process)?.threads.set(tid, report.threadName(process, tid));
  }
  return [...tasks.values()];
}

/** If the list is too long, threads are left out first, so that every rank is listed. */
function taskOptions(report: Report): HTMLOptionElement[] {
  const tasks = tasksOf(report);
  const listsThreads = report.facts.threads.length + tasks.length <= MOST_CHOICES;
  const options = [option("", "All processes")];
  const ranks = new Set<string>();
  for (const [i, { owners, last, threads }] of tasks.slice(0, MOST_CHOICES).entries()) {
    const { rank, pid } = owners;
    const place = placeOf(report, last);
    const label = (name: string, number: number | null): string =>
      `${place ? `${place}: ` : ""}${name.slice(0, LONGEST_LABEL)}${number === null ? "" : ` (${number})`}`;
    if (rank && !ranks.has(rank) && tasks[i + 1]?.owners.rank === rank) {
      options.push(option(valueOf({ rank }), label("all processes", null)));
      ranks.add(rank);
    }
    options.push(option(valueOf(owners), label(report.processName(last.process), pid)));
    for (const [tid, name] of listsThreads && threads.size > 1 ? threads : [])
      options.push(option(valueOf({ ...owners, tid }), `\u2003${label(name, tid)}`));
  }
  const more = "For more, click a pid or tid in the table Threads";
  return listsThreads ? options : [...options, el("option", { disabled: true }, more)];
}

export class FilterBar {
  readonly element = el("div", { class: "filters" });
  private readonly spanText = el("span");
  private readonly span = el(
    "span",
    { class: "selection" },
    this.spanText,
    button("×", () => this.app.state.select(null), { "aria-label": "Clear the selection" }),
  );
  private readonly tasks = el("select", { "aria-label": "Process or thread" });
  private readonly kinds = el("select", { "aria-label": "Kind of samples", hidden: true });
  private listed = "";
  /**
   * Identifies the data from which the list of kinds was built, because a growing report may gain
   * kinds.
   */
  private kindsSource = "";
  private kindsListed: string[] = [];
  private view: View | null = null;

  constructor(private readonly app: App) {
    fill(this.element, this.span, this.kinds, this.tasks);
    this.tasks.addEventListener("change", () => app.state.set(ownersOf(this.tasks.value)));
    this.kinds.addEventListener("change", () => app.state.set({ kind: this.kinds.value }));
  }

  private async listKinds(): Promise<void> {
    const { backend, report } = this.app;
    const timed = new Set(
      report.lanes.flatMap(({ table, kind }) => (table === "samples" && kind ? kind : [])),
    );
    const source = JSON.stringify([...timed, report.hasDeviceWork, report.has("heap_sites")]);
    if (source === this.kindsSource) return;
    this.kindsSource = source;
    const hasSeveral = report.has("heap_sites") || (report.has("samples") && timed.size !== 1);
    const listed = hasSeveral
      ? recordsOf(await backend.stats({ report: "kinds", limit: MOST_CHOICES }))
      : [];
    const kinds = listed.map(({ kind }) => `${kind}`);
    if (report.hasDeviceWork && report.has("samples") && !hasSeveral) kinds.push(...timed);
    if (report.hasDeviceWork) kinds.push(DEVICE_IDLE);
    this.kindsListed = kinds.filter((kind) => backend.offersKind(kind));
    this.showKinds();
  }

  /**
   * A kind that a link has chosen is always listed, so that the user can see and change the choice.
   */
  private showKinds(): void {
    const chosen = this.app.state.text("kind") ?? "";
    const kinds = [...new Set(["", ...this.kindsListed, chosen])];
    if (kinds.join() !== [...this.kinds.options].map(({ value }) => value).join()) {
      const title = (kind: string): string => (kind ? kindTitle(kind) : "Default kind of samples");
      fill(this.kinds, ...kinds.map((kind) => option(kind, title(kind))));
    }
    choose(this.kinds, chosen);
    this.kinds.hidden = !this.view?.followsKind || (!chosen && kinds.length < 3);
  }

  /**
   * If the URL or a link selects a process or thread that the list lacks, it is added to the list.
   */
  private showTasks(): void {
    const { state, report } = this.app;
    const chosen = valueOf(state.filter);
    const listed = `${report.facts.processes.length} ${report.facts.threads.length}`;
    if (listed !== this.listed && document.activeElement !== this.tasks) {
      fill(this.tasks, ...taskOptions(report));
      this.listed = listed;
    }
    if (![...this.tasks.options].some(({ value }) => value === chosen)) {
      const title = ownersTitle(report, state.filter).replace(/^rank/, "Rank");
      this.tasks.append(option(chosen, title));
    }
    choose(this.tasks, chosen);
    this.tasks.title = this.tasks.selectedOptions[0]?.text ?? "";
  }

  update(shown: View): void {
    const { state, backend } = this.app;
    const { selection } = state;
    const length = selection ? selection.to - selection.from : 0;
    const view = state.text("view");
    const isFiltered =
      view !== "timeline" && view !== "sql" && view !== "compare" && !backend.exportedWith;
    this.span.hidden = !selection || view === "compare";
    if (selection) {
      const [from, to] = [selection.from, selection.to].map((time) => instant(time, length / 100));
      refill(this.spanText, el("b", {}, duration(length)), ` selected, ${from} to ${to}`);
    }
    if (isFiltered) this.showTasks();
    this.tasks.hidden = !isFiltered || (this.tasks.length < 3 && !hasOwners(state.filter));
    this.view = shown;
    this.showKinds();
    // The views already show any failure.
    this.listKinds().catch(() => (this.kindsSource = ""));
  }
}
