import type { Backend, CellsRequest, DiffRequest, SearchRequest, StatsRequest } from "./backend";
import { MOST_ARGUMENTS, MOST_LINKS, recordsOf } from "./backend";
import { type CellsAnswer, unpackCells } from "./cells";
import { eventIn, keyColumns, linkedTables } from "./lanes";
import type {
  Argument,
  Description,
  EventPlace,
  Fields,
  Filter,
  LaneIdentity,
  PackedCells,
  Span,
  Table,
  Value,
} from "./types";

/**
 * How far from a call to search for the work that it launched. The narrowest window is tried first.
 */
const LINK_WINDOWS_NS = [1e8, 3e9, 120e9];
/** In another tool's trace, work may seem to start before its call. */
const CLOCK_SKEW_NS = 1e8;

async function ask<Answer>(route: string, form: object, signal?: AbortSignal): Promise<Answer> {
  const body = new URLSearchParams();
  for (const [name, value] of Object.entries(form) as [string, Value | boolean | undefined][]) {
    if (value === true) body.set(name, "1");
    else if (value !== null && value !== undefined && value !== false) body.set(name, `${value}`);
  }
  let status: number, text: string;
  try {
    const response = await fetch(`api/${route}`, { method: "POST", body, signal: signal ?? null });
    [status, text] = [response.status, await response.text()];
  } catch (cause) {
    signal?.throwIfAborted();
    throw new Error("The server does not answer. Is `kymoprof view` still running?", { cause });
  }
  if (status === 403 || status === 404) throw new Error(text.trim());
  const answer = JSON.parse(text) as { error?: string } | null;
  if (answer?.error) throw new Error(answer.error);
  return answer as Answer;
}

function literal(value: Value | undefined): string {
  return typeof value === "string" ? `'${value.replaceAll("'", "''")}'` : `${value ?? "NULL"}`;
}

export class ServerBackend implements Backend {
  readonly exportedWith = null;

  offersKind(): boolean {
    return true;
  }

  async describe(known: Description | null): Promise<Description | null> {
    const answer = await ask<Description>("report", { version: known?.version });
    return answer.version === known?.version ? null : answer;
  }

  async cells(
    report: Description,
    request: CellsRequest,
    signal?: AbortSignal,
  ): Promise<CellsAnswer> {
    const form = { ...request, lanes: request.lanes.join(), version: report.version };
    return unpackCells(await ask<PackedCells>("cells", form, signal), report.lanes);
  }

  stats(request: StatsRequest, signal?: AbortSignal): Promise<Table> {
    const { module, ...rest } = request;
    return ask(
      "stats",
      module ? { ...rest, function: `${module}!${rest.function}` } : rest,
      signal,
    );
  }

  diff(request: DiffRequest, signal: AbortSignal): Promise<Table> {
    return ask("diff", request, signal);
  }

  sql(query: string, span: Span | null, limit: number, signal?: AbortSignal): Promise<Table> {
    return ask("sql", { query, limit, ...span }, signal);
  }

  search(request: SearchRequest, signal: AbortSignal): Promise<EventPlace | null> {
    return ask("search", request, signal);
  }

  share(text: string, filter: Filter, signal: AbortSignal): Promise<Value> {
    return ask("share", { text, ...filter }, signal);
  }

  async fields(event: EventPlace, signal: AbortSignal): Promise<Fields | null> {
    const terms = keyColumns(event.table).map((key) => `${key} IS ${literal(event[key])}`);
    if (event.table !== "samples" && event.table !== "counters")
      terms.push(`max(duration_ns, 0) IS ${literal(event.duration_ns)}`);
    const query = `SELECT * FROM ${event.table} WHERE ${terms.join(" AND ")}`;
    const instant = { from: event.start_ns, to: event.start_ns + 1 };
    const rows = recordsOf(await this.sql(query, instant, MOST_LINKS, signal));
    return rows.find(({ name }) => name === event.label) ?? rows[0] ?? null;
  }

  async args(argSet: Value, signal: AbortSignal): Promise<Argument[]> {
    const query = `SELECT key, coalesce(text, number) FROM args WHERE arg_set = ${literal(argSet)}`;
    const { rows } = await this.sql(query, null, MOST_ARGUMENTS + 1, signal);
    // An argument set is never empty, so finding no rows means that the report is damaged.
    return rows.length > 0 ? (rows as Argument[]) : [["[lost]", null]];
  }

  async links(event: EventPlace, correlation: Value, signal: AbortSignal): Promise<EventPlace[]> {
    const where = `process IS ${literal(event.process)} AND correlation = ${literal(correlation)}`;
    const links: EventPlace[] = [];
    for (const window of LINK_WINDOWS_NS) {
      const [before, after] =
        event.table === "calls" ? [CLOCK_SKEW_NS, window] : [window, CLOCK_SKEW_NS];
      const span = { from: event.start_ns - before, to: event.start_ns + after };
      for (const table of linkedTables(event.table)) {
        const query = `SELECT * FROM ${table} WHERE ${where} ORDER BY start_ns`;
        for (const row of recordsOf(await this.sql(query, span, MOST_LINKS, signal))) {
          const duration = row.duration_ns === null ? null : Number(row.duration_ns);
          const place = eventIn({ ...row, table } as LaneIdentity, Number(row.start_ns), duration);
          links.push({ ...place, label: `${row.name ?? row.kind ?? ""}` });
        }
      }
      if (links.length > 0) break;
    }
    return links;
  }
}
