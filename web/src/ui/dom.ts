/** Builds elements. Text only ever becomes text nodes, so no name can turn into markup. */

export type Child = Node | string | null | false | undefined;
type Attributes = Record<string, string | number | boolean | null | undefined>;

export function fill(parent: Element, ...children: Child[]): void {
  parent.replaceChildren(...children.filter((child): child is Node | string => Boolean(child)));
}

export function el<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Attributes = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === true) element.setAttribute(name, "");
    else if (value || value === 0) element.setAttribute(name, `${value}`);
  }
  fill(element, ...children);
  return element;
}

export function button(
  label: Child,
  action: () => void,
  attributes: Attributes = {},
): HTMLButtonElement {
  const element = el("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", action);
  return element;
}

export function searchBox(label: string, onInput: (text: string) => void): HTMLInputElement {
  const input = el("input", { type: "search", placeholder: label, "aria-label": label });
  input.spellcheck = false;
  input.addEventListener("input", () => onInput(input.value));
  // Clear the box ourselves. Some browsers don't clear it on Escape, and none does if that key
  // press has moved the focus.
  input.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && input.value) onInput((input.value = ""));
  });
  return input;
}

export function isTyping(event: KeyboardEvent): boolean {
  return event.target instanceof Element && event.target.matches("input, textarea, select");
}

export function hasModifier(event: KeyboardEvent): boolean {
  return event.ctrlKey || event.metaKey || event.altKey;
}

export function pointIn(element: Element, event: MouseEvent): { x: number; y: number } {
  const { left, top } = element.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}

export interface Drag {
  move(x: number, y: number): void;
  /** If `hasMoved` is false, the drag was a click. */
  end(hasMoved: boolean): void;
}

export function onDrag(
  element: HTMLElement,
  begin: (x: number, y: number, event: PointerEvent) => Drag,
): void {
  const slackPixels = 3;
  element.addEventListener("pointerdown", (down) => {
    if (down.button !== 0) return;
    const start = pointIn(element, down);
    const drag = begin(start.x, start.y, down);
    const over = new AbortController();
    let hasMoved = false;
    const move = (event: PointerEvent): void => {
      const { x, y } = pointIn(element, event);
      hasMoved ||= Math.hypot(x - start.x, y - start.y) > slackPixels;
      if (hasMoved) drag.move(x, y);
    };
    const end = (): void => {
      over.abort();
      drag.end(hasMoved);
    };
    element.setPointerCapture(down.pointerId);
    element.addEventListener("pointermove", move, { signal: over.signal });
    element.addEventListener("pointerup", end, { signal: over.signal });
    element.addEventListener("pointercancel", end, { signal: over.signal });
  });
}

/** Whether the element should handle keys: it is on the page, and no dialog covers it. */
export function takesKeys(element: Element): boolean {
  return element.isConnected && !document.querySelector("dialog[open]");
}
