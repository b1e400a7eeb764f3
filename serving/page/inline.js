// Labels and examples that are written on the page and sent with each request.

import { Failure, server } from "./api.js";
import { button } from "./controls.js";
import { byId, el, fill, hint, panel } from "./dom.js";
import { recall, remember } from "./drafts.js";
import { importer } from "./importer.js";
import { saveAsTask } from "./new-task.js";
import { announce } from "./notice.js";
import { allNamed, counted, named } from "./phrases.js";

const OPENING_CARDS = [
  ["late delivery", "The parcel should have arrived on Friday\nMy order is a week overdue"],
  ["lost parcel", "Tracking says delivered but it is not here\nThe courier cannot find my box"],
  ["billing", "I was charged twice this month\nWhy is my invoice higher than usual?"],
  ["damaged item", ""],
];

// A card is a label's name, and its examples one a line.
const cards = () => recall("labels", OPENING_CARDS);
const oneLine = (text) => text.replace(/\s+/g, " ").trim();

let redraw; // the editor that is showing, which an undo may outlive

function store(changed) {
  remember("labels", changed);
  redraw();
}

/** Undoing gives `undone` the cards as they are by then, so that later typing is kept. */
function change(changed, done, undone) {
  store(changed);
  announce(done, () => {
    store(undone(cards()));
    announce("Undone.");
  });
}

function remove(index) {
  const card = cards()[index];
  const done = `Removed ${card[0].trim() ? named(card[0]) : "a label"}.`;
  change(cards().toSpliced(index, 1), done, (now) => now.toSpliced(index, 0, card));
}

function replace({ labels, rows }) {
  const [before, lines] = [cards(), new Map(labels.map((label) => [label, []]))];
  for (const { text, label } of rows) {
    for (const name of [label].flat()) lines.get(name).push(oneLine(text));
  }
  const changed = [...lines].map(([name, texts]) => [name, texts.join("\n")]);
  const typedSince = (now) => now.filter((card) => !changed.some((it) => `${it}` === `${card}`));
  const done = `Replaced the labels with ${counted(labels.length, "label")}.`;
  change(changed, done, (now) => [...before, ...typedSince(now)]);
}

function teach(text, label, isSeveral) {
  const line = oneLine(text);
  const owners = cards()
    .filter(([, lines]) => lines.split("\n").includes(line))
    .map(([name]) => name.trim());
  const placed = (given, homes) =>
    given.map(([name, lines]) => {
      const others = lines.split("\n").filter((it) => it && it !== line);
      return [name, [...others, ...(homes.includes(name.trim()) ? [line] : [])].join("\n")];
    });
  const homes = [...new Set([...(isSeveral ? owners : []), label])];
  const isNew = !cards().some(([name]) => name.trim() === label);
  const changed = placed(isNew ? [...cards(), [label, ""]] : cards(), homes);
  change(changed, `That text is now an example of ${allNamed(homes)}.`, (now) =>
    placed(now, owners).filter(([name, lines]) => !isNew || name !== label || lines),
  );
}

/** A card with nothing in it yet is left out. */
function forRequest() {
  const [labels, examples] = [new Set(), []];
  for (const [name, lines] of cards()) {
    const [label, texts] = [name.trim(), lines.split("\n").filter((line) => line.trim())];
    if (texts.length && !label) throw new Failure("Some examples have no label. Give it a name.");
    if (label) labels.add(label);
    for (const text of texts) examples.push({ text, label });
  }
  if (!labels.size) throw new Failure("Add a label to choose from.");
  return examples.length ? { labels: [...labels], examples } : { labels: [...labels] };
}

function drawCard([name, lines], index) {
  const [title, prompt] = ["Label name", "Examples, one a line"];
  const onRemove = () => {
    remove(index);
    byId("add").focus();
  };
  return el(
    "li",
    el("input", { value: name, ariaLabel: title, placeholder: title, dir: "auto" }),
    button("×", onRemove, { ariaLabel: "Remove this label" }),
    el("textarea", { value: lines, ariaLabel: prompt, placeholder: prompt, dir: "auto", rows: 1 }),
  );
}

function keepingThem() {
  if (server.access === "open")
    return saveAsTask("Name, to keep these", "Save as a task", forRequest);
  if (server.access !== "off") return null;
  const what = hint("Stored tasks keep labels, measure them and take corrections. ", server.why);
  return el("details", el("summary", "For whoever runs this server"), what);
}

export function inlineLabels(onChange) {
  const list = el("ul", { id: "labels" });
  const draw = () => fill(list, cards().map(drawCard));
  list.oninput = () => {
    const values = (card) => [...card.querySelectorAll("input, textarea")].map((it) => it.value);
    remember("labels", [...list.children].map(values));
    onChange();
  };
  redraw = () => {
    draw();
    if (list.isConnected) onChange();
  };
  const add = () => {
    store([...cards(), ["", ""]]);
    list.lastChild.firstChild.focus();
  };
  const paste = importer({
    draft: "inline",
    labelled: true,
    verb: "Replace the labels",
    use: replace,
  });
  const node = panel(
    "Labels and examples",
    hint("One example a line. A name alone is enough to start."),
    draw(),
    button("Add a label", add, { id: "add" }),
    el("details", { open: paste.hasDraft }, el("summary", "Paste from a spreadsheet"), paste.node),
    keepingThem(),
  );
  return { node, forRequest, teach };
}
