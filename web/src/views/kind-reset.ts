/** The button that undoes a link's choice of a kind of samples. */
import type { App } from "../app";
import { kindTitle } from "../kinds";
import { button } from "../ui/dom";

export class KindReset {
  readonly element = button(null, () => this.reset(), { class: "link" });

  constructor(private readonly app: App) {}

  /**
   * Also clears the function whose callers are shown, because it may have no samples of the other
   * kind.
   */
  private reset(): void {
    const { state } = this.app;
    const table = state.text("function") ? { report: "hotspots", function: null } : {};
    state.set({ kind: null, focus: null, sort: null, ...table });
  }

  update(chosen: string | null | undefined): void {
    const { report, backend } = this.app;
    const hasCpu = report.lanes.some(({ table, kind }) => table === "samples" && kind === "cpu");
    const hasSamples = report.has("samples") || report.has("heap_sites");
    const usual = backend.exportedWith?.kind ?? (hasCpu || !hasSamples ? "cpu" : null);
    const label = `Back to ${usual ? kindTitle(usual) : "the default kind"}`;
    this.element.hidden = !chosen || chosen === usual;
    if (this.element.textContent !== label) this.element.textContent = label;
  }
}
