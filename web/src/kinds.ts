/** The display name of each kind of samples, and the kind that each table adds up. */

/** The kind of samples that attributes a device's idle time to host code. */
export const DEVICE_IDLE = "device-idle";

const TITLES = new Map([
  ["cpu", "CPU time"],
  ["wait", "Waiting time"],
  [DEVICE_IDLE, "Idle devices waited for"],
  ["peak_space", "Heap at its peak"],
  ["inuse_space", "Heap at the end"],
  ["alloc_space", "Bytes allocated"],
  ["alloc_objects", "Allocations"],
]);

/** The tables that always show one kind, whichever kind is chosen. */
export const KIND_OF_TABLE = new Map([
  ["waits", "wait"],
  ["peak", "peak_space"],
  ["leaks", "inuse_space"],
  ["churn", "alloc_objects"],
  ["idle", DEVICE_IDLE],
  ["causes", DEVICE_IDLE],
  ["gaps", DEVICE_IDLE],
]);

export function kindTitle(kind: string): string {
  return TITLES.get(kind) ?? kind;
}

/**
 * Returns the start of a table's title for this kind. The caller appends words such as "by
 * function".
 */
export function amountTitle(kind: string): string {
  if (kind === DEVICE_IDLE) return "Idle time of devices";
  // These are perf's names for CPU time.
  if (/^(cpu|task)-clock\b/.test(kind)) return "CPU time";
  return TITLES.get(kind) ?? `Samples of the kind ${kind},`;
}
