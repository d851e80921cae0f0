// What htmx does not handle: the dialog, failures and copying. Every page also works without JavaScript.
"use strict";

const $ = (selector) => document.querySelector(selector);
const dialog = $("#dialog");
const toasts = $("#toasts");
const on = (name, handler) => document.addEventListener(name, handler, true);
let opener;

// Requests

on("htmx:configRequest", ({ target, detail }) => {
  if (target.id !== "filters") return;
  for (const [name, value] of [...detail.formData]) if (!value) detail.formData.delete(name);
});

on("htmx:beforeSend", ({ target, detail: { xhr, requestConfig } }) => {
  // htmx swaps a response in only if its sender is still in the document. A search or a poll may have removed it.
  xhr.addEventListener("readystatechange", () => {
    if (xhr.readyState !== xhr.DONE || target.isConnected) return;
    $("#senders").append(target);
    xhr.addEventListener("loadend", () => target.remove());
  });
  if (dialog.contains(target)) {
    lockDialog(true, requestConfig.formData.has("confirmed"));
    xhr.addEventListener("loadend", () => lockDialog(false, false));
    requestConfig.fromDialog = true;
  }
});

// Responses. One that has an HX-Retarget header is shown, whatever its status.

function toast(text) {
  const element = $("#failure").content.firstElementChild.cloneNode(true);
  element.querySelector("span").textContent = text;
  toasts.replaceChildren(element);
}

function fade() {
  toasts.querySelectorAll(".success").forEach((shown) => setTimeout(() => shown.remove(), 6000));
}

function resetLists() {
  document.querySelectorAll("form[data-instant]").forEach((form) => form.reset());
}

on("htmx:beforeSwap", ({ detail }) => {
  if (detail.xhr.getResponseHeader("HX-Retarget")) Object.assign(detail, { shouldSwap: true, isError: false });
});

on("htmx:afterRequest", ({ detail: { xhr, requestConfig } }) => {
  const placed = xhr.getResponseHeader("HX-Retarget");
  if (requestConfig.elt.id === "poller") return;
  if (!placed && (xhr.status === 0 || xhr.status >= 400)) {
    const status = `Justright answered ${xhr.status} ${xhr.statusText}. Reload the page, and try again.`;
    toast(xhr.status ? status : "Justright does not answer. Check that it is running, and try again.");
    resetLists();
  } else if (requestConfig.fromDialog && placed !== "#dialog-body") {
    dialog.close();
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
});

// The dialog. A request can't be taken back, so the dialog can't be closed until the response arrives.

function lockDialog(locked, confirmed) {
  dialog.toggleAttribute("data-locked", locked);
  $("#confirmed").hidden = !confirmed;
}

on("keydown", (event) => event.key === "Escape" && dialog.matches("[data-locked]") && event.preventDefault());
dialog.addEventListener("cancel", (event) => dialog.matches("[data-locked]") && event.preventDefault());

dialog.addEventListener("close", () => {
  $("#main").prepend(toasts);
  resetLists();
  // An answer may have replaced the control that opened it.
  if (!opener.isConnected) document.getElementById(opener.id)?.focus({ preventScroll: true });
});

// Controls

async function copy(button) {
  const text = document.getElementById(button.dataset.copy);
  button.toggleAttribute("data-copied", true);
  try {
    await navigator.clipboard.writeText(text.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages that are served over plain HTTP.
    getSelection().selectAllChildren(text);
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl+C";
  }
  setTimeout(() => {
    button.textContent = "Copy";
    button.removeAttribute("data-copied");
  }, 2000);
}

// This avoids a page load, which would lose the ticked rows.
function clearFilters() {
  for (const control of $("#filters").querySelectorAll("input, select")) control.value = "";
  htmx.trigger($("#filters"), "submit");
}

on("click", (event) => {
  const control = event.target.closest("[data-copy], [data-close], [data-dismiss], [data-clear]");
  if (control?.matches("[data-copy]")) copy(control);
  if (control?.matches("[data-dismiss]")) control.closest(".notice").remove();
  if (control?.matches("[data-clear]")) {
    event.preventDefault();
    clearFilters();
  }
  if (control?.matches("[data-close]") && dialog.open) {
    event.preventDefault();
    dialog.close();
  }
});

fade();
