// Makes a part of the page equal to a newer copy of it, and touches only what differs. So focus, typed and selected
// text, an open list and scroll positions all stay. Give list items an id or a data-key, or they are matched in order.
"use strict";

// Inside an element for which `isKept` is true, only the parts marked data-live are updated.
function morph(old, fresh, isKept = () => false) {
  if (old instanceof CharacterData) {
    morphText(old, fresh.data);
  } else if (isKept(old)) {
    const parts = Map.groupBy(fresh.querySelectorAll("[data-live]"), keyOf);
    for (const part of old.querySelectorAll("[data-live]")) morph(part, parts.get(keyOf(part))?.[0] ?? part.cloneNode());
  } else if (!old.isEqualNode(fresh)) {
    // htmx reads an element's address once, so it has to process the element again when that changes.
    if (morphAttributes(old, fresh) && old.matches("a, [hx-get], [hx-post]")) htmx.process(old);
    morphChildren(old, fresh, isKept);
  }
}

function morphText(node, text) {
  const before = node.data;
  if (before === text) return;
  const shorter = Math.min(before.length, text.length);
  let [start, end] = [0, 0];
  while (start < shorter && before[start] === text[start]) start++;
  while (start + end < shorter && before.at(-1 - end) === text.at(-1 - end)) end++;
  node.replaceData(start, before.length - start - end, text.slice(start, text.length - end));
}

function morphAttributes(old, fresh) {
  if (old.matches("details")) fresh.toggleAttribute("open", old.open);
  if (old.matches(".htmx-request")) fresh.classList.add("htmx-request");
  const gone = old.getAttributeNames().filter((name) => !fresh.hasAttribute(name));
  const changed = [...fresh.attributes].filter(({ name, value }) => old.getAttribute(name) !== value);
  for (const name of gone) old.removeAttribute(name);
  for (const { name, value } of changed) old.setAttribute(name, value);
  return gone.length + changed.length > 0;
}

function morphChildren(parent, fresh, isKept) {
  const unmatched = Map.groupBy(parent.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [unmatched.get(keyOf(node))?.shift(), node]);
  for (const node of [...unmatched.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const [old, node] of pairs) {
    // An element that is moved loses focus and selection, so what stands in its way is moved instead.
    while (old instanceof Element && old.isConnected && old !== next && (next instanceof Text || isInUse(old))) {
      next = next.nextSibling;
      next.previousSibling.remove();
    }
    if (old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? node, next);
    if (old) morph(old, node, isKept);
    else if (node instanceof Element) htmx.process(node);
  }
}

function keyOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const names = ["id", "data-key", "data-live", node.matches("option") ? "value" : "name"];
  const identifier = names.map((name) => node.getAttribute(name)).find(Boolean);
  return `${node.nodeName} ${identifier ?? [...node.classList].find((name) => !name.startsWith("htmx-"))}`;
}

function isInUse(element) {
  return element.contains(document.activeElement) || getSelection().containsNode(element, true);
}

htmx.defineExtension("morph", {
  isInlineSwap: (style) => style === "morph",
  handleSwap(style, target, fragment) {
    if (style === "morph") morph(target, fragment.firstElementChild);
    return style === "morph";
  },
});
