/** The types of the server's responses. docs/reference/viewer.md describes the routes. */

/** An integer beyond 2^53 comes as a string. */
export type Value = number | string | null;
export type Fields = Record<string, Value | undefined>;
export type Argument = [key: string, value: Value];

export type ColumnStyle =
  | "plain"
  | "count"
  | "measure"
  | "duration"
  | "instant"
  | "percent"
  | "bytes"
  | "name"
  | "function"
  | "path"
  | "prose"
  | "depth";

export interface Column {
  name: string;
  style: ColumnStyle;
  /** Set if this column starts a new section of a details page. It is the section's title. */
  section?: string;
}

/** Identifies the subject of a table row. Fields that don't apply to the row are absent. */
export interface Identity {
  /** Set if the row is a single event. */
  table?: LaneTable;
  source?: number;
  process?: number;
  device?: number;
  stream?: number;
  model?: number;
  duration_ns?: number | null;
  /** Identifies a kernel's page. */
  shape?: number;
}

/** Where a link into the timeline leads. */
export interface Target extends Identity {
  start_ns: number;
  label?: Value | undefined;
  /** Whether the target's process stands for its whole rank. */
  isOfRank?: boolean;
}

export interface Table {
  columns: Column[];
  rows: Value[][];
  has_more: boolean;
  /** Why the table has no rows. */
  why_empty?: string;
  /** One for each row, in a table whose rows link somewhere. */
  identities?: (Identity | null)[];
  /** For a call tree: the total weight of all samples, including those that have no row. */
  total?: number;
  /** The kind of samples that the table adds up. */
  kind?: string;
  unit?: string | null;
  /** For a comparison: the reasons why it may mislead. */
  defects?: string[];
  warnings: string[];
}

export interface Source {
  source: number;
  host: string | null;
  rank: number | null;
  command: string | null;
  origin: string | null;
  complete: number;
  exit_status: number | null;
  start_ns: number;
  end_ns: number;
}

export interface Process {
  source: number;
  process: number;
  pid: number | null;
  rank: number | null;
  command: string | null;
  start_ns: number | null;
  end_ns: number | null;
}

export interface Thread {
  process: number | null;
  pid: number | null;
  tid: number | null;
  name: string | null;
}

export interface Device {
  source: number;
  device: number | null;
  name: string | null;
}

export type LaneTable =
  | "samples"
  | "thread_states"
  | "ranges"
  | "calls"
  | "kernels"
  | "transfers"
  | "counters"
  | "iterations";

/**
 * The columns whose values all events of a lane share. Which columns are present depends on the
 * lane's table.
 */
export interface LaneIdentity {
  table: LaneTable;
  source: number;
  process: number | null;
  tid?: number | null;
  device?: number | null;
  stream?: number | null;
  model?: number | null;
  depth?: number | null;
  kind?: string | null;
  state?: string | null;
  domain?: string | null;
  style?: string | null;
  api?: string | null;
  name?: string | null;
  unit?: string | null;
}

export interface LaneFacts extends LaneIdentity {
  is_unfinished: number;
  count: number;
  start_ns: number;
  end_ns: number;
  total_ns: number;
  low?: number | null;
  high?: number | null;
  has_every_poll?: number;
}

/** A span of time in which a source's events were lost. The gaps of one source may overlap. */
export interface Gap {
  source: number;
  /**
   * Set if only this process's device work is missing, because the process's own profiler was using
   * CUPTI.
   */
  process: number | null;
  start_ns: number;
  end_ns: number;
}

export interface Description {
  version: number;
  title: string;
  /** The report to compare with. */
  baseline: string | null;
  /** The list of ranks that the server was limited to. */
  ranks: string | null;
  /**
   * The summaries of `stats -r`. A summary that has a `grouping`, such as "by function", adds up
   * the chosen kind of samples.
   */
  reports: { name: string; title: string; help: string; grouping: string | null }[];
  tables: { name: string; is_empty: number; columns: string[] }[];
  sources: Source[];
  processes: Process[];
  threads: Thread[];
  devices: Device[];
  gaps: Gap[];
  lanes: LaneFacts[];
  warnings: string[];
}

export interface PackedLane {
  lane: number;
  bucket_ns: number;
  cells: Value[];
  correlations?: Value[];
  /**
   * Indexes into `args`, counting from 1. 0 means no arguments, and -1 means that the page had no
   * room for them.
   */
  arg_sets?: number[];
}

export interface PackedCells {
  lanes: PackedLane[];
  is_coarser: boolean;
  calls: number[];
  names: string[];
  args?: Argument[][];
  warnings: string[];
}

export interface Span {
  from: number;
  to: number;
}

export interface Filter {
  from?: number | null;
  to?: number | null;
  pid?: number | null;
  tid?: number | null;
  /** A list, such as "0-3,8". */
  rank?: string | null;
  process?: number | null;
  kind?: string | null;
}

/** One event of the timeline. */
export interface EventPlace extends LaneIdentity {
  start_ns: number;
  duration_ns: number | null;
  /** The event's name, which distinguishes it from others in its lane with the same times. */
  label?: string | null;
  /** Breaks ties between search matches that have the same start time. */
  place?: number;
}
