/** Formats numbers and names for display. */
import type { Column, ColumnStyle, Value } from "../api/types";

const TIME_UNITS: [number, string][] = [
  [1e9, "s"],
  [1e6, "ms"],
  [1e3, "µs"],
  [1, "ns"],
];
const BYTE_UNITS: [number, string][] = [
  [1e12, "TB"],
  [1e9, "GB"],
  [1e6, "MB"],
  [1e3, "kB"],
  [1, "B"],
];
const UNIT_SUFFIX = /_(ns|percent|bytes|weight)$/;
const COUNT_FORMAT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });

export function count(value: number): string {
  return COUNT_FORMAT.format(value);
}

export function quantity(value: number, one: string, several = `${one}s`): string {
  return `${count(value)} ${value === 1 ? one : several}`;
}

export function measure(value: number): string {
  if (Math.abs(value) >= 99.95 || Number.isInteger(value)) return count(Math.round(value));
  return value.toPrecision(3);
}

function scaled(value: number, units: [number, string][]): string {
  const [size, unit] = units.find(([least]) => Math.abs(value) >= least * 0.9995) ?? [1, ""];
  if (size === 1) return `${Math.round(value)} ${units.at(-1)?.[1] ?? ""}`;
  const part = value / size;
  return `${Math.abs(part) >= 99.95 ? count(Math.round(part)) : part.toPrecision(3)} ${unit}`;
}

export function duration(ns: number): string {
  const seconds = Math.round(ns / 1e9);
  const minutes = Math.floor(seconds / 60);
  if (seconds < 1000) return scaled(ns, TIME_UNITS);
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/**
 * Formats a time as seconds from the start, with enough digits to distinguish times that are `step`
 * apart.
 */
export function instant(ns: number, step: number): string {
  const needed = Math.min(Math.max(9 - Math.floor(Math.log10(step) + 1e-9), 0), 9);
  const digits = needed > 3 ? Math.ceil(needed / 3) * 3 : needed;
  const [whole, fraction] = (ns / 1e9).toFixed(digits).split(".");
  return `${whole}${fraction ? "." : ""}${fraction?.replace(/\d{3}(?=\d)/g, "$&\u202f") ?? ""} s`;
}

export function percent(value: number): string {
  return `${value.toFixed(1)}%`;
}

export function reading(value: number, unit: string | null | undefined): string {
  if (unit === "B") return scaled(value, BYTE_UNITS);
  if (unit === "%") return `${measure(value)}%`;
  if (unit === "C") return `${measure(value)} °C`;
  return unit && unit !== "count" ? `${measure(value)} ${unit}` : measure(value);
}

const RATE_UNITS: [number, string][] = [
  [1e15, "P"],
  [1e12, "T"],
  [1e9, "G"],
  [1e6, "M"],
  [1e3, "k"],
  [1, ""],
];

/** Formats a number like "1.50 G". */
export function magnitude(value: number): string {
  return scaled(value, RATE_UNITS).trim();
}

export function cellText(value: Value | undefined, style: ColumnStyle): string {
  if (typeof value !== "number") return value ?? "–";
  switch (style) {
    case "count":
      return count(value);
    case "measure":
      return measure(value);
    case "duration":
      return duration(value);
    case "instant":
      return instant(value, 1000);
    case "percent":
      return percent(value);
    case "bytes":
      return scaled(value, BYTE_UNITS);
    default:
      return `${value}`;
  }
}

export function heading({ name, style }: Column): string {
  if (style === "percent") return `${name.replace(UNIT_SUFFIX, "").replaceAll("_", " ")} %`;
  const hasUnit = style === "duration" || style === "instant" || style === "bytes";
  return (hasUnit ? name.replace(UNIT_SUFFIX, "") : name).replaceAll("_", " ");
}

/**
 * Removes a long C++ name's return type, and splits the rest before its template arguments or
 * parameters.
 */
export function splitName(name: string, longestKept = 48): [head: string, rest: string] {
  const isSignature = /^[\w(:].*(\)( const)?|>)$/.test(name) && !name.includes("/");
  if (name.length <= longestKept || !isSignature) return [name, ""];
  const text = name.replaceAll("(anonymous namespace)::", "").replace(/ const$/, "");
  let [head, restAt, depth] = ["", text.length, 0];
  for (const { 0: token, index } of text.matchAll(/operator(?:\(\)|[<>=-]+| )|[<>()]|[^<>()]/g)) {
    const isInert =
      depth === 0 && token === " " && /^ (<|const\b)/.test(text.slice(index, index + 7));
    if (isInert) continue;
    if (token === "<" || token === "(") restAt = depth++ === 0 ? Math.min(restAt, index) : restAt;
    else if (token === ">" || token === ")") depth = Math.max(depth - 1, 0);
    else if (depth === 0) [head, restAt] = [token === " " ? "" : head + token, text.length];
  }
  return head ? [head, text.slice(restAt)] : [name, ""];
}
