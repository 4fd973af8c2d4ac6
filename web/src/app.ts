import type { Backend } from "./api/backend";
import type { Report } from "./report";
import type { State } from "./state";

/** What all views share. */
export interface App {
  readonly backend: Backend;
  readonly state: State;
  readonly report: Report;
  /** Follows the version of a growing report, but slowly enough to read a table. */
  readonly tablesVersion: number;
  /** Adds to the notices at the top of the page. */
  warn(warnings: string[]): void;
}

export interface View {
  readonly element: HTMLElement;
  /** Shows the state and the report as they are now. */
  update(): void;
  /** Stops its work, until the next update. */
  leave(): void;
}
