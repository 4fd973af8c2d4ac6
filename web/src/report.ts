/** A snapshot of a report, which may still be growing, with display names for its parts. */
import type { Description, Filter, LaneFacts, Process, Span, Thread } from "./api/types";

export interface Lane extends LaneFacts {
  id: number;
  /** The time until which the lane's unfinished events, or its last reading, are known to last. */
  horizon: number;
}

/** Device numbers from this one up are host components with sensors, such as CPU packages. */
const FIRST_HOST_DEVICE = 1000;

export function baseName(path: string): string {
  return path.replace(/\/+$/, "").split("/").at(-1) ?? path;
}

function extentOf(parts: { start_ns: number; end_ns: number }[]): Span {
  return {
    from: parts.reduce((least, part) => Math.min(least, part.start_ns), Infinity),
    to: parts.reduce((most, part) => Math.max(most, part.end_ns), -Infinity),
  };
}

export class Report {
  readonly lanes: Lane[];
  readonly span: Span;
  private readonly threads = new Map<string, Thread>();

  constructor(
    readonly facts: Description,
    limits: Filter | null,
  ) {
    for (const thread of facts.threads) this.threads.set(`${thread.process} ${thread.tid}`, thread);
    this.lanes = facts.lanes.map((lane, id) => {
      const end = this.process(lane.process)?.end_ns ?? facts.sources[lane.source]?.end_ns ?? 0;
      return { ...lane, id, horizon: Math.max(end, lane.end_ns) };
    });
    const whole = extentOf([...facts.sources, ...facts.lanes]);
    const busy = extentOf(
      this.lanes.map((lane) => (lane.is_unfinished ? { ...lane, end_ns: lane.horizon } : lane)),
    );
    // Otherwise a short capture in a long run would be drawn as a thin sliver.
    this.span =
      busy.to - busy.from > 0 && busy.to - busy.from < (whole.to - whole.from) / 2 ? busy : whole;
    this.span.from = Math.max(this.span.from, limits?.from ?? -Infinity);
    this.span.to = Math.max(Math.min(this.span.to, limits?.to ?? Infinity), this.span.from + 1);
  }

  get isComplete(): boolean {
    return this.facts.sources.every((source) => source.complete);
  }

  get hasDeviceWork(): boolean {
    return this.has("kernels") || this.has("transfers");
  }

  has(table: string): boolean {
    return this.facts.tables.some(({ name, is_empty }) => name === table && !is_empty);
  }

  /**
   * How a table groups the chosen kind of samples, or null if the table does not depend on that
   * choice.
   */
  groupingOf(table: string): string | null {
    return this.facts.reports.find(({ name }) => name === table)?.grouping ?? null;
  }

  process(id: number | null): Process | undefined {
    return this.facts.processes[(id ?? 0) - 1];
  }

  sourceName(id: number): string {
    const source = this.facts.sources[id];
    if (source && source.rank !== null) return `Rank ${source.rank}`;
    return source?.origin ?? `Recording ${id}`;
  }

  processName(id: number | null): string {
    const command = this.process(id)?.command;
    if (!command) return "Process";
    return command.includes("/") ? command.replace(/^\S+/, baseName) : command;
  }

  threadName(process: number | null, tid: number | null | undefined): string {
    const name = this.threads.get(`${process} ${tid}`)?.name ?? "Thread";
    // PyTorch puts the tid in the thread's name. Remove it, because the tid is shown anyway.
    return name.replace(new RegExp(`^thread ${tid} \\((.+)\\)\\s*$`), "$1");
  }

  deviceName(source: number, device: number | null | undefined): [string, string] {
    const name = this.facts.devices.find(
      (each) => each.source === source && each.device === device,
    )?.name;
    if (device === null || device === undefined) return ["Device", ""];
    if (device >= FIRST_HOST_DEVICE) return [name ?? "Sensor", ""];
    return [`Device ${device}`, name ?? ""];
  }
}
