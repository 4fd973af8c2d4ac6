/**
 * Arranges a report's lanes into the timeline's tree of tracks. A lane is a set of events that
 * share a row, and a track is a labelled group of rows.
 */
import { isWait, laneKey } from "../api/lanes";
import type { LaneIdentity } from "../api/types";
import type { Lane, Report } from "../report";
import { hashOf } from "../ui/canvas";

export type TrackKind = "group" | "states" | "samples" | "spans" | "counter";

export interface Track {
  /** An id that is the same in every version of a growing report, and short enough for the URL. */
  id: string;
  kind: TrackKind;
  label: string;
  detail: string;
  parent: Track | null;
  children: Track[];
  /**
   * For each row, the lanes that are drawn in it. A thread's own row shows its states, above its
   * child tracks.
   */
  rows: Lane[][];
  /** Whether the track is open by default. An open track of samples shows whole stacks. */
  isOpenAtFirst: boolean;
  order: number[];
  start: number;
  end: number;
  work: number;
  /** The sources of the track's lanes, and of the lanes below it. */
  sources: Set<number>;
  /** The processes that launched the device work in these lanes. */
  launchers: Set<number | null>;
}

interface Owner {
  process?: number | null | undefined;
  device?: number | null | undefined;
}

const ownerKey = (source: number | undefined, { process, device }: Owner): string =>
  `${source} ${process} ${device}`;

export class Tracks {
  readonly roots: Track[] = [];
  readonly byId = new Map<string, Track>();
  readonly byLaneKey = new Map<string, { track: Track; lane: Lane }>();
  readonly groups = new Map<string, Track>();

  trackOf(lane: LaneIdentity): Track | undefined {
    return this.byLaneKey.get(laneKey(lane))?.track;
  }

  /**
   * Finds the group of a process or a device. With neither, finds the source's group, if there are
   * several sources.
   */
  byOwner(source: number | undefined, owner: Owner): Track | undefined {
    return this.groups.get(ownerKey(source, owner));
  }

  /**
   * Returns an id that stays the same while the report grows. The numbers of a lane's source and
   * process can change.
   */
  idOf(lane: LaneIdentity): string {
    const within = laneKey({ ...lane, source: 0, process: null });
    return hashOf(`${this.trackOf(lane)?.id} ${within}`).toString(36);
  }
}

/** A closed track of ranges still shows this many nesting levels. */
export const ROWS_WHEN_CLOSED = 8;
const MOST_OPEN_SIBLINGS = 8;
const MOST_OPEN_STACKS = 2;
const LONGEST_NAME_IN_ORIGIN = 16;
const MAIN_COUNTERS = [
  "cpu",
  "rss",
  "heap",
  "power",
  "sm_clock",
  "cpu_clock",
  "temperature",
  "device_memory",
];
const MOST_PLAIN_COUNTERS = 3;
const COUNTER_TITLES: Record<string, string> = { cpu: "CPU", rss: "Memory", sm_clock: "SM clock" };
const STYLE_TITLES: Record<string, string> = {
  start: "Free ranges",
  mark: "Marks",
  summary: "Totals",
};

/** The order of sibling tracks. */
enum Place {
  Source,
  Iterations,
  Stream,
  BusyDevice,
  Ranges,
  Calls,
  Samples,
  Counter,
  MoreCounters,
  Thread,
  Process,
  IdleDevice,
}

function sentenceCase(name: string): string {
  const words = name.replaceAll("_", " ").replace(/\b(cpu|rss)\b/, (word) => word.toUpperCase());
  return words.charAt(0).toUpperCase() + words.slice(1);
}

function compareOrder(a: Track, b: Track): number {
  const index = a.order.findIndex((part, i) => part !== b.order[i]);
  return index < 0 ? 0 : (a.order[index] ?? 0) - (b.order[index] ?? 0);
}

class Builder {
  readonly tracks = new Tracks();
  private readonly byPath = new Map<string, Track>();
  private readonly counterCounts = new Map<string, number>();
  private readonly deviceUsers = new Map<string, Set<number | null>>();
  private readonly hasHosts: boolean;
  private readonly firstProcesses = new Map<number, number>();
  /** Sources need stable keys, because a rank that starts late renumbers the sources after it. */
  private readonly sourceKeys: string[] = [];

  constructor(private readonly report: Report) {
    this.hasHosts = new Set(report.facts.sources.map(({ host }) => host)).size > 1;
    for (const { source, process } of report.facts.processes.toReversed()) {
      this.firstProcesses.set(source, process);
    }
    const namesakes = new Map<string, number>();
    for (const { host, rank, origin } of report.facts.sources) {
      const name = JSON.stringify([host, rank, origin]);
      namesakes.set(name, (namesakes.get(name) ?? 0) + 1);
      this.sourceKeys.push(`${name} ${namesakes.get(name)}`);
    }
    for (const lane of report.lanes) {
      const device = `${lane.source} ${lane.device}`;
      if (lane.table === "counters") {
        const owner = this.counterOwner(lane);
        this.counterCounts.set(owner, (this.counterCounts.get(owner) ?? 0) + 1);
      } else if (lane.table === "kernels" || lane.table === "transfers") {
        this.deviceUsers.set(device, (this.deviceUsers.get(device) ?? new Set()).add(lane.process));
      }
    }
  }

  private counterOwner({ source, device, process }: Lane): string {
    return device === null ? `${source} process ${process}` : `${source} ${device}`;
  }

  /** Finds or makes the child of `parent` that `key` stands for. */
  private under(
    parent: Track | null,
    key: unknown[],
    kind: TrackKind,
    [label, detail = ""]: [string, string?],
    order: number[],
    scope = parent?.id,
  ): Track {
    const path = JSON.stringify([scope, kind, ...key]);
    let track = this.byPath.get(path);
    if (!track) {
      let id = hashOf(path).toString(36);
      while (this.tracks.byId.has(id)) id += "_";
      const blank = { children: [], rows: [], start: Infinity, end: -Infinity, work: 0 };
      const owners = { sources: new Set<number>(), launchers: new Set<number | null>() };
      track = { ...blank, ...owners, id, kind, label, detail, parent, order, isOpenAtFirst: true };
      this.byPath.set(path, track);
      this.tracks.byId.set(id, track);
      (parent?.children ?? this.tracks.roots).push(track);
    }
    return track;
  }

  /**
   * A group's id does not depend on `parent`, because the parent changes when a second rank or host
   * appears.
   */
  private group(
    parent: Track | null,
    { source, ...owner }: Owner & { source: number },
    title: [string, string],
    order: number[],
  ): Track {
    const key = [
      owner.process === undefined ? "" : this.ordinalOf(owner.process),
      `${owner.device}`,
    ];
    const track = this.under(parent, key, "group", title, order, this.sourceKeys[source]);
    this.tracks.groups.set(ownerKey(source, owner), track);
    return track;
  }

  /**
   * Returns a process's position within its source. Unlike the report-wide process number, it
   * doesn't change when an earlier source grows.
   */
  private ordinalOf(process: number | null): number {
    const facts = this.report.process(process);
    return facts ? facts.process - (this.firstProcesses.get(facts.source) ?? 0) : -1;
  }

  private source({ source }: Lane): Track | null {
    const { sources } = this.report.facts;
    if (sources.length === 1) return null;
    const { host = null, rank = null } = sources[source] ?? {};
    const { hasHosts } = this;
    const parent = hasHosts
      ? this.under(null, [host], "group", [host ?? "Unknown host"], [Place.Source])
      : null;
    const names: [string, string] = [this.report.sourceName(source), hasHosts ? "" : (host ?? "")];
    return this.group(parent, { source }, names, [Place.Source, rank ?? Infinity, source]);
  }

  /** Returns the rank of a lane's process, if one source holds several ranks. */
  private ownRank({ process, source }: Lane): number | null {
    const { rank = null } = this.report.process(process) ?? {};
    return rank === this.report.facts.sources[source]?.rank ? null : rank;
  }

  private processTitle(lane: Lane): [string, string] {
    const [pid, rank] = [this.report.process(lane.process)?.pid ?? -1, this.ownRank(lane)];
    const name = this.report.processName(lane.process);
    return [rank === null ? name : `Rank ${rank}: ${name}`, pid >= 0 ? `${pid}` : ""];
  }

  private process(lane: Lane): Track {
    const { source, process } = lane;
    const ordinal = this.ordinalOf(process);
    const title: [string, string] = ordinal < 0 ? ["Whole job", ""] : this.processTitle(lane);
    const order = [Place.Process, ordinal < 0 ? Infinity : ordinal];
    return this.group(this.source(lane), { source, process }, title, order);
  }

  private thread(lane: Lane): Track {
    const title: [string, string] = [
      this.report.threadName(lane.process, lane.tid),
      (lane.tid ?? -1) >= 0 ? `${lane.tid}` : "",
    ];
    const isMain = lane.tid === this.report.process(lane.process)?.pid;
    const order = [Place.Thread, isMain ? 0 : 1, lane.tid ?? 0];
    return this.under(this.process(lane), [lane.tid], "states", title, order);
  }

  private device(lane: Lane): Track {
    const { source, device } = lane;
    const isBusy = this.deviceUsers.has(`${source} ${device}`);
    const order = [isBusy ? Place.BusyDevice : Place.IdleDevice, device ?? 0];
    const title = this.report.deviceName(source, device);
    return this.group(this.source(lane), { source, device: device ?? null }, title, order);
  }

  /** Where several processes share a device, the device's tracks name their process. */
  private ownerOn(lane: Lane): string {
    const users = this.deviceUsers.get(`${lane.source} ${lane.device}`)?.size ?? 0;
    if (users < 2 || lane.process === null) return "";
    const [rank, pid] = [this.ownRank(lane), this.processTitle(lane)[1]];
    return [rank !== null && `rank ${rank}`, pid && `pid ${pid}`].filter(Boolean).join(", ");
  }

  private counter(lane: Lane): Track {
    const name = lane.name ?? "";
    const owner = lane.device === null ? this.process(lane) : this.device(lane);
    const rank = MAIN_COUNTERS.indexOf(name);
    const isOneOfFew =
      (this.counterCounts.get(this.counterOwner(lane)) ?? 0) <= MOST_PLAIN_COUNTERS;
    let parent = owner;
    if (rank < 0 && !isOneOfFew) {
      parent = this.under(owner, ["more"], "group", ["More counters"], [Place.MoreCounters]);
      parent.isOpenAtFirst = false;
    }
    const title: [string, string] = [
      this.report.facts.sources[lane.source]?.origin
        ? name
        : (COUNTER_TITLES[name] ?? sentenceCase(name)),
      this.ownerOn(lane),
    ];
    const key = [name, lane.unit, this.ordinalOf(lane.process)];
    return this.under(parent, key, "counter", title, [Place.Counter, rank]);
  }

  private ranges(lane: Lane): Track {
    // In imported traces, ranges of different categories nest within each other. In NVTX, each
    // domain nests separately.
    const isImported = Boolean(this.report.facts.sources[lane.source]?.origin);
    const domain = isImported ? "" : (lane.domain ?? "");
    const title = STYLE_TITLES[lane.style ?? ""];
    const order = [Place.Ranges, title ? 1 : 0, domain ? 1 : 0];
    return this.under(
      this.thread(lane),
      [title, domain],
      "spans",
      [title ?? "Ranges", domain],
      order,
    );
  }

  private trackOf(lane: Lane): Track {
    const ordinal = this.ordinalOf(lane.process);
    const { device = null, stream = null, model = null } = lane;
    switch (lane.table) {
      case "thread_states":
        return this.thread(lane);
      case "samples": {
        const title: [string, string] = ["Samples", lane.kind === "cpu" ? "" : (lane.kind ?? "")];
        return this.under(this.thread(lane), [lane.kind], "samples", title, [
          Place.Samples,
          isWait(lane) ? 1 : 0,
        ]);
      }
      case "ranges":
        return this.ranges(lane);
      case "calls":
        return this.under(
          this.thread(lane),
          ["calls", lane.api],
          "spans",
          ["Calls", lane.api ?? ""],
          [Place.Calls, lane.api === "cuda_driver" ? 1 : 0],
        );
      case "counters":
        return this.counter(lane);
      case "iterations": {
        const parent = device === null ? this.process(lane) : this.device(lane);
        const title: [string, string] = ["Iterations", model === null ? "" : `model ${model}`];
        return this.under(parent, ["iterations", ordinal, model], "spans", title, [
          Place.Iterations,
        ]);
      }
      default: {
        const title: [string, string] = [
          stream === null ? "Work" : `Stream ${stream}`,
          this.ownerOn(lane),
        ];
        return this.under(this.device(lane), [ordinal, stream], "spans", title, [
          Place.Stream,
          ordinal,
          stream ?? 0,
        ]);
      }
    }
  }

  add(lane: Lane): void {
    const track = this.trackOf(lane);
    const isWork =
      lane.table === "thread_states" ? lane.state === "running" : lane.table !== "counters";
    // Waits don't count, or the threads that do nothing would rank as the busiest.
    const busy = isWait(lane) || lane.api === "wait" ? 0 : lane.total_ns;
    track.rows.push([lane]);
    this.tracks.byLaneKey.set(laneKey(lane), { track, lane });
    for (let above: Track | null = track; above; above = above.parent) {
      above.start = Math.min(above.start, lane.start_ns);
      above.end = Math.max(above.end, lane.is_unfinished ? lane.horizon : lane.end_ns);
      above.sources.add(lane.source);
      if (lane.table === "kernels" || lane.table === "transfers") above.launchers.add(lane.process);
      above.work += isWork ? busy + lane.count : 0;
    }
  }
}

/** Makes one row for each depth that occurs. */
function mergeRows(track: Track): void {
  const byDepth = new Map<number, Lane[]>();
  for (const lane of track.rows.flat()) {
    byDepth.set(lane.depth ?? 0, [...(byDepth.get(lane.depth ?? 0) ?? []), lane]);
  }
  track.rows = [...byDepth].sort(([a], [b]) => a - b).map(([, lanes]) => lanes);
}

/**
 * Where there are many processes or threads, the busiest come first and are open. The rest stay
 * closed.
 */
function arrange(siblings: Track[]): void {
  for (const place of [Place.Process, Place.Thread]) {
    const alike = siblings.filter((track) => (track.order[0] as Place) === place);
    const byWork = alike.toSorted((a, b) => b.work - a.work);
    const most = byWork[0]?.work ?? 0;
    for (const [i, track] of byWork.entries()) {
      const isBusy = i < MOST_OPEN_SIBLINGS && (track.work >= most / 1000 || byWork.length <= 2);
      track.isOpenAtFirst = isBusy;
      // Threads are sorted by their work, but only roughly, so that the threads of a pool keep
      // their order.
      if (place === Place.Thread) track.order.splice(2, 0, -Math.floor(Math.log10(track.work + 1)));
      track.order.splice(1, 0, isBusy ? 0 : 1);
    }
  }
}

/**
 * Tracks that are also in `earlier` keep their order, so that the view of a growing report doesn't
 * jump.
 */
export function buildTracks(report: Report, earlier?: Tracks): Tracks {
  const builder = new Builder(report);
  for (const lane of report.lanes) builder.add(lane);
  const all = [...builder.tracks.byId.values()];
  arrange(builder.tracks.roots);
  for (const track of all) {
    mergeRows(track);
    arrange(track.children);
    if (track.kind === "spans") track.isOpenAtFirst = track.rows.length <= ROWS_WHEN_CLOSED + 4;
  }
  // Whole stacks are tall, and would push device work out of sight.
  const hasDevices = report.has("kernels");
  const sampled = all.filter(({ kind }) => kind === "samples").sort((a, b) => b.work - a.work);
  const threads = [...new Set(sampled.map(({ parent }) => parent))].slice(0, MOST_OPEN_STACKS);
  for (const track of sampled) track.isOpenAtFirst = !hasDevices && threads.includes(track.parent);
  for (const track of all) track.order = earlier?.byId.get(track.id)?.order ?? track.order;
  for (const siblings of [builder.tracks.roots, ...all.map(({ children }) => children)]) {
    siblings.sort(compareOrder);
  }
  return builder.tracks;
}

export function canToggle(track: Track): boolean {
  return (
    track.children.length > 0 || track.kind === "samples" || track.rows.length > ROWS_WHEN_CLOSED
  );
}

export function lanesBelow({ children }: Track): Lane[] {
  return children.flatMap((child) => [...child.rows.flat(), ...lanesBelow(child)]);
}

/** The groups around a track, innermost first. */
export function ancestorsOf({ parent }: Track): Track[] {
  return parent ? [parent, ...ancestorsOf(parent)] : [];
}

/**
 * Names the groups that a track belongs to, outermost first. Numbers are never shortened, because
 * they distinguish equal names.
 */
export function originOf(track: Track, longest = LONGEST_NAME_IN_ORIGIN): string {
  const parts = ancestorsOf(track).map(({ label, detail }) => {
    const name =
      label.length > longest ? `${label.slice(0, longest - 6)}…${label.slice(-5)}` : label;
    return /^\d+$/.test(detail) && !label.endsWith(detail) ? `${name} ${detail}` : name;
  });
  return parts.reverse().join(" · ");
}
