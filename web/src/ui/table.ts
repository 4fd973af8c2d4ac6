/** A table that sorts by any column. It creates DOM elements only for the rows that are shown. */
import type { Column, ColumnStyle, Table, Value } from "../api/types";
import { caseFold } from "./case-fold";
import { button, type Child, el, fill } from "./dom";
import { cellText, count, heading, splitName } from "./format";
import { cure, prose } from "./hints";
import { refill } from "./refill";

const ROWS_AT_ONCE = 200;
const DEEPEST_INDENT = 60;
const NUMERIC: ColumnStyle[] = ["count", "measure", "duration", "instant", "percent", "bytes"];
/**
 * These columns identify a row's process or module, and come after the table's main text column.
 */
const TRAILING = /^(process|rank|function_module)$/;
const collator = new Intl.Collator("en", { numeric: true });

export interface TableOptions {
  shownCount?: number | undefined;
  /** The column to sort by, with a leading minus for descending order. */
  sort?: string | null;
  onSort?: (sort: string | null) => void;
  /** Shows the columns' names as SQL has them. */
  isRaw?: boolean;
  /** Turns sorting off, for a table whose cells are text that would sort wrongly. */
  isFixed?: boolean;
  rowClass?: (row: Value[]) => string;
  /** Makes a cell a button, by returning the button's action. */
  actionOf?: (column: Column, row: Value[]) => (() => void) | null;
}

function compare(a: Value | undefined, b: Value | undefined, sign: number): number {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  if (typeof a === "number" && typeof b === "number") return sign * (a - b);
  return sign * collator.compare(`${a}`, `${b}`);
}

/** Drops the characters that can't be typed, or that a user easily leaves out. */
function searchable(text: string): string {
  return caseFold(text)
    .replace(/[µμ]/g, "u")
    .replace(/(?<=\d)[,\u202f ](?=\d)/g, "")
    .trim();
}

export class TableView {
  readonly element = el("div", { class: "table" });
  private sort: string | null;
  private wanted = "";
  shownCount: number;
  private readonly headings = new Map<Column, HTMLElement>();
  private readonly texts = new Map<Value[], string>();
  private readonly body = el("tbody");
  private readonly foot = el("div", { class: "table-foot" });

  constructor(
    private readonly table: Table,
    private readonly options: TableOptions = {},
  ) {
    this.sort = options.sort ?? null;
    this.shownCount = options.shownCount ?? ROWS_AT_ONCE;
    for (const column of table.columns.filter(({ style }) => style !== "depth")) {
      const label = options.isRaw
        ? column.name
        : heading(column).replace(/ weight$/, () => ` ${table.unit ?? "weight"}`);
      const sorter = button(label, () => this.sortBy(column), { disabled: options.isFixed });
      this.headings.set(column, el("th", { scope: "col", class: this.classOf(column) }, sorter));
    }
    const head = el("thead", {}, el("tr", {}, ...this.headings.values()));
    fill(this.element, el("table", {}, head, this.body), this.foot);
    this.render();
  }

  /**
   * Keeps the rows in which a cell shows this text, or in which a heading and its value equal it,
   * as in "rank 3".
   */
  narrow(text: string): void {
    this.wanted = searchable(text);
    this.render();
  }

  private holdsWanted(row: Value[]): boolean {
    const shown = [...this.headings.keys()].map((column) => ({
      column,
      value: row[this.table.columns.indexOf(column)],
    }));
    const text =
      this.texts.get(row) ??
      searchable(
        shown
          .map(({ column: { style }, value }) => {
            const full = cellText(value, style);
            return style === "function" ? `${full}\n${splitName(full).join("")}` : full;
          })
          .join("\n"),
      );
    this.texts.set(row, text);
    return (
      text.includes(this.wanted) ||
      shown.some(({ column, value }) => `${column.name} ${value}` === this.wanted)
    );
  }

  private isNumeric(column: Column): boolean {
    const index = this.table.columns.indexOf(column);
    const first = this.table.rows.find((row) => row[index] !== null)?.[index];
    return NUMERIC.includes(column.style) || typeof first === "number";
  }

  private classOf(column: Column): string {
    const last = this.table.columns.findLast(({ name }) => !TRAILING.test(name));
    const role = this.isNumeric(column) ? " numeric" : column === last ? " wide" : "";
    return column.style + role;
  }

  /**
   * Cycles through the column's most useful order, the opposite order, and the table's original
   * order.
   */
  private sortBy(column: Column): void {
    const orders = [column.name, `-${column.name}`];
    if (NUMERIC.includes(column.style) && column.style !== "instant") orders.reverse();
    this.sort = orders[orders.indexOf(this.sort ?? "") + 1] ?? null;
    this.options.onSort?.(this.sort);
    this.render();
  }

  private cell(column: Column, row: Value[], kind: string | null, indent: number): HTMLElement {
    const value = row[this.table.columns.indexOf(column)];
    const full = cellText(value, column.style);
    const [head, rest] = column.style === "function" ? splitName(full) : [full, ""];
    const words =
      column.style === "prose" ? (column.name === "detail" ? cure : prose)(head) : [head];
    const text = el("span", {}, ...words, rest && el("span", { class: "muted" }, rest));
    const action = this.options.actionOf?.(column, row);
    const content: Child = action ? button(text, action, { class: "link" }) : text;
    const title = value === null ? "Not known" : `${value}`;
    const cell = el("td", { class: kind, title }, el("div", {}, content));
    cell.classList.toggle("unknown", value === null);
    if (column.style === "percent") cell.style.setProperty("--share", `${Number(value)}%`);
    if (indent) cell.style.paddingLeft = `${10 + 12 * Math.min(indent, DEEPEST_INDENT)}px`;
    return cell;
  }

  private render(): void {
    const { columns } = this.table;
    const sign = this.sort?.startsWith("-") ? -1 : 1;
    const by = columns.findIndex(({ name }) => name === this.sort?.slice(sign < 0 ? 1 : 0));
    const rows = this.table.rows.filter((row) => !this.wanted || this.holdsWanted(row));
    if (by >= 0) rows.sort((a, b) => compare(a[by], b[by], sign));
    for (const [column, cell] of this.headings) {
      const order = sign < 0 ? "descending" : "ascending";
      cell.setAttribute("aria-sort", column === columns[by] ? order : "none");
    }

    const depthAt = by < 0 ? columns.findIndex(({ style }) => style === "depth") : -1;
    const line = (row: Value[]): HTMLElement => {
      const cells = [...this.headings].map(([column, head]) => {
        const indent = column === columns.at(-1) ? Number(row[depthAt] ?? 0) : 0;
        return this.cell(column, row, head.className, indent);
      });
      return el("tr", { class: this.options.rowClass?.(row) }, ...cells);
    };
    fill(this.body, ...rows.slice(0, this.shownCount).map(line));

    const showMore = (): void => {
      this.shownCount *= 4;
      this.render();
    };
    refill(
      this.foot,
      rows.length > this.shownCount &&
        button(`Show more (${count(this.shownCount)} of ${count(rows.length)} rows)`, showMore),
      rows.length === 0 && this.wanted !== "" && "No row holds that text.",
    );
  }
}
