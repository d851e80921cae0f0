// The ticked namespaces, or the workloads ticked for an export.
// They are kept here, because searching and paging take their boxes off the page. The browser must not restore the
// boxes after Back: it would do so by position, and without an event. So the ticks are kept for the tab, by name.
"use strict";

const STORAGE_KEY = `ticks ${location.pathname}`;
const ticked = new Set(earlierTicks());
const TICK_BOX = "#table input:is([form=bulk], [form=export])";
const tickBoxes = () => [...document.querySelectorAll(TICK_BOX)];

function tick(keys, state) {
  for (const key of keys) ticked[state ? "add" : "delete"](key);
  showTicks();
  keepTicks();
}

function earlierTicks() {
  const isNewVisit = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  try {
    return isNewVisit ? [] : JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  } catch {
    return [];
  }
}

function keepTicks() {
  try {
    if (ticked.size) sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...ticked]));
    else sessionStorage.removeItem(STORAGE_KEY);
  } catch {
    // A browser may refuse storage. The page then comes back without ticks.
  }
}

function showTicks() {
  const boxes = tickBoxes();
  for (const box of boxes) box.checked = ticked.has(box.value);
  if ($("#untick")) $("#untick").hidden = !ticked.size;
  if ($("#export-ticked")) $("#export-ticked").textContent = ticked.size ? countOfTicks(boxes) : "All workloads, unless you tick some above";
  if (!$("#tick-all")) return;
  const shown = boxes.filter((box) => box.checked).length;
  $("#tick-all").checked = shown > 0 && shown === boxes.length;
  $("#tick-all").indeterminate = shown > 0 && shown < boxes.length;
  for (const button of document.querySelectorAll("#bulk button")) button.disabled = !ticked.size;
  $("#ticked").textContent = ticked.size ? countOfTicks(boxes) : "Tick several to switch them at once";
}

function countOfTicks(boxes) {
  const unseen = [...ticked].filter((key) => !boxes.some((box) => box.value === key)).map((key) => key.split("/").pop());
  const names = unseen.slice(0, 3).join(", ") + (unseen.length > 3 ? ` and ${unseen.length - 3} more` : "");
  return `${ticked.size} ticked${names && `; not shown here: ${names}`}`;
}

on("change", ({ target }) => {
  if (target.id === "tick-all") tick(tickBoxes().map((box) => box.value), target.checked);
  else if (target.matches(TICK_BOX)) tick([target.value], target.checked);
});

on("click", ({ target }) => target.id === "untick" && tick([...ticked], false));

on("htmx:configRequest", ({ target, detail }) => {
  if (target.id === "bulk") detail.parameters.namespace = [...ticked];
});

on("formdata", ({ target, formData }) => {
  if (target.id !== "export") return;
  formData.delete("workload");
  for (const key of ticked) formData.append("workload", key);
});

on("htmx:afterRequest", ({ detail: { xhr, requestConfig } }) => {
  const switched = requestConfig.formData.has("bulk") && xhr.getResponseHeader("HX-Retarget") === "#toasts";
  tick(switched ? requestConfig.formData.getAll("namespace") : [], false);
});

// A page from the back/forward cache still has its ticks, but a later visit may have stored others.
addEventListener("pageshow", keepTicks);

// Boxes can be ticked before this file has loaded.
tick(tickBoxes().filter((box) => box.checked).map((box) => box.value), true);
