// Keeps an open page up to date. The server answers 204 until the token in #status is old, and then with the whole page.
"use strict";

const REGIONS = "#navigation, #status, #notices, #heading, #summary, #table, #trend, #patch, #evidence, #details, #editor";
const poller = $("#poller");
let timer;
let isRedirected = false;
let askedWhatIf; // the What if form, once it has been sent

function poll() {
  if (document.hidden) schedule();
  else if (poller) htmx.trigger(poller, "poll");
}

function schedule() {
  clearTimeout(timer);
  if (poller) timer = setTimeout(poll, $("#status").dataset.busy ? 700 : 5000);
}

function isEdited(control) {
  if (control.matches("select")) return control.selectedIndex !== Math.max([...control].findIndex((o) => o.defaultSelected), 0);
  return control.type === "checkbox" ? control.checked !== control.defaultChecked : control.value !== control.defaultValue;
}

function hasEdits(editor) {
  return [...editor.querySelectorAll("input, select")].some(isEdited);
}

// A form's hidden fields say what its edits started from, so they must not be updated while it has edits or errors.
function isKept(element) {
  if (element.id === "usage-charts") return Boolean(askedWhatIf?.isConnected);
  if (element.id !== "editor") return element.matches("[data-copied]");
  return element.matches("[data-answered]") || hasEdits(element);
}

// Idiomorph matches by id, so a row gets one from its data-key.
function addIds(root) {
  for (const row of root.querySelectorAll("[data-key]:not([id])")) {
    const list = row.parentElement.closest("[id], [aria-labelledby]");
    row.id = `${list.id || list.getAttribute("aria-labelledby")}/${encodeURIComponent(row.dataset.key)}`;
  }
}

function morphLiveParts(old, fresh) {
  const parts = Map.groupBy(fresh.querySelectorAll("[data-live]"), (part) => part.dataset.live);
  for (const part of old.querySelectorAll("[data-live]")) morph(part, parts.get(part.dataset.live)?.[0] ?? part.cloneNode());
}

// Makes a part of the page equal to a newer copy. What is the same is not touched, so a control keeps its edits.
// Inside an element for which `isKept` is true, only the parts marked data-live are updated.
function morph(region, fresh, isKept = () => false) {
  const changed = new Set();
  const { anchorNode, anchorOffset, focusNode, focusOffset, isCollapsed } = getSelection();
  const selected = String(getSelection());
  addIds(region);
  addIds(fresh);
  Idiomorph.morph(region, fresh, {
    callbacks: {
      beforeNodeMorphed(old, node) {
        if (!(old instanceof Element && isKept(old))) return !old.isEqualNode(node);
        morphLiveParts(old, node);
        return false;
      },
      beforeAttributeUpdated(name, element) {
        if (name === "open" || (name === "class" && element.matches(".htmx-request"))) return false;
        if (element.matches("a, [hx-get], [hx-post]")) changed.add(element);
      },
      afterNodeAdded: (node) => node instanceof Element && changed.add(node),
    },
  });
  // htmx reads an element's address once, and a row that has moved loses its selected text.
  for (const element of changed) htmx.process(element);
  const fits = (node, offset) => node.isConnected && offset <= (node.length ?? node.childNodes.length);
  if (!isCollapsed && selected !== String(getSelection()) && fits(anchorNode, anchorOffset) && fits(focusNode, focusOffset)) {
    getSelection().setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
  }
}

htmx.defineExtension("morph", {
  isInlineSwap: (style) => style === "morph",
  handleSwap(style, target, fragment) {
    if (style === "morph") morph(target, fragment.firstElementChild);
    return style === "morph";
  },
});

function refresh(html) {
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const region of document.querySelectorAll(REGIONS)) {
    const fresh = page.getElementById(region.id);
    // A control ignores its attributes once it has been typed in, even if that was undone.
    if (region.id === "editor" && !isKept(region)) region.querySelector("form")?.reset();
    if (fresh) morph(region, fresh, isKept);
  }
  if (askedWhatIf?.isConnected) htmx.trigger(askedWhatIf, "submit");
  showTicks();
}

on("htmx:configRequest", ({ target, detail }) => {
  if (target === poller) detail.headers["Justright-Seen"] = $("#status").dataset.seen;
  if (target.matches(".what-if")) askedWhatIf = target;
});

on("htmx:beforeSwap", (event) => {
  const { xhr, requestConfig } = event.detail;
  if (requestConfig.elt !== poller) return;
  event.preventDefault();
  // The filters may have changed while the poll was under way. A filter that can't be used gives a whole page with 400.
  if ([200, 400].includes(xhr.status) && xhr.responseURL === location.href.split("#")[0]) refresh(xhr.response);
});

on("htmx:afterSwap", ({ detail }) => detail.target.id === "editor" && detail.target.setAttribute("data-answered", ""));

on("htmx:beforeSend", ({ target, detail: { xhr } }) => {
  if (!poller) return;
  const { dataset } = $("#status");
  const seen = dataset.seen;
  xhr.addEventListener("loadend", () => {
    if (target === poller) {
      $("#offline").hidden = [200, 204, 400, 404].includes(xhr.status);
      $("#gone").hidden = xhr.status !== 404;
      schedule();
    } else if (dataset.seen !== seen) {
      dataset.seen = ""; // a slow answer may have put old rows over newer ones
    }
  });
});

on("htmx:afterRequest", ({ detail }) => detail.requestConfig.verb === "post" && setTimeout(poll));
on("visibilitychange", poll);

// Back brings a settings form afresh, since a restored field could undo someone else's change. So leaving asks first.
on("htmx:beforeOnLoad", ({ detail }) => (isRedirected ||= Boolean(detail.xhr.getResponseHeader("HX-Redirect"))));
addEventListener("beforeunload", (event) => {
  if (!isRedirected && $("#editor") && isKept($("#editor"))) event.preventDefault();
});

schedule();
