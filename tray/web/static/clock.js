/** Fills each element that has data-until with the time that is left until then. */
export function tick() {
  for (const clock of document.querySelectorAll("[data-until]")) {
    const left = Math.max(0, Math.round((Number(clock.getAttribute("data-until")) - Date.now()) / 1000));
    const two = (/** @type {number} */ n) => String(Math.floor(n) % 60).padStart(2, "0");
    clock.textContent = `${Math.floor(left / 3600)}:${two(left / 60)}:${two(left)}`;
  }
}

export function startClocks() {
  tick();
  setInterval(tick, 1000);
}
