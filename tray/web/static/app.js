// The server draws every screen. The scripts only keep it fresh, send its forms and count down.
import { startClocks } from "./clock.js";
import { handleForms } from "./forms.js";
import { refresh, startPolling } from "./live.js";

handleForms();
startPolling();
startClocks();

// A search box narrows the screen as it is typed in.
document.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLInputElement && target.type === "search") {
    history.replaceState(null, "", "?" + new URLSearchParams({ [target.name]: target.value }));
    refresh();
  }
});
