// Texts to label, one at a time, by keyboard or by touch.

import { button, labelForm } from "./controls.js";
import { el, fill, hint, quoted, row } from "./dom.js";
import { Cancelled, isAsking } from "./notice.js";
import { allNamed, counted } from "./phrases.js";
import { textOf } from "./task.js";

const MAX_NEW_LABELS = 6;

addEventListener("keydown", (event) => {
  const showing = document.querySelector(".queue");
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  const isChord = event.ctrlKey || event.metaKey || event.altKey;
  if (!showing || isChord || event.repeat || isAsking()) return;
  if (isTyping) return void (event.key === "Escape" && event.target.blur());
  const controls = [...showing.querySelectorAll("[aria-keyshortcuts]")];
  const control = controls.find((it) => it.ariaKeyShortcuts === event.key.toLowerCase());
  if (!control) return;
  event.preventDefault();
  if (control.matches("input")) control.focus();
  else control.click();
});

/** `found` has `texts` with their `choices`, and the `revision` and `labels` of that time. */
export function queuePanel(task, view, found, title, advice) {
  const node = el("section.panel.queue", { ariaLabel: title });
  const [labelled, skipped, isTests] = [`labelled/${view}`, `skipped/${view}`, view === "tests"];
  const { texts } = found;
  let isBusy = false;

  // One action at a time, so that a second key cannot land on a text that is being saved.
  const alone = (work) => async (given) => {
    if (isBusy) throw new Cancelled();
    isBusy = true;
    try {
      await work(given);
    } finally {
      isBusy = false;
    }
  };
  const keyed = (key, title, work, disabled = false) =>
    button([el("kbd", key.toUpperCase()), quoted(title)], alone(work), {
      ariaKeyShortcuts: key,
      disabled,
    });

  function label(next, names) {
    const rows = [{ ...textOf(next), label: names.length ? names : null }];
    const edit = isTests ? { labels: names, add_tests: rows } : { add: rows };
    const done = names.length ? `Labelled it ${allNamed(names)}.` : "It fits no label.";
    const terms = { seen_revision: found.revision, note: "Labelled in a review" };
    return task.edit({ ...edit, ...terms }, done, [labelled, [next.print]]);
  }

  function skip({ print }) {
    task.record({ done: "Skipped it.", marks: [skipped, [print]] });
    refresh();
  }

  function findNext() {
    task.queues.delete(view);
    task.onChange();
  }

  function bringBack() {
    task.mark(skipped, task.marked(skipped), false);
    findNext();
  }

  function card(next) {
    // Labels may have been made, renamed or removed since the texts were scored.
    const made = task.labels.map(({ name }) => name).filter((it) => !found.labels.includes(it));
    const names = [...new Set([...next.choices, ...made.slice(0, MAX_NEW_LABELS)])];
    const typed = alone(async (words) => label(next, await task.labelsIn(words)));
    const other = labelForm("Other labels (L)", "Label it", typed, next.print);
    other.querySelector("input").ariaKeyShortcuts = "l";
    return [
      el("blockquote", { ariaLive: "polite" }, quoted(next.text)),
      el(
        "div.choices",
        names
          .filter((name) => task.has(name))
          .map((name, n) => keyed(`${n + 1}`, name, () => label(next, [name]))),
        isTests && keyed("0", "None of these, nor any other label", () => label(next, [])),
      ),
      other,
    ];
  }

  function refresh() {
    const [done, passed] = [task.marked(labelled), task.marked(skipped)];
    const waiting = texts.filter(({ print }) => !done.has(print) && !passed.has(print));
    const [next] = waiting;
    const position = next && `${texts.length - waiting.length + 1} of ${texts.length}`;
    const end = texts.length ? "That is all of these." : "There are no texts waiting.";
    const isOwn = task.actions.at(-1)?.place.view === view;
    const again = `Bring back ${counted(passed.size, "skipped text")}`;
    fill(
      node,
      row(el("h2", title), el("span.hint.end", position)),
      advice && hint(advice),
      next ? card(next) : el("p", end),
      row(
        next ? keyed("s", "Skip", () => skip(next)) : keyed("n", "Find the next", findNext),
        keyed("u", "Undo", () => task.undo(), !isOwn),
        !next && passed.size && button(again, bringBack, { className: "quiet" }),
      ),
    );
  }

  return { node, refresh };
}
