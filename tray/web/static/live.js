import { tick } from "./clock.js";
import { morph } from "./morph.js";

const pause = 1500;
const patience = 20_000;

let latest = 0;
let failures = 0;
let aimedAt = -Infinity;

/** @param {string} html */
export function parse(html) {
  return new DOMParser().parseFromString(html, "text/html");
}

/**
 * Draws the parts that have data-live anew. A screen that is not live, such as a preview, has only the top bar redrawn.
 * @param {boolean} unasked whether it may be put off
 */
export async function refresh(unasked = false) {
  if (stopped()) return;
  const mine = ++latest;
  let html;
  try {
    const address = document.querySelector("main[data-live]") ? location.href : "bar";
    const response = await fetch(address, { signal: AbortSignal.timeout(patience) });
    if (!response.ok && response.status !== 404) throw new Error("that is no screen");
    html = await response.text();
    failures = 0;
  } catch {
    if (++failures >= 2) stop();
    return;
  }
  // A button must not be swapped for another as the user goes to press it.
  if (mine !== latest || (unasked && performance.now() - aimedAt < 1000)) return;

  const fresh = parse(html);
  const focused = document.activeElement;
  const section = focused?.closest("section");
  for (const part of document.querySelectorAll("[data-live]")) {
    const twin = fresh.getElementById(part.id);
    if (twin) morph(part, twin);
  }
  tick();
  if (focused && !focused.isConnected) (section?.isConnected ? section : document.querySelector("main"))?.focus({ preventScroll: true });
}

const stopped = () => document.body.classList.contains("stopped");

// What is on the screen may be wrong from now on, so it goes.
function stop() {
  document.querySelector("dialog")?.close();
  document.body.classList.add("stopped");
  document.title = "Stopped · mcp-sandbox";
  document.getElementById("stopped-title")?.focus();
}

/** Asks only while the page is in sight, which is how its server knows that it is in use. */
export async function startPolling() {
  document.addEventListener("visibilitychange", () => document.hidden || refresh());
  document.addEventListener("pointermove", ({ target }) => {
    if (target instanceof Element && target.closest("button")) aimedAt = performance.now();
  });
  while (!stopped()) {
    await new Promise((wake) => setTimeout(wake, pause));
    if (!document.hidden) await refresh(true);
  }
}
