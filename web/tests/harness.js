/** Runs the built kymoprof and a browser as a user would. */
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";

export const SOURCE = fileURLToPath(new URL("../..", import.meta.url));
export const BUILD = resolve(process.env.KYMOPROF_BUILD ?? join(SOURCE, "build"));
export const KYMOPROF = join(BUILD, "bin/kymoprof");

function findProgram(...names) {
  return process.env.PATH.split(delimiter)
    .flatMap((folder) => names.map((name) => join(folder, name)))
    .find(existsSync);
}

export const CHROMIUM = findProgram("chromium", "google-chrome");
export const FIREFOX = findProgram("firefox-esr", "firefox");

export function launchBrowser() {
  return chromium.launch({ executablePath: CHROMIUM, args: ["--disable-background-networking"] });
}

export function kymoprof(...words) {
  return execFileSync(KYMOPROF, words, { encoding: "utf8", stdio: "pipe", maxBuffer: 1 << 28 });
}

export async function serve(...paths) {
  const child = spawn(KYMOPROF, ["view", "--no-browser", ...paths], {
    stdio: ["ignore", "pipe", "ignore"],
  });
  const exited = once(child, "exit");
  const [line] = await Promise.race([once(child.stdout, "data"), exited]);
  if (child.exitCode !== null)
    throw new Error(`kymoprof view ${paths.join(" ")} ended with ${line}`);
  const stop = async () => {
    child.kill();
    return (await exited)[0];
  };
  return { url: `${line}`.trim(), pid: child.pid, stop };
}

/** Waits until nothing is loading, and everything that was loaded is drawn. */
export function settled(page) {
  return page.evaluate(async () => {
    const frame = () => new Promise(requestAnimationFrame);
    const isBusy = () =>
      !document.querySelector("main") ||
      [...document.querySelectorAll('[aria-busy="true"]')].some((each) => each.checkVisibility());
    const deadline = performance.now() + 30_000;
    for (let calm = 0; calm < 2; calm = isBusy() ? 0 : calm + 1) {
      if (performance.now() > deadline) throw new Error("the page is still loading");
      await frame();
    }
  });
}
