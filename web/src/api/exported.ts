/** The backend that reads the data that `export --type html` embedded in the page. */
import { isPart } from "../part";
import { caseFold } from "../ui/case-fold";
import type { Backend, CellsRequest, SearchRequest, StatsRequest } from "./backend";
import { MOST_LINKS, recordsOf } from "./backend";
import type { Cell, CellsAnswer, LaneCells } from "./cells";
import { callsOf, coarsen, unpackCells } from "./cells";
import { holdsText } from "../ui/canvas";
import { eventIn, isInstant, laneKey, leadOf, linkedTables } from "./lanes";
import type {
  Argument,
  Description,
  EventPlace,
  Fields,
  Filter,
  LaneFacts,
  PackedCells,
  Table,
  Value,
} from "./types";

interface Exported {
  filter: Filter;
  description: Description;
  cells: PackedCells;
  tables: Record<string, Table>;
  brief_tables: Record<string, Table>;
  /** The tables that add up samples, for each kind other than the one in `tables`. */
  other_kinds: Record<string, Record<string, Table>>;
}

function inView(lane: LaneFacts, cells: Cell[], { from, to }: CellsRequest): Cell[] {
  const lastsOn = lane.is_unfinished === 1;
  const shown = cells.filter((cell) => cell.start <= to && (cell.end >= from || lastsOn));
  const earlier = lane.table === "counters" && cells.findLast((cell) => cell.end < from);
  return earlier ? [earlier, ...shown] : shown;
}

/** Relabels the state "complete", because this page holds only a part of the run. */
function callNothingComplete({ overview, ranks }: Record<string, Table>): void {
  for (const [table, word] of [
    [overview, "a part"],
    [ranks, "ended"],
  ] as const) {
    const at = table?.columns.findIndex(({ name }) => name === "state") ?? -1;
    for (const row of table?.rows ?? []) if (row[at] === "complete") row[at] = word;
  }
}

/**
 * Uses the server's rules: a sample matches by any function in its stack, and a thread state only
 * by its whole name.
 */
function isMatch({ table }: LaneFacts, cell: Cell, wanted: string): boolean {
  if (table === "thread_states") return cell.name === wanted;
  return (
    table !== "counters" &&
    [cell, ...callsOf(cell.call)].some(({ name }) => holdsText(name, wanted))
  );
}

/**
 * Picks one function's callers out of `all`. That table covers every function, or only the heaviest
 * ones if the page had no room for more.
 */
function callersIn(all: Table, callee: string, module: string | null): Table {
  const edges = recordsOf(all);
  const isCut = all.has_more && edges.at(-1)?.function === callee;
  const rows = all.rows.filter((_, i) => {
    const { function: name, function_module: home } = edges[i] ?? {};
    return name === callee && home === (module ?? home);
  });
  const lack =
    "This file holds the callers of only the heaviest functions; `kymoprof view` has all.";
  const warnings = isCut || (all.has_more && rows.length === 0) ? [lack] : [];
  return { ...all, rows, has_more: false, warnings: [...all.warnings, ...warnings] };
}

export class ExportedBackend implements Backend {
  readonly exportedWith: Filter;
  private readonly all: CellsAnswer;

  private constructor(private readonly data: Exported) {
    this.exportedWith = data.filter;
    if (isPart(data.filter)) [data.tables, data.brief_tables].forEach(callNothingComplete);
    this.all = unpackCells(data.cells, data.description.lanes);
  }

  static async unpack(base64: string): Promise<ExportedBackend> {
    const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
    const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new ExportedBackend((await new Response(text).json()) as Exported);
  }

  private *lanesWhere(test: (lane: LaneFacts) => boolean): Generator<[LaneFacts, Cell[]]> {
    for (const [id, lane] of this.data.description.lanes.entries()) {
      if (test(lane)) yield [lane, this.all.byLane.get(id)?.cells ?? []];
    }
  }

  offersKind(kind: string): boolean {
    const { tables, other_kinds: otherKinds } = this.data;
    return Object.hasOwn(otherKinds, kind) || tables["top-down"]?.kind === kind;
  }

  describe(known: Description | null): Promise<Description | null> {
    return Promise.resolve(known ? null : this.data.description);
  }

  cells(report: Description, request: CellsRequest): Promise<CellsAnswer> {
    const bucket = 2 ** Math.floor(Math.log2(request.bucket));
    const wanted = request.text && caseFold(request.text);
    const byLane = new Map<number, LaneCells>();
    for (const id of request.lanes) {
      const [lane, held] = [report.lanes[id], this.all.byLane.get(id)];
      if (!lane || !held) continue;
      const shown = inView(lane, held.cells, request);
      const kept = wanted ? shown.filter((cell) => isMatch(lane, cell, wanted)) : shown;
      const cells = coarsen(kept, bucket, lane);
      byLane.set(id, { bucket: Math.max(bucket, held.bucket), cells });
    }
    return Promise.resolve({ byLane, isCoarser: false, warnings: [] });
  }

  private tableOf({
    report,
    brief,
    kind,
    function: callee,
    module = null,
  }: StatsRequest): Table | undefined {
    const { tables, brief_tables: briefTables, other_kinds: otherKinds } = this.data;
    const held = (kind ? otherKinds[kind] : null) ?? (brief ? briefTables : tables);
    const all = held["all-callers"];
    return callee && all ? callersIn(all, callee, module) : held[report];
  }

  stats(request: StatsRequest): Promise<Table> {
    const { report, limit, kind } = request;
    if (kind && !this.offersKind(kind))
      return Promise.reject(new Error(`This file holds no samples of the kind ${kind}.`));
    const table = this.tableOf(request);
    if (!table) return Promise.reject(new Error(`This page has no table ${report}.`));
    const hasMore = table.has_more || table.rows.length > limit;
    return Promise.resolve({ ...table, rows: table.rows.slice(0, limit), has_more: hasMore });
  }

  diff(): Promise<Table> {
    return Promise.reject(new Error("Comparing needs both reports: run `kymoprof view` on them."));
  }

  sql(): Promise<Table> {
    return Promise.reject(new Error("SQL needs the report itself: run `kymoprof view` on it."));
  }

  search({ text, from, place, backwards }: SearchRequest): Promise<EventPlace | null> {
    const [wanted, sign] = [caseFold(text), backwards ? -1 : 1];
    let best: EventPlace | null = null;
    let id = 0;
    for (const [lane, cells] of this.lanesWhere(() => true)) {
      for (const cell of cells) {
        id++;
        const isAhead = sign * (cell.leadStart - from || id - (place ?? id - sign)) > 0;
        const isNearer: boolean =
          !best || sign * (cell.leadStart - best.start_ns || id - (best.place ?? 0)) < 0;
        if (isAhead && isNearer && isMatch(lane, cell, wanted)) {
          best = { ...leadOf(lane, cell), place: id };
        }
      }
    }
    return Promise.resolve(best);
  }

  share(): Promise<Value> {
    return Promise.resolve(null);
  }

  fields(event: EventPlace): Promise<Fields | null> {
    const { table, start_ns: start, duration_ns: duration } = event;
    const key = laneKey(event);
    for (const [lane, cells] of this.lanesWhere((each) => laneKey(each) === key)) {
      const alike = cells.filter(
        ({ leadStart, leadEnd }) => leadStart === start && leadEnd === start + (duration ?? 0),
      );
      const cell = alike.find(({ name }) => name === event.label) ?? alike[0];
      if (!cell) continue;
      const stack = callsOf(cell.call).map(({ name }) => name.replaceAll(";", ":"));
      return Promise.resolve({
        ...eventIn(lane, start, duration),
        duration_ns: isInstant(event) ? undefined : duration,
        name: cell.name,
        correlation: cell.correlation,
        arg_set: cell.argSet || null,
        value: table === "counters" ? cell.value : null,
        stack: stack.join(";") || null,
      });
    }
    return Promise.resolve(null);
  }

  args(argSet: Value): Promise<Argument[] | null> {
    return Promise.resolve(this.data.cells.args?.[Number(argSet) - 1] ?? null);
  }

  links(event: EventPlace, correlation: Value): Promise<EventPlace[]> {
    const tables = linkedTables(event.table);
    const links: EventPlace[] = [];
    for (const [lane, cells] of this.lanesWhere(
      ({ table, process }) => tables.includes(table) && process === event.process,
    )) {
      for (const cell of cells) {
        if (cell.correlation === correlation) links.push(leadOf(lane, cell));
      }
    }
    return Promise.resolve(links.slice(0, MOST_LINKS));
  }
}
