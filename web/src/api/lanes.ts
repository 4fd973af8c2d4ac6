import type { Cell } from "./cells";
import type { EventPlace, LaneFacts, LaneIdentity, LaneTable } from "./types";

type Key = Exclude<keyof LaneIdentity, "table">;

const KEYS: Record<LaneTable, Key[]> = {
  samples: ["tid", "kind"],
  thread_states: ["tid", "state"],
  ranges: ["tid", "depth", "domain", "style"],
  calls: ["tid", "api"],
  kernels: ["device", "stream"],
  transfers: ["device", "stream"],
  counters: ["device", "name", "unit"],
  iterations: ["device", "model"],
};

export function keyColumns(table: LaneTable): Key[] {
  return ["source", "process", ...KEYS[table]];
}

/** Returns a key that is the same for a lane and for each of its events. */
export function laneKey(lane: LaneIdentity): string {
  return JSON.stringify([lane.table, ...keyColumns(lane.table).map((key) => lane[key] ?? null)]);
}

export function eventIn(lane: LaneIdentity, start: number, duration: number | null): EventPlace {
  const identity = Object.fromEntries(keyColumns(lane.table).map((key) => [key, lane[key]]));
  const { table, source, process } = lane;
  return { ...identity, table, source, process, start_ns: start, duration_ns: duration };
}

/** Returns the cell's lead event, which represents the cell. */
export function leadOf(lane: LaneFacts, { leadStart, leadEnd, name }: Cell): EventPlace {
  return {
    ...eventIn(lane, leadStart, lane.is_unfinished ? null : leadEnd - leadStart),
    label: name,
  };
}

/** A wait sample starts at its timestamp. Any other sample covers the time before its timestamp. */
export function isWait({ table, kind }: LaneIdentity): boolean {
  return table === "samples" && kind === "wait";
}

export function isInstant(lane: LaneIdentity): boolean {
  return lane.table === "counters" || (lane.table === "samples" && !isWait(lane));
}

/** Whether all events of the lane have the same name. */
export function isNamedByLane({ table }: LaneIdentity): boolean {
  return table === "counters" || table === "thread_states";
}

/** Returns the tables whose rows can be joined to `table` by correlation id. */
export function linkedTables(table: LaneTable): LaneTable[] {
  if (table === "calls") return ["kernels", "transfers"];
  return table === "kernels" || table === "transfers" ? ["calls"] : [];
}
