/**
 * Drives a stock Firefox over WebDriver BiDi. Playwright's own protocol needs a patched Firefox, and
 * its BiDi client sends commands that Firefox's long-term release lacks.
 */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
// Node has a WebSocket of its own only from version 22 on.
import bundle from "playwright-core/lib/utilsBundle";
import { FIREFOX } from "./harness.js";

/**
 * Under remote control, Firefox turns off updates and telemetry. These stop its remaining requests.
 */
const PREFERENCES = {
  "network.dns.disabled": true,
  "services.settings.server": "data:,",
  "browser.startup.page": 0,
};

async function addressOf(child) {
  for await (const line of createInterface(child.stderr)) {
    const address = /WebDriver BiDi listening on (ws:\S+)/.exec(line)?.[1];
    if (address) return address;
  }
  throw new Error("Firefox ended before it listened");
}

/** Has the part of Playwright's `Page` that `settled` needs. */
export class Firefox {
  /** The page's exceptions and errors on the console. */
  errors = [];
  #waiting = new Map();
  #sent = 0;

  async start() {
    const preferences = Object.entries(PREFERENCES).map(
      (pair) => `user_pref(${pair.map((each) => JSON.stringify(each))});\n`,
    );
    this.profile = mkdtempSync(join(tmpdir(), "kymoprof-firefox-"));
    writeFileSync(join(this.profile, "user.js"), preferences.join(""));
    this.child = spawn(
      FIREFOX,
      ["--headless", "--no-remote", "--profile", this.profile, "--remote-debugging-port", "0"],
      { stdio: ["ignore", "ignore", "pipe"], env: { ...process.env, HOME: this.profile } },
    );
    this.exited = once(this.child, "exit");
    this.socket = new bundle.ws(`${await addressOf(this.child)}/session`);
    this.child.stderr.resume();
    this.socket.on("message", (data) => this.#receive(JSON.parse(data)));
    await once(this.socket, "open");
    await this.#send("session.new", { capabilities: {} });
    await this.#send("session.subscribe", { events: ["log.entryAdded"] });
    ({ context: this.context } = await this.#send("browsingContext.create", { type: "tab" }));
  }

  async close() {
    this.socket?.terminate();
    this.child?.kill();
    await this.exited;
    if (this.profile) rmSync(this.profile, { recursive: true, maxRetries: 10 });
  }

  #receive({ id, type, params, result, message }) {
    if (type === "event" && params.level === "error") this.errors.push(params.text);
    else if (type === "error") this.#waiting.get(id).reject(new Error(message));
    else if (type === "success") this.#waiting.get(id).resolve(result);
  }

  #send(method, params) {
    const id = ++this.#sent;
    this.socket.send(JSON.stringify({ id, method, params }));
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  #act(source) {
    return this.#send("input.performActions", { context: this.context, actions: [source] });
  }

  goto(url) {
    return this.#send("browsingContext.navigate", { context: this.context, url, wait: "complete" });
  }

  async evaluate(body, ...values) {
    const { exceptionDetails, result } = await this.#send("script.evaluate", {
      expression: `(async () => JSON.stringify(await (${body})(...${JSON.stringify(values)}) ?? null))()`,
      target: { context: this.context },
      awaitPromise: true,
    });
    if (exceptionDetails) throw new Error(exceptionDetails.text);
    return JSON.parse(result.value);
  }

  /** Clicks with the mouse on the first element of `selector` that has this text. */
  async click(selector, text = "") {
    const place = (selector, text) => {
      const { x, y, width, height } = [...document.querySelectorAll(selector)]
        .find((each) => each.textContent === text)
        .getBoundingClientRect();
      return { x: Math.round(x + width / 2), y: Math.round(y + height / 2) };
    };
    const move = { type: "pointerMove", ...(await this.evaluate(place, selector, text)) };
    const press = ["pointerDown", "pointerUp"].map((type) => ({ type, button: 0 }));
    await this.#act({ type: "pointer", id: "mouse", actions: [move, ...press] });
  }

  /** A newline in the text presses Enter. */
  type(text) {
    const actions = [...text.replaceAll("\n", "\ue007")].flatMap((value) =>
      ["keyDown", "keyUp"].map((type) => ({ type, value })),
    );
    return this.#act({ type: "key", id: "keyboard", actions });
  }
}
