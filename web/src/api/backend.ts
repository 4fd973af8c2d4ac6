/** The interface through which the page gets its data, from a server or from an exported file. */
import type { CellsAnswer } from "./cells";
import type {
  Argument,
  Description,
  EventPlace,
  Fields,
  Filter,
  Span,
  Table,
  Target,
  Value,
} from "./types";

export const MOST_LINKS = 200;
export const MOST_ARGUMENTS = 1000;

export interface CellsRequest extends Span {
  lanes: number[];
  /** The widest acceptable bucket, in nanoseconds. */
  bucket: number;
  /** Forces this bucket width, even if that makes the answer slow. */
  exact?: boolean;
  /** Limits the cells to the events that a search for this text finds. */
  text?: string | null;
}

export interface StatsRequest extends Filter {
  report: string;
  limit: number;
  brief?: boolean;
  function?: string | null;
  /** Distinguishes the function from others with the same name. */
  module?: string | null;
}

export interface DiffRequest {
  part: "changes" | "tree" | "iteration";
  limit: number;
  kind?: string | null;
  per_iteration?: boolean;
  /** The numbers of the iterations to align. */
  before?: number | null;
  after?: number | null;
}

export interface SearchRequest {
  text: string;
  from: number;
  place?: number;
  backwards: boolean;
}

export interface Backend {
  /**
   * The filter that an exported page was made with. Null for a server, which can filter and run
   * SQL.
   */
  readonly exportedWith: Filter | null;
  /**
   * Whether the backend can make tables for this kind of samples, assuming that the report has any.
   */
  offersKind(kind: string): boolean;
  /** Resolves to null if `known` is still the latest description. */
  describe(known: Description | null): Promise<Description | null>;
  cells(report: Description, request: CellsRequest, signal?: AbortSignal): Promise<CellsAnswer>;
  stats(request: StatsRequest, signal?: AbortSignal): Promise<Table>;
  diff(request: DiffRequest, signal: AbortSignal): Promise<Table>;
  sql(query: string, span: Span | null, limit: number, signal?: AbortSignal): Promise<Table>;
  search(request: SearchRequest, signal: AbortSignal): Promise<EventPlace | null>;
  /** The total weight of the stacks in which a name contains this text. Null if it is unknown. */
  share(text: string, filter: Filter, signal: AbortSignal): Promise<Value>;
  /** Fetches the event's full row from its table. */
  fields(event: EventPlace, signal: AbortSignal): Promise<Fields | null>;
  /** The arguments in a row's `arg_set`. Null if an exported page had no room for them. */
  args(argSet: Value, signal: AbortSignal): Promise<Argument[] | null>;
  /** For a call, the device work that it launched. For device work, the call that launched it. */
  links(event: EventPlace, correlation: Value, signal: AbortSignal): Promise<EventPlace[]>;
}

export function recordsOf(table: Table): Fields[] {
  return table.rows.map((row) =>
    Object.fromEntries(table.columns.map((column, i) => [column.name, row[i]])),
  );
}

/** Returns where the row at `index` links to in the timeline. Null if the row has no start time. */
export function targetOf(table: Table, index: number): Target | null {
  const [row = {}] = recordsOf({ ...table, rows: table.rows.slice(index, index + 1) });
  const { start_ns: start, duration_ns: duration } = row;
  const identity = table.identities?.[index];
  const isAboutRanks = "rank" in row || "last_rank" in row || row.finding === "straggler";
  if (typeof start !== "number") return null;
  return {
    start_ns: start,
    duration_ns: typeof duration === "number" ? duration : null,
    label: row.kind === "kernel" ? row.name : row.kind,
    isOfRank: isAboutRanks && identity?.table === undefined,
    ...identity,
  };
}
