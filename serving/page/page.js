// Shows the view that the address names. A view gives `{ node, refresh }`.

import { go, here, link } from "./address.js";
import { server } from "./api.js";
import { connect, listTasks } from "./connect.js";
import { loader } from "./controls.js";
import { byId, el, fill } from "./dom.js";
import { historyView } from "./history.js";
import { labelsView } from "./labels.js";
import { newTaskView } from "./new-task.js";
import { dismiss, dismissProblem } from "./notice.js";
import { counted } from "./phrases.js";
import { qualityView } from "./quality.js";
import { reviewView, testsView } from "./review.js";
import { taskNamed } from "./task.js";
import { tryView } from "./try.js";

const VIEWS = new Map([
  ["try", { title: "Try", draw: tryView }],
  ["labels", { title: "Labels", draw: labelsView }],
  ["quality", { title: "Quality", draw: qualityView }],
  ["review", { title: "Review", draw: reviewView, edits: true }],
  ["tests", { title: "Tests", draw: testsView, edits: true }],
  ["history", { title: "History", draw: historyView, edits: true }],
]);

const viewsOf = (task) => [...VIEWS].filter(([, { edits }]) => task.isEditable || !edits);

function drawPicker(chosen = "") {
  const names = [...new Set([...server.tasks, chosen])].filter(Boolean);
  const picker = byId("task");
  fill(
    picker,
    new Option("No task: just try it", ""),
    names.map((it) => new Option(it, it)),
  );
  picker.value = chosen;
  picker.hidden = !names.length;
  byId("new-task").hidden = server.access !== "open";
}

function drawTabs(task, current) {
  const tabs = viewsOf(task).map(([view, { title }]) => {
    const tab = link({ task: task.name, view }, title);
    return Object.assign(tab, { ariaCurrent: view === current ? "page" : null });
  });
  const state = task.isEditable ? `revision ${task.revision}` : "from a file, so read-only";
  const sizes = [counted(task.labels.length, "label"), counted(task.examples, "example"), state];
  fill(byId("tabs"), tabs, el("span.hint", sizes.join(" · "))).hidden = false;
  fill(
    byId("label-names"),
    task.labels.map(({ name }) => new Option(name)),
  );
}

let shown;

async function draw(signal) {
  const place = here();
  const task = place.task && taskNamed(place.task);
  dismissProblem();
  if (shown) shown.onChange = () => {};
  if (shown !== task) byId("tabs").hidden = true;
  shown = task;
  document.title = task ? `${task.name} · backmodel` : "backmodel";
  drawPicker(place.task);
  fill(byId("label-names"));
  if (!task) return (place.view === "new" ? newTaskView : tryView)().node;
  if (server.access !== "open") return tryView(task).node;

  await task.load();
  signal.throwIfAborted();
  const [name, { draw }] = viewsOf(task).find(([it]) => it === place.view) ?? viewsOf(task)[0];
  const { node, refresh } = draw(task, place);
  task.onChange = () => {
    drawTabs(task, name);
    refresh();
  };
  drawTabs(task, name);
  return node;
}

const show = loader(byId("view"), draw);

byId("tabs").addEventListener("click", dismiss);
byId("task").addEventListener("change", ({ target }) => {
  dismiss();
  go({ task: target.value, view: target.value && here().view });
});
addEventListener("hashchange", async () => {
  if (!server.model) return;
  await show();
  scrollTo(0, 0);
  await listTasks();
  drawPicker(here().task);
});
addEventListener("pageshow", ({ persisted }) => persisted && show());

connect(show);
