/** The rows of `top-down` or `bottom-up`, laid out side by side. */
import type { ColumnStyle, Table, Value } from "../api/types";
import { kindTitle } from "../kinds";
import { hashOf, holdsText } from "../ui/canvas";

export interface Frame {
  name: string;
  module: string;
  /** Identifies the call path. The id is the same in every view of the report. */
  id: string;
  depth: number;
  offset: number;
  total: number;
  self: number;
  /** The frame's row in the table. */
  row: Value[];
  parent: Frame | null;
  children: Frame[];
}

export interface FlameTree {
  root: Frame;
  frames: Frame[];
  /** The style of the tree's amounts. */
  style: ColumnStyle;
  /** Whether calls with little weight were left out. */
  isCut: boolean;
}

/** `widths` matches the name of the column that gives the widths. */
export function buildTree(table: Table, widths = /^total_(ns|weight)/): FlameTree {
  const { columns, rows, kind = "cpu", has_more: isCut } = table;
  const at = (pattern: RegExp): number => columns.findIndex(({ name }) => pattern.test(name));
  const [totalAt, selfAt] = [at(widths), at(/^self_(ns|weight)/)];
  const [depthAt, nameAt, moduleAt] = [at(/^depth/), at(/^function/), at(/^module/)];
  const blank = {
    module: "",
    id: "",
    depth: 0,
    offset: 0,
    total: 0,
    self: 0,
    row: [],
    parent: null,
  };
  const roots = rows.filter((row) => row[depthAt] === 0);
  const total = table.total ?? roots.reduce((sum, row) => sum + Number(row[totalAt]), 0);
  const title = kind === "cpu" ? "All samples" : kindTitle(kind);
  const root: Frame = { ...blank, name: title, total, children: [] };
  const frames = [root];
  const path = [root];
  for (const row of rows) {
    const depth = Number(row[depthAt]) + 1;
    const parent = path[depth - 1] ?? root;
    const before = parent.children.at(-1);
    const [name, module] = [`${row[nameAt] ?? "[unknown]"}`, `${row[moduleAt] ?? ""}`];
    const frame: Frame = {
      name,
      module,
      id: hashOf(`${parent.id} ${name} ${module}`).toString(36),
      depth,
      offset: before ? before.offset + before.total : parent.offset,
      total: Number(row[totalAt]),
      self: Number(row[selfAt]),
      row,
      parent,
      children: [],
    };

    parent.children.push(frame);
    frames.push(frame);
    path[depth] = frame;
  }
  return { root, frames, isCut, style: columns[totalAt]?.style ?? "count" };
}

/**
 * The total weight of the stacks that contain a matching name. Calls that were left out of the tree
 * are not counted.
 */
export function matchingTotal({ frames }: FlameTree, wanted: string): number {
  let [total, matchedDepth] = [0, Infinity];
  for (const frame of frames.slice(1)) {
    if (frame.depth > matchedDepth) continue;
    const matches = holdsText(frame.name, wanted);
    matchedDepth = matches ? frame.depth : Infinity;
    if (matches) total += frame.total;
  }
  return total;
}
