// Try a text, with a task or with labels written on the spot, and correct the answer.

import { labelLink, link } from "./address.js";
import { drawPrediction } from "./answer.js";
import { ask, server } from "./api.js";
import { loader, shortList } from "./controls.js";
import { curlPanel } from "./curl.js";
import { afterPause, checkbox, column, el, fill, hint, option, panel, row } from "./dom.js";
import { drafted } from "./drafts.js";
import { inlineLabels } from "./inline.js";
import { counted } from "./phrases.js";

const OPENING_TEXT = "My package was due Monday but nothing came";
const WAITING = "Classifying… A large task takes a while the first time.";
const SCORES_SHOWN = 6;
const OPTIONS = [
  ["use_names", "Use label names", true],
  ["multi_label", "Several labels", false],
  ["abstain", "None may fit", false],
];

export function tryView(task) {
  // Where unsure texts are kept for review, neither a sample nor half a sentence should be sent.
  const isKept = task?.isEditable && server.keepUnsure > 0;
  const text = el("textarea", { id: "text", dir: "auto", value: isKept ? "" : OPENING_TEXT });
  drafted(`text/${task?.name ?? ""}`, text);
  const boxes = OPTIONS.map(([name, , usually]) => {
    const defaultChecked = task?.settings[name] ?? usually;
    return drafted(`${name}/${task?.name ?? ""}`, checkbox({ name, defaultChecked }));
  });
  const isSeveral = () => boxes.find(({ name }) => name === "multi_label").checked;
  const result = el("div.column", { id: "result" }, el("div.panel", hint(WAITING)));
  const curl = curlPanel();
  const classify = loader(result, answer);
  const classifySoon = afterPause(classify);
  const onInput = (event) => {
    classify.expire();
    if (!isKept || event.target !== text) return classifySoon();
    fill(result, el("div.panel", hint("Press Enter to classify it."))).ariaBusy = false;
  };
  const labels = task ? taskLabels(task, text) : inlineLabels(onInput);

  async function answer(signal) {
    const asked = text.value;
    curl.node.hidden = true;
    if (!asked.trim()) return el("div.panel", hint("Type a text to see which label it gets."));
    const body = { texts: [asked], ...labels.forRequest() };
    for (const box of boxes) if (box.checked !== box.defaultChecked) body[box.name] = box.checked;
    if (task || body.labels.length > SCORES_SHOWN) body.top_k = SCORES_SHOWN;
    body.explain = true;
    const route = task || body.examples ? "v1/episodic" : "v1/zero-shot";
    curl.show(route, body);
    const { predictions } = await ask(route, { body, signal });
    const teach = (label, isTyped) => labels.teach(asked, label, isSeveral(), isTyped);
    return drawPrediction(predictions[0], labels.teach && teach);
  }

  const onsubmit = (event) => {
    event.preventDefault();
    classify();
  };
  text.onkeydown = (event) => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) onsubmit(event);
  };
  const question = el(
    "form.panel",
    { onsubmit, oninput: onInput },
    el("h2", el("label", { htmlFor: "text" }, "Text to classify")),
    text,
    row(
      boxes.map((box, index) => option(OPTIONS[index][1], box)),
      el("button.primary.end", "Classify"),
    ),
  );
  const refresh = () => {
    labels.refresh?.();
    classify();
  };
  refresh();
  const side = column(labels.node, curl.node);
  return { node: el("div.split", column(question, result), side), refresh };
}

/** What `inlineLabels` is, for a task. */
function taskLabels(task, field) {
  const list = el("div.stack");
  const line = ({ name, examples }) =>
    el("li.pair", labelLink(task, name), el("span.number", counted(examples, "example")));

  function refresh() {
    if (server.access !== "open") return fill(list, hint("Only an admin can see them."));
    if (task.labels.length) return fill(list, shortList(task.labels, line, 12));
    fill(list, hint("None yet. ", link({ task: task.name, view: "labels" }, "Add some.")));
  }

  async function teach(text, label, isSeveral, isTyped) {
    const names = isTyped ? await task.labelsIn(label) : [label];
    await task.teach(text, names, { isSeveral, note: "Corrected an answer" });
    if (field.value === text) field.forget();
  }

  return {
    node: panel(`Labels of ${task.name}`, list),
    forRequest: () => ({ task: task.name }),
    teach: task.isEditable && teach,
    refresh,
  };
}
