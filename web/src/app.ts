import type { Backend } from "./api/backend";
import type { Report } from "./report";
import type { State } from "./state";

/** The state and services that all views share. */
export interface App {
  readonly backend: Backend;
  readonly state: State;
  readonly report: Report;
  /**
   * Increases as the report grows, but seldom enough that the user can read a table between
   * refreshes. It also increases when a lost server answers again.
   */
  readonly tablesVersion: number;
  /** Adds to the notices at the top of the page. */
  warn(warnings: string[]): void;
}

export interface View {
  readonly element: HTMLElement;
  /** Whether the view's current contents depend on the chosen kind of samples. */
  readonly followsKind?: boolean;
  /** Redraws the view from the current state and report. */
  update(): void;
  /** Stops the view's work until the next update. */
  leave(): void;
}
