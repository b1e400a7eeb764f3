// A task's examples or tests, or a label's: search them, add one, and move or remove those ticked.

import { labelLink } from "./address.js";
import { button, form, labelForm, loader, menu } from "./controls.js";
import { afterPause, checkbox, el, hint, option, panel, quoted, row } from "./dom.js";
import { drafted, fingerprint, recall, remember } from "./drafts.js";
import { allNamed, counted, number } from "./phrases.js";
import { labelsOf, moved, textOf } from "./task.js";

const PAGE_SIZE = 50;
const NEARBY = 450; // how far edits may shift a ticked row, for it still to be found
const KINDS = {
  examples: { heading: "Examples", noun: "example", add: "add", remove: "remove" },
  tests: { heading: "Tests", noun: "test", add: "add_tests", remove: "remove_tests" },
};

export function examplesPanel(task, label, kind = "examples") {
  const { heading, noun, ...fields } = KINDS[kind];
  const [title, draft] = [`Search the ${kind}`, `${kind}/${task.name}/${label ?? ""}`];
  const search = el("input", { type: "search", ariaLabel: title, placeholder: title });
  drafted(`search/${draft}`, search);
  const [results, count] = [el("div.stack"), el("span")];
  // Each ticked row, with the query that showed it. A split can draw on several searches or pages.
  let ticked = new Map();
  let tickedAt;
  const load = loader(results, drawPage);
  const shown = recall(`shown/${draft}`, { offset: 0 });

  async function act(edit, done) {
    await task.edit({ ...edit, seen_revision: tickedAt }, done);
    ticked.clear();
    showTicked();
    load();
  }

  const tickedRows = () => [...ticked.values()].map(({ example }) => example);

  async function move(typed) {
    const to = await task.labelsIn(typed);
    const rows = tickedRows().map((example) => moved(example, label, to));
    const done = `Moved ${counted(rows.length, noun)} to ${allNamed(to)}.`;
    return act({ labels: to, [fields.add]: rows }, done);
  }

  function remove() {
    const texts = tickedRows().map(textOf);
    return act({ [fields.remove]: texts }, `Removed ${counted(texts.length, noun)}.`);
  }

  const actions = el(
    "div.row.selection",
    { hidden: true },
    count,
    labelForm("Move to a label, or a new one", "Move", move),
    button("Remove", remove),
  );

  function showTicked() {
    count.textContent = `${number(ticked.size)} ticked`;
    actions.hidden = !ticked.size;
    remember(
      `ticks/${draft}`,
      [...ticked].map(([print, { query }]) => [print, query]),
    );
  }

  function tick(example, query, isTicked) {
    if (isTicked) ticked.set(fingerprint(example), { example, query });
    else ticked.delete(fingerprint(example));
  }

  /** After a reload or an edit. A row that has been moved or removed since is ticked no more. */
  async function findTicked(signal) {
    const [ticks, found, revision] = [new Map(recall(`ticks/${draft}`)), new Map(), task.revision];
    for (const asked of new Set([...ticks.values()].map((it) => JSON.stringify(it)))) {
      const query = JSON.parse(asked);
      const around = { offset: Math.max(query.offset - NEARBY, 0), limit: PAGE_SIZE + 2 * NEARBY };
      for (const example of (await task.rows({ ...query, ...around }, signal)).examples)
        found.set(fingerprint(example), { example, query });
    }
    signal.throwIfAborted();
    const prints = [...new Map(recall(`ticks/${draft}`)).keys()].filter((it) => found.has(it));
    [ticked, tickedAt] = [new Map(prints.map((it) => [it, found.get(it)])), revision];
    showTicked();
  }

  function line(example, query) {
    const onchange = ({ target }) => {
      tick(example, query, target.checked);
      showTicked();
    };
    const checked = ticked.has(fingerprint(example));
    const box = task.isEditable && checkbox({ checked, onchange });
    const links = labelsOf(example).map((it) => it !== label && labelLink(task, it));
    const tags = [
      example.label ? links : el("span.hint", "no label"),
      example.teacher && el("span.chip", `by ${example.teacher}`),
    ];
    return el("li.row", el("label.tick", box, quoted(example.text)), el("span.tags.end", tags));
  }

  function show(change) {
    remember(`shown/${draft}`, Object.assign(shown, change));
    return load();
  }

  const turn = (pages) => show({ offset: shown.offset + pages * PAGE_SIZE });

  function whose(teachers) {
    const entries = [
      ["*", "Anyone"],
      ["", "People"],
      ...teachers.map((it) => [it, `${it} (${number(task.teachers[it])})`]),
    ];
    const choose = (it) => show({ teacher: it === "*" ? undefined : it, offset: 0 });
    return row(menu("Labelled by", entries, shown.teacher ?? "*", choose));
  }

  async function drawPage(signal) {
    if (tickedAt !== task.revision) await findTicked(signal);
    const teachers = kind === "examples" ? Object.keys(task.teachers) : [];
    if (!teachers.length || !["", ...teachers].includes(shown.teacher)) delete shown.teacher;
    const [{ offset }, query] = [shown, { kind, label, word: search.value.trim(), ...shown }];
    const { total, examples } = await task.rows({ ...query, limit: PAGE_SIZE }, signal);
    if (offset && offset >= total) {
      shown.offset = 0;
      return drawPage(signal);
    }
    const filter = teachers.length && whose(teachers);
    if (!total)
      return [filter, hint(query.word ? `No ${noun} has that in it.` : `No ${kind} yet.`)];
    const list = el(
      "ul.lines",
      examples.map((it) => line(it, query)),
    );
    const onchange = ({ target: { checked } }) => {
      for (const box of list.querySelectorAll("input")) box.checked = checked;
      for (const example of examples) tick(example, query, checked);
      showTicked();
    };
    const end = offset + examples.length;
    const position = row(
      task.isEditable && option("Tick all shown", checkbox({ onchange })),
      el("span.hint.end", `${number(offset + 1)}–${number(end)} of ${number(total)}`),
      offset > 0 && button("Previous", () => turn(-1), { className: "small" }),
      end < total && button("Next", () => turn(1), { className: "small" }),
    );
    return [filter, position, list];
  }

  search.oninput = afterPause(() => show({ offset: 0 }));
  const adder = label && task.isEditable && adding(task, label);
  const advice =
    adder && hint("To split this label, tick some examples and move them to a new name.");
  return { node: panel(heading, advice, adder, search, results, actions), refresh: load };
}

function adding(task, label) {
  const title = "A new example";
  const input = el("input.grow", {
    ariaLabel: title,
    placeholder: title,
    dir: "auto",
    required: true,
  });
  drafted(`example/${task.name}/${label}`, input);
  const add = async () => {
    await task.teach(input.value, [label]);
    input.clear();
  };
  return form(add, input, el("button", "Add example"));
}
