/** Writes a table as CSV, exactly as `--format csv` does. */
import type { ColumnStyle, Table, Value } from "../api/types";
import { el } from "./dom";

const NUMBER = /^ *[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

function quoted(text: string): string {
  // Escape a cell that begins like a formula, because a spreadsheet would run it. Some spreadsheets
  // trim leading spaces first.
  const safe = /^ *[=+\-@\t\r\n]/.test(text) && !NUMBER.test(text) ? `'${text}` : text;
  return /^$|[,"\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

function field(value: Value, style: ColumnStyle | undefined): string {
  if (typeof value === "number") return style === "percent" ? value.toFixed(2) : `${value}`;
  return value === null ? "" : quoted(value);
}

export function downloadCsv({ columns, rows }: Table, name: string): void {
  const lines = [
    columns.map((column) => quoted(column.name)).join(),
    ...rows.map((row) => row.map((value, i) => field(value, columns[i]?.style)).join() || '""'),
  ];
  const url = URL.createObjectURL(new Blob([`${lines.join("\n")}\n`], { type: "text/csv" }));
  el("a", { href: url, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
