// A task's labels: add, describe, rename, merge and remove them, beside their examples.

import { go, labelLink, link } from "./address.js";
import { Failure } from "./api.js";
import { button, form, labelField, labelForm } from "./controls.js";
import { checkbox, column, el, fill, hint, option, panel, row } from "./dom.js";
import { drafted, forget, recall, remember } from "./drafts.js";
import { examplesPanel } from "./examples.js";
import { taskImporter } from "./importer.js";
import { attempt } from "./notice.js";
import { counted, named, number } from "./phrases.js";

const open = (task, label) => go({ task: task.name, view: "labels", label });

export function labelsView(task, { label }) {
  const [list, editor] = [el("ul.index"), el("div.column")];
  const filter = el("input", {
    type: "search",
    ariaLabel: "Find a label",
    placeholder: "Find a label",
  });
  drafted(`find/${task.name}`, filter);
  const examples = examplesPanel(task, label);
  const adding = !label && task.isEditable && importPanel(task);

  function drawList() {
    const line = (anchor, count, isCurrent) => {
      anchor.ariaCurrent = isCurrent ? "true" : null;
      anchor.append(el("span.number", number(count)));
      return el("li", anchor);
    };
    const wanted = filter.value.trim().toLowerCase();
    const found = task.labels.filter(({ name }) => name.toLowerCase().includes(wanted));
    fill(
      list,
      line(link({ task: task.name, view: "labels" }, "All examples"), task.examples, !label),
      found.map(({ name, examples }) => line(labelLink(task, name), examples, name === label)),
    );
  }

  function refresh() {
    drawList();
    const chosen = task.labels.find(({ name }) => name === label);
    if (chosen) fill(editor, labelPanel(task, chosen));
    else if (label) fill(editor, panel(label, hint("The task has no such label now.")));
    else if (adding) adding.refresh();
    examples.refresh();
  }

  async function add(typed) {
    const [name] = await task.spelled([typed]);
    await task.edit({ labels: [name] }, `Added the label ${named(name)}.`);
    open(task, name);
  }

  filter.oninput = drawList;
  if (adding) fill(editor, adding.node);
  refresh();
  requestAnimationFrame(() => {
    list.scrollTop = list.querySelector("[aria-current]")?.offsetTop - list.clientHeight / 2;
  });
  const index = panel(
    "Labels",
    filter,
    list,
    task.isEditable && labelForm("New label", "Add", add),
  );
  return { node: el("div.split.indexed", index, column(editor, examples.node)), refresh };
}

function importPanel(task) {
  const editOf = ({ rows, labels }) => ({ add: rows, labels });
  const title = "Add examples from a paste or a file";
  return taskImporter(task, { title, labelled: true, editOf });
}

function labelPanel(task, label) {
  if (!task.isEditable) return panel(label.name, label.description && hint(label.description));
  const { name, examples } = label;
  const remove = async () => {
    const done = `Removed ${named(name)} and its ${counted(examples, "example")}.`;
    await task.edit({ remove_labels: [name] }, done);
    open(task);
  };
  return el(
    "section.panel",
    row(
      el("h2", { dir: "auto" }, name),
      button("Remove label", remove, { className: "small end" }),
    ),
    describing(task, label),
    renaming(task, name),
    catchingAll(task, label),
  );
}

function describing(task, { name, description }) {
  const properties = { ariaLabel: "Description", placeholder: "What belongs here?", dir: "auto" };
  const input = el("input.grow", { ...properties, value: description ?? "" });
  drafted(`description/${task.name}/${name}`, input);
  // A draft can outlast the revision that it was begun at, so it remembers what it replaces.
  const key = `described/${task.name}/${name}`;
  const replaces = () => recall(key, description ?? "");
  input.oninput = () => remember(key, replaces());
  const save = async () => {
    const isStale = replaces() !== (description ?? "");
    forget(key);
    if (isStale)
      throw new Failure("Somebody else has changed the description, so nothing was changed.");
    const labels = [{ name, description: input.value.trim() || null }];
    await task.edit({ labels }, `Described ${named(name)}.`);
    input.forget();
  };
  const differs = input.value.trim() !== (description ?? "");
  return [
    form(save, input, el("button", "Describe")),
    differs && hint(description ? `Saved now: ${description}` : "This is not saved yet."),
  ];
}

function catchingAll(task, { name, is_catch_all: checked }) {
  const done = `${named(name)} ${checked ? "no longer" : "now"} takes what fits no other label.`;
  const onclick = attempt(() => task.edit({ labels: [{ name, catch_all: !checked }] }, done));
  return option("Also takes texts that fit no other label", checkbox({ checked, onclick }));
}

function renaming(task, name) {
  const [input, submit] = [
    labelField("Rename or merge into"),
    el("button", "Rename"),
  ];
  const isMerge = (to) => task.has(to) && to !== name;
  input.oninput = () => (submit.textContent = isMerge(input.value.trim()) ? "Merge" : "Rename");
  input.oninput();
  const rename = async () => {
    const [to] = await task.spelled([input.value.trim()], name);
    const done = isMerge(to) ? `Merged ${named(name)} into` : `Renamed ${named(name)} to`;
    await task.edit({ rename: { [name]: to } }, `${done} ${named(to)}.`);
    input.clear();
    open(task, to);
  };
  return form(rename, input, submit);
}
