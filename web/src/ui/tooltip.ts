import { type Child, el, fill } from "./dom";
import { splitName } from "./format";

const GAP = 14;
const LONGEST_TITLE = 300;
const tip = el("div", { class: "tooltip", role: "tooltip", hidden: true });

export function showTooltip(event: MouseEvent, title: string, ...lines: Child[]): void {
  const [head, rest] = splitName(title);
  const name = head.length > LONGEST_TITLE ? `${head.slice(0, LONGEST_TITLE)}…` : head;
  const below = [rest, ...lines].map((line) => line && el("div", {}, line));
  fill(tip, el("strong", {}, name), ...below);
  if (!tip.isConnected) document.body.append(tip);
  tip.hidden = false;
  const { width, height } = tip.getBoundingClientRect();
  const fitsBelow = event.clientY + GAP + height < innerHeight;
  const x = Math.max(Math.min(event.clientX + GAP, innerWidth - width - GAP), 0);
  const y = Math.max(fitsBelow ? event.clientY + GAP : event.clientY - GAP - height, 0);
  tip.style.translate = `${x}px ${y}px`;
}

export function hideTooltip(): void {
  tip.hidden = true;
}
