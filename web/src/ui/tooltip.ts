import { type Child, el, fill } from "./dom";

const GAP = 14;
const tip = el("div", { class: "tooltip", role: "tooltip", hidden: true });

export function showTooltip(event: MouseEvent, title: string, ...lines: Child[]): void {
  const longestTitle = 400;
  const name = title.length > longestTitle ? `${title.slice(0, longestTitle)}…` : title;
  fill(tip, el("strong", {}, name), ...lines.map((line) => line && el("div", {}, line)));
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
