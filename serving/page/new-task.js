// Makes a task, from a paste, from a file, or from the labels written on the page.

import { go } from "./address.js";
import { Failure, call } from "./api.js";
import { form } from "./controls.js";
import { el, field, hint, panel } from "./dom.js";
import { drafted } from "./drafts.js";
import { importer } from "./importer.js";
import { announce } from "./notice.js";
import { named } from "./phrases.js";
import { taskNamed } from "./task.js";

const nameField = (properties) =>
  drafted("task-name", el("input.grow", { maxLength: 64, ...properties }));

async function create(input, content) {
  const name = input.value.trim().replace(/\s+/g, "-");
  if (!/^[\p{L}\p{N}_][\p{L}\p{N}_.-]*$/u.test(name)) {
    input.focus();
    throw new Failure("Give the task a name, of letters, digits and dashes.");
  }
  try {
    const body = { ...content, note: "Made on the page" };
    await call(taskNamed(name).route, { method: "PUT", body });
  } catch (error) {
    if (error.status !== 409) throw error;
    input.select();
    throw new Failure(`There is a task ${named(name)} already. Choose another name.`);
  }
  input.forget();
  taskNamed(name).actions = [];
  announce(`Made the task ${named(name)}.`);
  go({ task: name });
}

export function saveAsTask(placeholder, verb, content) {
  const name = nameField({ ariaLabel: "Task name", placeholder });
  return form(() => create(name, content()), name, el("button", verb));
}

export function newTaskView() {
  const name = nameField({ placeholder: "support-tickets" });
  const use = ({ rows, labels }) => create(name, { examples: rows, labels });
  const node = panel(
    "New task",
    hint("A task is a set of labels with their examples. A few examples of each is a good start."),
    field("Task name", name),
    importer({ draft: "new", labelled: true, verb: "Make the task", use }).node,
  );
  return { node: el("div.narrow", node) };
}
