/** Resolves a link from another view to an event, or else to a track. */
import { isNamedByLane, leadOf } from "../api/lanes";
import type { EventPlace, Target } from "../api/types";
import type { App } from "../app";
import type { Lane, Report } from "../report";
import type { Track, Tracks } from "./tracks";

function lanesOf(target: Target, report: Report): Lane[] {
  const rank = target.isOfRank ? (report.process(target.process ?? null)?.rank ?? null) : null;
  const keys = (["table", "source", "process", "device", "stream", "model"] as const).filter(
    (key) => target[key] !== undefined,
  );
  return report.lanes.filter((lane) =>
    rank === null
      ? keys.every((key) => lane[key] === target[key])
      : report.process(lane.process)?.rank === rank,
  );
}

/**
 * Finds the event in the target's lanes that has the target's times. Null if the target is only a
 * time.
 */
export async function eventOf(
  target: Target,
  { backend, report }: App,
  signal: AbortSignal,
): Promise<EventPlace | null> {
  const { start_ns: start, duration_ns: duration, label } = target;
  const lanes = lanesOf(target, report)
    .filter((lane) => lane.start_ns <= start && start <= lane.end_ns)
    .filter((lane) => target.table !== undefined || !isNamedByLane(lane))
    // An iteration often has exactly the times of the range that it was made from.
    .sort((a, b) => Number(b.table === "iterations") - Number(a.table === "iterations"));
  if (lanes.length === 0) return null;
  const request = { lanes: lanes.map(({ id }) => id), from: start - 1, to: start + 1, bucket: 1 };
  const { byLane } = await backend.cells(report.facts, { ...request, exact: true }, signal);
  const alike = lanes
    .flatMap((lane) => (byLane.get(lane.id)?.cells ?? []).map((cell) => leadOf(lane, cell)))
    .filter(
      (event) =>
        event.start_ns === start && (event.duration_ns ?? 0) === Math.max(duration ?? 0, 0),
    );
  return alike.find((event) => event.label === label) ?? alike[0] ?? null;
}

/** The track of the target's stream, or else the group of its device, process, rank or source. */
export function trackOf(target: Target, report: Report, tracks: Tracks): Track | undefined {
  const { source, process, device, isOfRank } = target;
  const [lane] = target.table ? lanesOf(target, report) : [];
  const own = tracks.byOwner(source, { process });
  const ofSource = tracks.byOwner(source, {});
  const { rank = null } = report.process(process ?? null) ?? {};
  if (lane) return tracks.trackOf(lane);
  if (!isOfRank || rank === null)
    return (
      (device === undefined ? undefined : tracks.byOwner(source, { device })) ?? own ?? ofSource
    );
  if (ofSource && report.facts.sources[source ?? -1]?.rank === rank) return ofSource;
  // A rank's first process may be only the shell that started it.
  const [busiest] = lanesOf(target, report).sort((a, b) => b.count - a.count);
  return tracks.byOwner(source, { process: busiest?.process }) ?? ofSource;
}
