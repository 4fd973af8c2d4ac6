/** Shows coverage. Missing data is listed first and expanded, and the rest is collapsed. */
import { recordsOf } from "../api/backend";
import type { Table } from "../api/types";
import type { Report } from "../report";
import { type Child, el } from "../ui/dom";
import { quantity } from "../ui/format";
import { cure } from "../ui/hints";

const MOST_LINES = 8;
const MOST_NAMED_SOURCES = 4;
const STATUS_WORDS: Record<string, string> = {
  unavailable: "not collected",
  partial: "partly collected",
};

interface Finding {
  collectors: string;
  status: string;
  detail: string;
  sources: number[];
}

/** Ranks with identical coverage share one entry. */
function findingsOf(table: Table): Finding[] {
  const findings = new Map<string, Finding>();
  for (const row of recordsOf(table)) {
    const collectors = `${row.collector ?? ""}`.replaceAll(",", ", ");
    const [status, detail] = [`${row.status}`, `${row.detail ?? ""}`];
    const key = JSON.stringify([collectors, status, detail]);
    const finding = findings.get(key) ?? { collectors, status, detail, sources: [] };
    finding.sources.push(Number(row.source ?? 0));
    findings.set(key, finding);
  }
  return [...findings.values()];
}

function whereOf({ sources }: Finding, report: Report): string {
  if (sources.length === report.facts.sources.length) return "";
  if (sources.length > MOST_NAMED_SOURCES) return `${quantity(sources.length, "source")}: `;
  return `${sources.map((source) => report.sourceName(source)).join(", ")}: `;
}

function listOf(findings: Finding[], report: Report): HTMLElement {
  const lines = findings.flatMap((finding) => [
    el("dt", {}, finding.collectors),
    el("dd", { class: `status ${finding.status}` }, STATUS_WORDS[finding.status] ?? finding.status),
    el("dd", {}, whereOf(finding, report), ...cure(finding.detail)),
  ]);
  return el("dl", { class: "coverage" }, ...lines);
}

function folded(title: string, findings: Finding[], report: Report): Child {
  return (
    findings.length > 0 && el("details", {}, el("summary", {}, title), listOf(findings, report))
  );
}

export function coverageOf(table: Table, report: Report): Child[] {
  const findings = findingsOf(table);
  const lacking = findings.filter(({ status }) => status !== "collected");
  const whole = findings.filter(({ status }) => status === "collected");
  const names = [...new Set(whole.flatMap(({ collectors }) => collectors.split(", ")))].join(", ");
  // Few imports keep every detail, and each import's row says what it left out.
  if (names === "import" && lacking.length === 0) {
    return [
      el("h2", {}, "What was imported"),
      listOf(whole.slice(0, 1), report),
      folded(`${whole.length - 1} more`, whole.slice(1), report),
    ];
  }
  const allWell = names ? "Every collector worked" : "The report tells of no collector";
  return [
    lacking.length > 0
      ? el("h2", { class: "lacking" }, "Missing from this report")
      : el("h2", {}, allWell),
    listOf(lacking.slice(0, MOST_LINES), report),
    folded(`${lacking.length - MOST_LINES} more`, lacking.slice(MOST_LINES), report),
    folded(`Collected: ${names}`, whole, report),
  ];
}
