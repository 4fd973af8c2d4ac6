/** Zooms and pans with W, A, S and D. A tap moves one step, and holding a key moves smoothly. */
import { hasModifier, isTyping } from "../ui/dom";
import type { Viewport } from "./viewport";

/** Keys are matched by position, so that they are the same on every keyboard layout. */
const MOVES: Record<string, { zoom: number; pan: number }> = {
  KeyW: { zoom: -1, pan: 0 },
  KeyS: { zoom: 1, pan: 0 },
  KeyA: { zoom: 0, pan: -1 },
  KeyD: { zoom: 0, pan: 1 },
};
const TAP_SECONDS = 0.1;
const ZOOM_PER_SECOND = 4;
const WIDTHS_PER_SECOND = 1.2;

export function listenToMoveKeys(
  viewport: Pick<Viewport, "zoom" | "pan">,
  anchor: () => number,
  isActive: () => boolean,
): void {
  const held = new Map<string, number>();
  const move = (code: string, seconds: number): void => {
    const { zoom = 0, pan = 0 } = MOVES[code] ?? {};
    if (zoom) viewport.zoom(Math.exp(zoom * ZOOM_PER_SECOND * seconds), anchor());
    else viewport.pan(pan * WIDTHS_PER_SECOND * seconds);
  };
  let isGliding = false;
  const glide = (): void => {
    const now = performance.now() / 1000;
    for (const [code, since] of held) {
      if (now <= since) continue;
      move(code, Math.min(now - since, TAP_SECONDS));
      held.set(code, now);
    }
    isGliding = held.size > 0 && isActive();
    if (isGliding) requestAnimationFrame(glide);
  };
  addEventListener("keydown", (event) => {
    if (!(event.code in MOVES) || !isActive() || isTyping(event) || hasModifier(event)) return;
    event.preventDefault();
    if (held.has(event.code)) return;
    move(event.code, TAP_SECONDS);
    held.set(event.code, performance.now() / 1000 + TAP_SECONDS);
    if (!isGliding) glide();
  });
  addEventListener("keyup", (event) => held.delete(event.code));
  addEventListener("blur", () => held.clear());
}
