/**
 * Makes shown like fresh, by the fewest changes. So the focus, typed text and scroll positions stay.
 * @param {Node} shown
 * @param {Node} fresh
 */
export function morph(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element)) {
    shown.nodeValue = fresh.nodeValue;
    return;
  }
  if (inUse(shown)) return;
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  morphChildren(shown, fresh);
}

/**
 * Reports whether an element is the script's to fill, is being sent, or is a text that the user is copying.
 * @param {Element} element
 */
function inUse(element) {
  const selection = getSelection();
  const copying = element.matches("pre") && selection !== null && !selection.isCollapsed && element.contains(selection.anchorNode);
  return copying || element.matches("[data-slot], form[aria-busy]");
}

/**
 * Pairs children by their ids, and those without one in their order.
 * @param {Element} shown
 * @param {Element} fresh
 */
function morphChildren(shown, fresh) {
  const keyOf = (/** @type {Node} */ node) => node.nodeName + (node instanceof Element ? (node.getAttribute("id") ?? "") : "");
  const spare = Map.groupBy([...shown.childNodes], keyOf);
  const wanted = [...fresh.childNodes].map((node) => {
    const twin = spare.get(keyOf(node))?.shift();
    if (twin) morph(twin, node);
    return twin ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();

  let next = shown.firstChild;
  for (const node of wanted) {
    // A node that is moved loses the focus, so the others are moved around it.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else shown.insertBefore(node, next);
  }
}
