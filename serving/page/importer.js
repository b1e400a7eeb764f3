// Takes a paste or a file, has the server read it, and shows what was read before it is used.

import { call, requireRoomFor, server } from "./api.js";
import { button, loader, menu, problem } from "./controls.js";
import { afterPause, checkbox, el, field, fill, hint, option, quoted, row } from "./dom.js";
import { drafted, recall, remember } from "./drafts.js";
import { allNamed, counted, number } from "./phrases.js";

const ROWS_SHOWN = 5;
const FORMATS = ".csv,.tsv,.txt,.xlsx,.json,.jsonl,.ndjson";
const ENCODINGS = [
  ["utf-8", "UTF-8"],
  ["utf-16", "UTF-16"],
  ["cp1252", "Western European"],
  ["cp1250", "Central European"],
  ["cp1251", "Cyrillic"],
  ["cp932", "Japanese"],
  ["cp949", "Korean"],
  ["gb18030", "Chinese"],
];

function inBase64(file) {
  requireRoomFor((4 * file.size) / 3);
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} cannot be opened. Choose it again.`));
    reader.readAsDataURL(file);
  });
}

/** What a server's `changes` made, or would make, of these rows. */
function outcome(rows, changes) {
  const texts = new Set(rows.map(({ text, head, tail }) => JSON.stringify([text, head, tail])));
  const added = changes.added + changes.added_unlabelled;
  const counts = [
    [added, "new"],
    [changes.corrected, "relabelled"],
    [texts.size - added - changes.corrected, "there already"],
  ];
  const sizes = counts.flatMap(([count, words]) => (count ? `${number(count)} ${words}` : []));
  const { added_labels: labels, left_labels: left } = changes;
  return [
    rows.length && `Texts: ${sizes.join(", ")}.`,
    left.length && `The relabelled leave ${allNamed(left)}.`,
    labels.length && `New labels: ${allNamed(labels)}.`,
  ]
    .filter(Boolean)
    .join(" ");
}

/** Rows for a task that is there. `editOf(found)` is rehearsed for the preview, and then made. */
export function taskImporter(task, { title, labelled, editOf }) {
  const foresee = async (found, signal) => {
    const { revision, changes } = await task.rehearse(editOf(found), signal);
    found.seen = revision;
    return outcome(found.rows, changes);
  };
  const use = async (found) => {
    const labels = await task.spelled(found.labels);
    const meant = new Map(found.labels.map((name, n) => [name, labels[n]]));
    const rows = found.rows.map((it) =>
      it.label ? { ...it, label: [it.label].flat().map((name) => meant.get(name)) } : it,
    );
    const edit = { ...editOf({ rows, labels }), seen_revision: found.seen };
    const done = (changes) => `Added to the task. ${outcome(rows, changes)}`;
    await task.edit({ ...edit, note: "Imported on the page" }, done);
  };
  const draft = `${title}/${task.name}`;
  const { node, hasDraft, refresh } = importer({
    draft,
    labelled,
    verb: "Add to the task",
    use,
    foresee,
  });
  return { node: el("details.panel", { open: hasDraft }, el("summary", title), node), refresh };
}

function drawRows({ rows, labels, warnings }, labelled) {
  const cells = ({ text, label }) => (labelled ? [text, [label].flat().join(", ")] : [text]);
  const lines = rows.length ? rows : labels.map((label) => ({ text: "", label }));
  const line = (it) =>
    el(
      "tr",
      cells(it).map((words) => el("td", quoted(words))),
    );
  const sizes = labelled
    ? `${counted(rows.length, "example")} and ${counted(labels.length, "label")}`
    : counted(rows.length, "text");
  return [
    el("p", { role: "status" }, `Read ${sizes}.`),
    el(
      "table.preview",
      el("thead", el("tr", el("th", "Text"), labelled && el("th", "Label"))),
      el("tbody", lines.slice(0, ROWS_SHOWN).map(line)),
    ),
    lines.length > ROWS_SHOWN && hint(`And ${number(lines.length - ROWS_SHOWN)} more.`),
    warnings.map((warning) => el("p.warning", warning)),
  ];
}

/** `use` is given the answer of /v1/read when the button that says `verb` is pressed. */
export function importer({ draft, labelled, verb, use, foresee }) {
  const placeholder = labelled
    ? "Paste two columns, texts and their labels, or one column of labels"
    : "Paste texts, one a line";
  const properties = { ariaLabel: "Pasted rows", placeholder, dir: "auto" };
  const paste = drafted(`paste/${draft}`, el("textarea.paste", properties));
  const picker = el("input", { type: "file", accept: FORMATS });
  const [controls, preview] = [row(), el("div.stack")];
  const read = loader(preview, drawPreview);
  const readSoon = afterPause(read);
  let file = recall(`file/${draft}`);
  let choices = recall(`choices/${draft}`, {});

  function choose(chosen) {
    remember(`choices/${draft}`, (choices = { ...choices, ...chosen }));
    read();
  }

  function startOver(upload) {
    remember(`file/${draft}`, (file = upload));
    remember(`choices/${draft}`, (choices = {}));
    if (!file) picker.value = "";
  }

  /** After a failure nothing was `found`, and another header or encoding may mend that. */
  function drawControls(file, found = { header: choices.header ?? Boolean(file) }) {
    const { header, text_columns: [text] = [], is_label_guessed: isOpen } = found;
    const label = isOpen ? null : found.label_column;
    const columns = text ? found.columns.map((name) => [name, name]) : [];
    const take = (texts, labels) => choose({ header, text_columns: [texts], label_column: labels });
    const reread = (chosen) => choose({ text_columns: [], label_column: null, ...chosen });
    const onchange = ({ target }) => reread({ header: target.checked });
    fill(
      controls,
      // To choose the other's column is to swap the two.
      columns[1] && menu("Texts", columns, text, (it) => take(it, it === label ? text : label)),
      columns[1] &&
        found.label_column &&
        menu("Labels", [...(isOpen ? [["", "Choose…"]] : []), ...columns], label, (it) =>
          take(it === text ? found.label_column : text, it),
        ),
      file &&
        !/\.xlsx$/i.test(file.name) &&
        menu("Encoding", ENCODINGS, choices.encoding, (encoding) => reread({ encoding })),
      header !== null &&
        option("The first row is a header", checkbox({ checked: header, onchange })),
    );
  }

  async function drawPreview(signal) {
    if (!file && !paste.value.trim()) return void fill(controls);
    let found;
    try {
      const source = file ? { file } : { paste: paste.value };
      found = await call("v1/read", { body: { ...source, labelled, ...choices }, signal });
    } catch (error) {
      if (!signal.aborted) drawControls(file);
      return problem(error.message);
    }
    drawControls(file, found);
    if (found.is_label_guessed)
      return el("p.warning", { role: "status" }, "Which column has the labels? Choose it above.");
    const apply = async () => {
      await use(found);
      if (!file) paste.clear();
      startOver();
      read();
    };
    const disabled = !found.rows.length && !found.labels.length;
    return [
      drawRows(found, labelled),
      foresee && el("p.words", await foresee(found, signal)),
      button(verb, apply, { className: "primary", disabled }),
    ];
  }

  paste.addEventListener("input", () => {
    startOver();
    read.expire();
    readSoon();
  });
  picker.addEventListener("change", async () => {
    const [chosen] = picker.files;
    read.expire();
    try {
      startOver(chosen && { name: chosen.name, content: await inBase64(chosen) });
      read();
    } catch (error) {
      startOver();
      fill(controls);
      fill(preview, problem(error.message)).ariaBusy = false;
    }
  });
  if (file) {
    // After a reload, the picker only has to show the file's name.
    const shown = new DataTransfer();
    shown.items.add(new File([], file.name));
    picker.files = shown.files;
  }
  read();
  const upload = server.access === "open" && field("Or choose a file", picker);
  return {
    node: el("div.stack", paste, upload, controls, preview),
    hasDraft: Boolean(paste.value || file),
    refresh: read,
  };
}
