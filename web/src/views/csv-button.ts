import type { Table } from "../api/types";
import type { App } from "../app";
import { downloadCsv } from "../ui/csv";
import { button } from "../ui/dom";
import { count } from "../ui/format";
import { messageOf } from "../ui/panel";

const MOST_ROWS = 1_000_000;

/**
 * `load` returns the table to download, which may have more rows than the page shows, and a file
 * name.
 */
export function csvButton(
  app: App,
  load: (limit: number) => Promise<[Table, string]>,
): HTMLButtonElement {
  const download = async (): Promise<void> => {
    element.disabled = true;
    try {
      const [table, name] = await load(MOST_ROWS);
      const cut = `${name}.csv has only the first ${count(table.rows.length)} rows`;
      downloadCsv(table, name);
      if (table.has_more) app.warn([`${cut}. Select a shorter span for the rest.`]);
    } catch (error) {
      app.warn([messageOf(error)]);
    }
    element.disabled = false;
  };
  const element = button("Download CSV", () => void download());
  return element;
}
