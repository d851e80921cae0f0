// What htmx leaves to do: polling, the dialog, failures and copying. Every page also works without this file.
"use strict";

const $ = (selector) => document.querySelector(selector);
const dialog = $("#dialog");
const toasts = $("#toasts");
const poller = $("#poller");
const on = (name, handler) => document.addEventListener(name, handler, true);

// Polling. The server answers 204 until the token in #status is out of date, and then with the whole page.

const IN_USE = "details[open], [data-edited], [data-opened], input:focus:not([type=checkbox]), .htmx-request";
const behind = new Set(); // the regions whose news had to wait
let timer;
let opener;

function inUse(region) {
  const selection = getSelection();
  return Boolean(region.querySelector(IN_USE)) || (!selection.isCollapsed && region.contains(selection.anchorNode));
}

function poll() {
  if (document.hidden) schedule();
  else htmx.trigger(poller, "poll");
}

function schedule() {
  clearTimeout(timer);
  if (poller) timer = setTimeout(poll, $("#status").dataset.busy ? 700 : 5000);
}

function notePlace(region) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  const scrolled = [...region.querySelectorAll(".scroll")].map((part) => part.scrollLeft);
  const index = focused ? twins(region, focused).indexOf(focused) : -1;
  return { id: region.id, focused, index, scrolled };
}

function twins(region, element) {
  const alike = (other) => other.id === element.id && other.getAttribute("href") === element.getAttribute("href");
  return [...region.querySelectorAll(element.tagName)].filter(alike);
}

on("htmx:configRequest", ({ target, detail }) => {
  if (target === poller) {
    const caughtUp = [...behind].every((id) => inUse(document.getElementById(id)));
    if (caughtUp) detail.headers["Justright-Seen"] = $("#status").dataset.seen;
  } else if (detail.verb === "get" && target.id === "filters") {
    for (const [name, value] of [...detail.formData]) if (!value) detail.formData.delete(name);
  }
});

on("htmx:oobBeforeSwap", ({ detail }) => {
  const region = detail.target;
  detail.shouldSwap = !inUse(region);
  behind[detail.shouldSwap ? "delete" : "add"](region.id);
  const { id, focused, index, scrolled } = notePlace(region);
  if (!detail.shouldSwap) return;
  queueMicrotask(() => {
    const fresh = document.getElementById(id);
    fresh.querySelectorAll(".scroll").forEach((part, at) => (part.scrollLeft = scrolled[at] ?? 0));
    if (focused && !focused.isConnected) twins(fresh, focused)[index]?.focus({ preventScroll: true });
  });
});

on("input", ({ target }) => {
  if (!target.form?.matches("[data-instant], #bulk")) target.form?.setAttribute("data-edited", "");
});
// Not every browser can tell whether a list is open, so it counts as open from a press until a choice.
for (const [name, opened] of Object.entries({ pointerdown: true, keydown: true, change: false, blur: false })) {
  on(name, ({ target }) => target.tagName === "SELECT" && target.toggleAttribute("data-opened", opened));
}
on("visibilitychange", () => poller && poll());

// Answers. One that names its place is meant to be shown, whatever its status.

function toast(text) {
  const made = $("#failure").content.firstElementChild.cloneNode(true);
  made.querySelector("span").textContent = text;
  toasts.replaceChildren(made);
}

function resetLists() {
  document.querySelectorAll("form[data-instant]").forEach((form) => form.reset());
}

on("htmx:beforeSwap", ({ detail }) => {
  if (detail.xhr.getResponseHeader("HX-Retarget")) Object.assign(detail, { shouldSwap: true, isError: false });
  // The filters may have changed while a poll was under way.
  if (detail.requestConfig.elt === poller && detail.xhr.responseURL !== location.href.split("#")[0]) {
    detail.shouldSwap = false;
  }
});

on("htmx:afterRequest", ({ detail }) => {
  const { xhr, requestConfig } = detail;
  const placed = xhr.getResponseHeader("HX-Retarget");
  if (requestConfig.elt === poller) {
    $("#offline").hidden = xhr.status > 0 && xhr.status < 500;
    $("#gone").hidden = xhr.status !== 404;
    schedule();
  } else if (!placed && (xhr.status === 0 || xhr.status >= 400)) {
    const status = `Justright answered ${xhr.status} ${xhr.statusText}. Reload the page, and try again.`;
    toast(xhr.status ? status : "Justright does not answer. Check that it is running, and try again.");
    resetLists();
  } else if (requestConfig.verb === "post" && placed !== "#dialog-body") {
    dialog.close();
    if (requestConfig.elt.id === "bulk" || requestConfig.formData.has("bulk")) tickAll(false);
    if (poller) setTimeout(poll);
  }
});

on("htmx:afterSwap", ({ detail }) => {
  if (detail.target.id === "dialog-body") {
    toasts.replaceChildren();
    dialog.append(toasts); // all outside a modal dialog is inert
    if (!dialog.open) {
      opener = document.activeElement;
      dialog.showModal();
    }
    dialog.querySelector("[autofocus]")?.focus();
  } else if (detail.target === toasts) {
    fade();
  } else if (detail.target.id === "editor") {
    detail.target.querySelector("[aria-invalid=true], [role=alert]")?.focus();
  }
  countTicks();
});

function fade() {
  toasts.querySelectorAll(".success").forEach((shown) => setTimeout(() => shown.remove(), 6000));
}

dialog.addEventListener("close", () => {
  $("#main").prepend(toasts);
  resetLists();
  // News may have replaced the control that opened it.
  if (!opener.isConnected) twins(document, opener)[0]?.focus({ preventScroll: true });
});

// Controls

function tickAll(ticked) {
  document.querySelectorAll("input[form=bulk], #tick-all").forEach((box) => (box.checked = ticked));
  countTicks();
}

function countTicks() {
  const count = document.querySelectorAll("input[form=bulk]:checked").length;
  if ($("#ticked")) $("#ticked").textContent = count ? `${count} ticked` : "Tick several to switch them at once";
  document.querySelectorAll("#bulk button").forEach((button) => (button.disabled = !count));
}

async function copy(button) {
  const text = document.getElementById(button.dataset.copy);
  button.dataset.label ??= button.textContent;
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages that are served over plain HTTP.
    getSelection().selectAllChildren(text);
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  }
  setTimeout(() => (button.textContent = button.dataset.label), 2000);
}

on("change", ({ target }) => (target.id === "tick-all" ? tickAll(target.checked) : countTicks()));

on("click", (event) => {
  const control = event.target.closest("[data-copy], [data-close], [data-dismiss]");
  if (control?.matches("[data-copy]")) copy(control);
  if (control?.matches("[data-dismiss]")) control.closest(".notice").remove();
  if (control?.matches("[data-close]") && dialog.open) {
    event.preventDefault();
    dialog.close();
  }
});

fade();
countTicks();
schedule();
