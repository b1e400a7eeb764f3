// Controls that act, and regions that wait for the server.

import { el, field, fill } from "./dom.js";
import { drafted } from "./drafts.js";
import { attempt } from "./notice.js";

export const button = (title, action, properties) =>
  el("button", { type: "button", onclick: attempt(action), ...properties }, title);

export const form = (action, ...children) =>
  el("form.row", { onsubmit: attempt(action) }, children);

export const problem = (message) => el("p.problem", { role: "alert" }, message);

export function menu(title, entries, chosen, choose) {
  const options = entries.map(
    ([value, words]) => new Option(words, value, false, value === chosen),
  );
  return field(title, el("select", { onchange: ({ target }) => choose(target.value) }, options));
}

/** A field that suggests the labels that there are, and takes a new name too. */
export function labelField(title, about = "") {
  const names = { ariaLabel: title, placeholder: title };
  const field = el("input.grow", { ...names, dir: "auto" });
  field.setAttribute("list", "label-names");
  drafted(`${location.hash}/${title}/${about}`, field);
  return Object.assign(field, { required: true, pattern: ".*\\S.*", maxLength: 256 });
}

/** Ask for a label, and give its name to `action`. `about` tells apart drafts of one title. */
export function labelForm(title, verb, action, about) {
  const name = labelField(title, about);
  const submit = async () => {
    await action(name.value.trim());
    name.clear();
  };
  return form(submit, name, el("button", verb));
}

/**
 * A function that fills `node` with what `draw(signal)` gives, or with why it failed.
 * Only the latest call is drawn, and what is stale cannot be acted on meanwhile.
 */
export function loader(node, draw) {
  let latest = new AbortController();
  for (const type of ["click", "submit"]) {
    const hold = (event) => {
      if (node.ariaBusy !== "true" || event.target.closest("a")) return;
      event.preventDefault();
      event.stopPropagation();
    };
    node.addEventListener(type, hold, { capture: true });
  }
  const expire = () => {
    latest.abort();
    node.ariaBusy = true;
  };
  const load = async () => {
    expire();
    const { signal } = (latest = new AbortController());
    const drawn = await draw(signal).catch((error) => problem(error.message));
    if (signal.aborted) return;
    fill(node, drawn).ariaBusy = false;
  };
  return Object.assign(load, { expire });
}

/** A list that shows a few of `items`, and more on request. */
export function shortList(items, draw, first = 8) {
  const list = el("ul.lines");
  const extend = (count) => {
    const shown = list.children.length;
    list.append(...items.slice(shown, shown + count).map(draw));
    more.hidden = shown + count >= items.length;
  };
  const more = button("Show more", () => extend(50), { className: "quiet more" });
  extend(first);
  return [list, more];
}
