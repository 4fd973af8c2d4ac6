/**
 * Pairs each thread or stream of one run with its counterpart in the other. Numbers and order
 * differ from run to run, so pairs are found by role and by the work done.
 */

/** A thread or a stream. */
export interface Worker {
  run: string;
  isThread: boolean;
  isMain: boolean;
  /** A thread's name, or a stream's numbers. */
  name: string;
  /** The time of the worker's events, by event name. */
  times: Map<string, number>;
}

/** The limit for each run. Far fewer workers are drawn, and every pair of them is compared. */
const MOST_WORKERS = 200;

function timeOf({ times }: Worker): number {
  return [...times.values()].reduce((sum, time) => sum + time, 0);
}

/**
 * Returns a score from 0 to 1. Half of it measures how many event names the workers share, and half
 * how similarly their time is divided among those names.
 */
function likeness(a: Worker, b: Worker): number {
  const [wholeA, wholeB] = [timeOf(a), timeOf(b)];
  let [common, overlap] = [0, 0];
  for (const [name, time] of a.times) {
    const other = b.times.get(name);
    if (other === undefined) continue;
    common++;
    overlap += Math.min(time / wholeA, other / wholeB);
  }
  return (common / (a.times.size + b.times.size - common) + overlap) / 2;
}

/** Returns null for two workers that can't be counterparts. */
function scoreOf(a: Worker, b: Worker): number | null {
  if (a.isThread !== b.isThread) return null;
  if (a.isMain && b.isMain) return Infinity;
  const [alike, hasSameName] = [likeness(a, b), a.name === b.name];
  if (a.isThread && alike === 0 && (!hasSameName || a.isMain !== b.isMain)) return null;
  // A stream's number only breaks a tie, while a thread's name shows its role.
  return alike + (hasSameName ? (a.isThread ? 0.5 : 0.01) : 0);
}

/**
 * Pairs each worker with its counterpart, if it has one. Main threads come first, then the other
 * threads, and then streams.
 */
export function pairWorkers<Each extends Worker>(workers: Each[]): Each[][] {
  const busiest = (run: string): Each[] => {
    const own = workers.filter((each) => each.run === run);
    const kept = new Set(own.toSorted((a, b) => timeOf(b) - timeOf(a)).slice(0, MOST_WORKERS));
    return own.filter((each) => each.isMain || kept.has(each));
  };
  const later = busiest("after");
  const candidates = busiest("before").flatMap((before) =>
    later.flatMap((after) => {
      const score = scoreOf(before, after);
      return score === null ? [] : { pair: [before, after], score };
    }),
  );
  const pairs = new Map<Each, Each[]>();
  for (const { pair } of candidates.sort((a, b) => b.score - a.score || 0)) {
    if (pair.some((each) => pairs.has(each))) continue;
    for (const each of pair) pairs.set(each, pair);
  }
  const order = (pair: Each[]): number =>
    pair.some(({ isMain }) => isMain) ? 0 : pair[0]?.isThread ? 1 : 2;
  return [...new Set(workers.map((each) => pairs.get(each) ?? [each]))].sort(
    (a, b) => order(a) - order(b),
  );
}
