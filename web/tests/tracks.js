/** Helpers for the tests of the timeline's tracks. */
import { exportHtml, viewerTest } from "./viewer.js";

export const TIMELINE = { view: "timeline" };

/** Tests the served and the exported page. In both cases, `body` gets the original report. */
export function bothForms(name, report, body, options) {
  for (const [form, open] of Object.entries({ served: (path) => path, exported: exportHtml })) {
    viewerTest(
      `${name}, ${form}`,
      () => open(report()),
      (viewer) => body(viewer, report()),
      options,
    );
  }
}

export async function pointAt(viewer, { label, row = 0, height = 18 }, { left, right }, time) {
  const { x, y } = await viewer.pointOn(label, (time - left) / (right - left));
  return { x, y: y + row * height };
}

/** Returns the empty string if there is no tooltip. */
export async function tooltipAt(viewer, track, view, time) {
  const { x, y } = await pointAt(viewer, track, view, time);
  await viewer.page.mouse.move(x, y);
  return viewer.page.evaluate(
    () => document.querySelector(".tooltip:not([hidden])")?.innerText ?? "",
  );
}

/** Returns the tooltips of the visible labels, from the top. Each names the track and its owner. */
export function namesIn(viewer, list = ".labels .tree") {
  return viewer.page.locator(`${list} .label`).evaluateAll((all) => all.map(({ title }) => title));
}

/** Counts the canvas's pixel rows that contain the chosen event's outline. */
export function outlinedRows(viewer) {
  return viewer.page.locator(".plot canvas").evaluate((canvas) => {
    const { width, height } = canvas;
    const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
    const rows = new Set();
    for (let i = 0; i < data.length; i += 4) {
      if (data[i] === 27 && data[i + 1] === 32 && data[i + 2] === 41)
        rows.add(Math.floor(i / 4 / width));
    }
    return rows.size;
  });
}
