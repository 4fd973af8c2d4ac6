/** Shows the findings, each with a link to its evidence. */
import { recordsOf, targetOf } from "../api/backend";
import type { Fields, Table, Target } from "../api/types";
import { DEVICE_IDLE } from "../kinds";
import type { State } from "../state";
import { button, type Child, el } from "../ui/dom";
import { duration } from "../ui/format";
import { prose, withNames } from "../ui/hints";
import { notes } from "../ui/panel";

type Link = [label: string, changes: Parameters<State["set"]>[0]];

const IDLE_FLAME: Link = [
  "Flame graph of idle time",
  { view: "flame", kind: DEVICE_IDLE, focus: null },
];
const table = (label: string, report: string): Link => [
  label,
  { view: "tables", report, sort: null },
];

const LINKS: Record<string, Link | undefined> = {
  "starved-device": IDLE_FLAME,
  "tiny-launches": IDLE_FLAME,
  "needless-sync": table("Idle gaps", "gaps"),
  "held-back-work": table("Idle gaps", "gaps"),
  "warm-up": table("Device time by cause", "causes"),
  throttling: table("Throttling", "throttling"),
  "pageable-copies": table("Transfers", "transfers"),
  "exposed-transfers": table("Transfers", "transfers"),
  "exposed-communication": table("Device time", "device-time"),
  "low-occupancy": ["Kernel details", { view: "kernels" }],
  straggler: table("Stragglers", "stragglers"),
  "slow-iterations": table("Extra time of slow iterations", "slow-iterations"),
  "lock-contention": table("Waits for locks", "locks"),
  "memory-growth": table("Memory growth", "growth"),
};

function findingOf(
  finding: Fields,
  target: Target | null,
  shape: number | undefined,
  state: State,
): HTMLElement {
  const saving = finding.saving_ns;
  const link = LINKS[`${finding.finding}`];
  const share = `${Math.round(Number(finding.saving_percent))}% of ${finding.percent_of}`;
  const follow = (): void => state.set({ ...link?.[1], ...(shape && { kernel: shape }) });
  const ownTables = shape ? { details: follow } : {};
  return el(
    "li",
    {},
    el(
      "div",
      { class: "saving" },
      saving !== null && el("b", {}, el("small", {}, "up to "), duration(Number(saving))),
      el("span", { class: "muted" }, saving === null ? "saves no time" : share),
    ),
    el(
      "div",
      {},
      el("h3", {}, `${finding.title}`),
      el("p", {}, ...withNames(`${finding.evidence}`)),
      el("p", { class: "muted" }, ...prose(`${finding.advice}`, ownTables)),
      el(
        "p",
        { class: "links" },
        target && button("Show in the timeline", () => state.reveal(target), { class: "link" }),
        link && button(link[0], follow, { class: "link" }),
      ),
    ),
  );
}

export function findingsOf(answer: Table, state: State): Child[] {
  const findings = recordsOf(answer).map((finding, i) =>
    findingOf(finding, targetOf(answer, i), answer.identities?.[i]?.shape, state),
  );
  const none =
    answer.warnings.length === 0 &&
    el("p", { class: "muted" }, "None of the usual faults stands out.");
  return [
    el("h2", {}, "Findings"),
    findings.length > 0 ? el("ol", { class: "findings" }, ...findings) : none,
    ...notes(answer.warnings),
  ];
}
