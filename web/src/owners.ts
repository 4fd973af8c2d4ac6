/**
 * Selects ranks, processes and threads.
 *
 * Ranks in containers share pids, and a growing report renumbers its processes. A selection is
 * therefore stored as a pid and a rank. It includes the process's number only if the pid and rank
 * are ambiguous.
 */
import type { Filter, Process } from "./api/types";
import type { Report } from "./report";

export type Owners = Required<Pick<Filter, "pid" | "tid" | "rank" | "process">>;

export const EVERYONE: Owners = { pid: null, tid: null, rank: null, process: null };

/** A list looks like "0-3,8,16-63:8", where the last item means every eighth rank. */
function listHas(list: string, rank: number | null): boolean {
  return list.split(",").some((item) => {
    const [first = NaN, last = first, step = 1] = item.split(/[-:]/).map(Number);
    return rank !== null && rank >= first && rank <= last && (rank - first) % step === 0;
  });
}

export function hasOwners({ pid, tid, rank, process }: Filter): boolean {
  return [pid, tid, rank, process].some((each) => each !== null && each !== undefined);
}

export function processesOf(report: Report, { pid, tid, rank, process }: Filter): Process[] {
  const { processes, threads } = report.facts;
  const withThread = new Set(threads.flatMap((each) => (each.tid === tid ? each.process : [])));
  return processes.filter(
    (each) =>
      each.pid === (pid ?? each.pid) &&
      each.process === (process ?? each.process) &&
      (!rank || listHas(rank, each.rank)) &&
      (typeof tid !== "number" || withThread.has(each.process)),
  );
}

/**
 * Maps each process to the filter that selects it. Programs that ran one after another under the
 * same pid share a filter.
 */
export function choicesOf({ facts }: Report): Map<Process, Owners> {
  const hasRanks = new Set(facts.processes.flatMap(({ rank }) => rank ?? [])).size > 1;
  const homes = new Map<string, Set<string>>();
  const keyOf = ({ pid, rank }: Process): string => `${pid} ${hasRanks ? rank : null}`;
  for (const process of facts.processes) {
    const home = `${process.source} ${hasRanks ? process.rank : null}`;
    // A pid without a rank would also choose every rank that has that pid.
    for (const key of [keyOf(process), `${process.pid} null`])
      homes.set(key, (homes.get(key) ?? new Set<string>()).add(home));
  }
  return new Map(
    facts.processes.map((each) => {
      const isShared = each.pid === null || homes.get(keyOf(each))?.size !== 1;
      const rank = hasRanks && each.rank !== null ? `${each.rank}` : null;
      return [each, { pid: each.pid, tid: null, rank, process: isShared ? each.process : null }];
    }),
  );
}

/** Where the process ran, if the report has several hosts or ranks. */
export function placeOf(report: Report, { rank, source }: Process): string | null {
  if (rank !== null) return `Rank ${rank}`;
  return report.facts.sources.length > 1 ? report.sourceName(source) : null;
}

/** A title such as "rank 1, python (pid 40), thread loader (41)". */
export function ownersTitle(report: Report, filter: Filter): string {
  const { pid = null, tid = null, rank = null, process = null } = filter;
  const ranks = rank && `${/^\d+$/.test(rank) ? "rank" : "ranks"} ${rank}`;
  if (pid === null && tid === null && process === null) return ranks ?? "";
  const chosen = processesOf(report, filter);
  const last = chosen.at(-1);
  const places = [...new Set(chosen.flatMap((each) => placeOf(report, each) ?? []))];
  const number = last?.pid ?? pid;
  const parts = [
    places.length > 3 ? `${places.length} ranks` : places.join(" and ").replaceAll("Rank", "rank"),
    `${report.processName(last?.process ?? null)}${number === null ? "" : ` (pid ${number})`}`,
    tid !== null && `thread ${report.threadName(last?.process ?? null, tid)} (${tid})`,
  ];
  return parts.filter(Boolean).join(", ");
}
