/**
 * A container whose contents load asynchronously. It also shows the loading, empty and error
 * states.
 */
import type { Table } from "../api/types";
import { button, type Child, el, fill } from "./dom";
import { prose } from "./hints";
import { refill } from "./refill";
import { hideTooltip } from "./tooltip";

/**
 * Matches a message that begins with a file name, which must not be capitalised even if it is a
 * plain word.
 */
const BEGINS_WITH_A_FILE = /^(?!it |there |this |that )\S+ (?:is|has|holds|repeats|comes|ends) /;

export function emptyState(title: string, advice = ""): HTMLElement {
  return el("div", { class: "state" }, el("strong", {}, title), el("p", {}, ...prose(advice)));
}

export function messageOf(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  if (BEGINS_WITH_A_FILE.test(text)) return text;
  return text.replace(/^[a-z](?=[a-z']*(?:[ ,:;]|$))/, (letter) => letter.toUpperCase());
}

/** The notice for a table without rows, with the reason that the server gave. */
export function absenceOf({ why_empty: reason }: Table, title: string): HTMLElement {
  return emptyState(title, reason && `${messageOf(reason)}.`);
}

export function errorState(error: unknown, retry?: () => void): HTMLElement {
  const message = el("p", {}, ...prose(messageOf(error)));
  return el(
    "div",
    { class: "state error", role: "alert" },
    message,
    retry && button("Try again", retry),
  );
}

export function loadingState(): HTMLElement {
  return el("div", { class: "state loading", role: "status" }, "Loading…");
}

export function notes(texts: string[]): Child[] {
  return texts.map((text) => el("p", { class: "note" }, ...prose(messageOf(text))));
}

/** `isRefresh` is true if the panel still shows an answer to the same request. */
type Maker = (signal: AbortSignal, isRefresh: boolean) => Promise<Child[]>;

export class Panel {
  readonly element = el("div", { class: "panel" });
  private readonly outdated = el("p", { class: "note", role: "status" });
  private key: string | null = null;
  private version = 0;
  private work: AbortController | null = null;
  private isWorking = false;
  private hasAnswer = false;
  /**
   * The element that had the focus. It gets the focus back if the next contents reuse it, as they
   * do a chart.
   */
  private focused: Element | null = null;

  /** `onClear` removes whatever an old answer has put outside the panel. */
  constructor(private readonly onClear?: () => void) {}

  /**
   * Does nothing while `request` and `version` stay the same. A newer `version` waits for the
   * current work to finish.
   */
  show(request: unknown, version: number, make: Maker): void {
    const key = JSON.stringify(request);
    if (key === this.key && (version === this.version || this.isWorking)) return;
    const isRefresh = key === this.key && this.hasAnswer;
    const isNew = key !== this.key;
    this.forget();
    const work = new AbortController();
    [this.key, this.version, this.work, this.isWorking] = [key, version, work, true];
    if (isNew) this.clear();
    const retry = (): void => {
      if (isRefresh) this.version = NaN;
      else this.key = null;
      this.show(request, version, make);
    };
    make(work.signal, isRefresh).then(
      (children) => {
        if (work.signal.aborted) return;
        this.hasAnswer = true;
        this.finish(children);
      },
      (error: unknown) => {
        if (work.signal.aborted) return;
        this.finish(isRefresh ? this.withExcuse(error, retry) : [errorState(error, retry)]);
      },
    );
  }

  /**
   * Removes the previous contents, so that they don't appear under the new request's title while it
   * loads.
   */
  private clear(): void {
    const { element } = this;
    if (element.contains(document.activeElement)) this.focused = document.activeElement;
    if (element.matches(":hover")) hideTooltip();
    this.hasAnswer = false;
    element.setAttribute("aria-busy", "true");
    // Keep the height meanwhile, so that the rest of the page does not move.
    if (element.firstChild) element.style.minHeight = `${element.offsetHeight}px`;
    fill(element, element.matches(".panel") && loadingState());
    this.onClear?.();
  }

  /**
   * After a failed refresh, keeps the old contents beside the error, because they were correct a
   * moment ago.
   */
  private withExcuse(error: unknown, retry: () => void): Child[] {
    const { outdated, element } = this;
    const reason = ["This could not be brought up to date. ", ...prose(messageOf(error)), " "];
    fill(outdated, ...reason, button("Try again", retry, { class: "link" }));
    return [outdated, ...[...element.childNodes].filter((child) => child !== outdated)];
  }

  private finish(children: Child[]): void {
    const { element, focused } = this;
    [this.isWorking, this.focused] = [false, null];
    element.removeAttribute("aria-busy");
    element.style.minHeight = "";
    refill(element, ...children);
    if (focused instanceof HTMLElement && document.activeElement === document.body)
      focused.focus({ preventScroll: true });
  }

  stop(): void {
    if (this.isWorking) this.forget();
  }

  /**
   * Also aborts what `make` left running, and makes the next request load even if it is the same.
   */
  forget(): void {
    this.work?.abort();
    [this.key, this.isWorking] = [null, false];
    this.element.removeAttribute("aria-busy");
  }
}
