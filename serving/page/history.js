// A task's revisions, and going back to one.

import { button, loader } from "./controls.js";
import { el, fill, hint, panel, row } from "./dom.js";
import { counted } from "./phrases.js";

const PAGE_SIZE = 50;
const SMALL = { className: "small" };
const TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export function historyView(task) {
  const list = el("div.stack");
  const refresh = loader(list, drawPage);
  let offset = 0;
  let newest;

  function turn(pages) {
    offset += pages * PAGE_SIZE;
    return refresh();
  }

  function goingBack(revision) {
    const node = el("div.row.tight");
    const offer = () => fill(node, button("Go back to this", ask, SMALL));
    const ask = () => {
      const cancel = button("Cancel", offer, SMALL);
      const later = counted(newest - revision, "later revision");
      const confirm = () => task.rollBack(revision, newest);
      const question = el("span.warning", `This undoes ${later}, whoever made them.`);
      fill(node, question, button("Go back", confirm, { className: "small primary" }), cancel);
      cancel.focus();
    };
    return offer();
  }

  function line({ revision, time, note, summary, examples }) {
    const facts = [
      `Revision ${revision}`,
      TIME.format(new Date(time)),
      counted(examples, "example"),
      note,
    ];
    const words = el("p.words", summary[0].toUpperCase() + summary.slice(1));
    return el(
      "li.row",
      el("div.grow", words, hint(facts.filter(Boolean).join(" · "))),
      Object.entries(task.tags).map(([tag, at]) => at === revision && el("span.chip", tag)),
      revision === newest ? el("span.chip", "Now") : goingBack(revision),
    );
  }

  async function drawPage(signal) {
    const { revisions } = await task.read("history", { offset, limit: PAGE_SIZE }, signal);
    if (!offset) newest = revisions[0].revision;
    return [
      el("ol.lines", revisions.map(line)),
      row(
        offset > 0 && button("Newer", () => turn(-1), SMALL),
        revisions.at(-1).revision > 1 && button("Older", () => turn(1), SMALL),
      ),
    ];
  }

  refresh();
  const advice = hint("Going back makes a new revision, so it can be undone too.");
  const fromTheTop = () => turn(-offset / PAGE_SIZE);
  return { node: el("div.narrow", panel("History", advice, list)), refresh: fromTheTop };
}
