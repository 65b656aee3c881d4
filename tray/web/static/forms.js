import { parse, refresh } from "./live.js";

/**
 * The server's answer to a form, as in reply.go.
 * @typedef {object} Reply
 * @property {string} [said] what was done
 * @property {string} [failed] why it was not
 * @property {string} [go] the screen to go to
 * @property {string} [ask] the markup of a question
 * @property {string} [preview] markup for the form's own slot
 */

const dialog = /** @type {HTMLDialogElement} */ (document.querySelector("dialog"));
const toast = /** @type {HTMLElement} */ (document.getElementById("toast"));
let fading = 0;
/** @type {HTMLFormElement | null} the form whose question is open */
let asker = null;

export function handleForms() {
  document.addEventListener("submit", (event) => {
    const form = /** @type {HTMLFormElement} */ (event.target);
    event.preventDefault();
    // Enter in a field of a preview means the preview's button, and not the form's first.
    const button = document.activeElement?.closest("[data-slot=preview]")?.querySelector("button") ?? event.submitter;
    if (!form.ariaBusy) send(form, button);
  });
  document.addEventListener("click", ({ target }) => {
    if (!(target instanceof Element)) return;
    if (target.closest("[data-cancel]")) dialog.close();
    if (target.closest("[data-back]")) history.back();
    if (target.closest("[data-dismiss]")) say("", "");
  });
  // A preview is of what was typed before.
  document.addEventListener("input", ({ target }) => {
    if (target instanceof Element && target.closest("[data-previewed]")) slot(target.closest("form"), "preview")?.replaceChildren();
  });
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  const origin = dialog.contains(form) ? asker : form;
  form.ariaBusy = "true";
  button?.classList.add("busy");
  slot(origin, "error")?.replaceChildren();
  // A yes goes with the fields that raised the question, so that no secret need come back in it.
  const fields = [...new Set([form, origin ?? form])].flatMap((each) => [...new FormData(each)]);
  const reply = await post(button?.getAttribute("formaction") ?? form.getAttribute("action") ?? "", fields);
  form.ariaBusy = null;
  button?.classList.remove("busy");
  if (dialog.contains(form)) dialog.close();

  if (reply.go) return location.assign(reply.go);
  if (reply.ask) {
    asker = origin;
    dialog.replaceChildren(...parse(reply.ask).body.childNodes);
    return dialog.showModal();
  }
  if (reply.preview) {
    slot(form, "preview")?.replaceChildren(...parse(reply.preview).body.childNodes);
    return slot(form, "preview")?.querySelector("h2")?.focus();
  }
  const beside = slot(origin, "error");
  if (reply.failed && beside) beside.textContent = reply.failed;
  else say(reply.said ?? "", reply.failed ?? "");
  if (!reply.failed) origin?.reset();
  await refresh();
}

/**
 * @param {string} address
 * @param {[string, FormDataEntryValue][]} fields
 * @returns {Promise<Reply>}
 */
async function post(address, fields) {
  try {
    const body = new URLSearchParams(fields.map(([key, value]) => [key, String(value)]));
    return await (await fetch(address, { method: "POST", body })).json();
  } catch {
    return { failed: "There was no answer, so this may not have been done." };
  }
}

/**
 * @param {Element | null} form
 * @param {"error" | "preview"} name
 */
function slot(form, name) {
  return form?.querySelector(`[data-slot=${name}]`);
}

/**
 * Shows a message at the foot of the window. A failure stays until it is dismissed.
 * @param {string} said
 * @param {string} failed
 */
function say(said, failed) {
  toast.querySelector("[role=status]")?.replaceChildren(said);
  toast.querySelector("[role=alert]")?.replaceChildren(failed);
  toast.className = failed ? "shown failed" : said ? "shown" : "";
  clearTimeout(fading);
  if (said && !failed) fading = setTimeout(() => say("", ""), 10_000);
}
