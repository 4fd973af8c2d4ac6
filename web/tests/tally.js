/** A reporter for `node --test` that adds its counts to the file of .ci/run. */
import { appendFileSync } from "node:fs";

export default async function* tally(events) {
  const counts = { passed: 0, failed: 0, skipped: 0 };
  for await (const { type, data } of events) {
    if (data.details?.type === "suite") continue;
    if (type === "test:fail") counts.failed++;
    if (type === "test:pass") counts[data.skip ? "skipped" : "passed"]++;
  }
  const { passed, failed, skipped } = counts;
  if (process.env.KYMOPROF_TALLY) {
    appendFileSync(process.env.KYMOPROF_TALLY, `${passed} ${failed} ${skipped}\n`);
  }
  yield `${passed} passed, ${failed} failed, ${skipped} skipped\n`;
}
