// Groups of texts that fit no label. Each can become a new label, or join one.

import { labelLink } from "./address.js";
import { Failure } from "./api.js";
import { labelForm } from "./controls.js";
import { checkbox, el, hint, panel, quoted } from "./dom.js";
import { fingerprint, recall, remember } from "./drafts.js";
import { allNamed, counted } from "./phrases.js";

function drawGroup(task, { texts, words, nearest, stands_out: standsOut }, revision) {
  const unticked = task.marked("unticked");
  const lines = texts.map((text) => {
    const print = fingerprint(text);
    const onchange = () => task.mark("unticked", [print], !box.checked);
    const box = checkbox({ checked: !unticked.has(print), onchange });
    return { text, print, box, node: el("li", el("label.tick", box, quoted(text))) };
  });
  const waiting = () => lines.filter(({ node }) => !node.hidden);
  const [size, id] = [el("span.number"), lines[0].print];

  async function label(typed) {
    const ticked = waiting().filter(({ box }) => box.checked);
    if (!ticked.length) throw new Failure("Tick the texts that belong to this label.");
    const names = await task.labelsIn(typed);
    const add = ticked.map(({ text }) => ({ text, label: names }));
    await task.edit(
      { add, seen_revision: revision, note: "Labelled a group" },
      `Labelled ${counted(ticked.length, "text")} ${allNamed(names)}.`,
      ["labelled/review", ticked.map(({ print }) => print)],
    );
  }

  const ontoggle = () => node.open && remember(`group/${task.name}`, id);
  const node = el(
    "details.group",
    { name: "group", ontoggle },
    el("summary", quoted(words.join(", ") || texts[0]), " ", size),
    el(
      "div.stack",
      hint("Untick those that do not belong. The nearest label is ", labelLink(task, nearest), "."),
      el(
        "ul.lines.scroller",
        lines.map((line) => line.node),
      ),
      labelForm("Name for this group", "Label them", label, id),
    ),
  );
  const refresh = () => {
    const labelled = task.marked("labelled/review");
    for (const line of lines) line.node.hidden = labelled.has(line.print);
    size.textContent = counted(waiting().length, "text") + (standsOut ? "" : " · may be chance");
    node.hidden = !waiting().length;
  };
  return { node, refresh, id };
}

export function groupsPanel(task, found) {
  const groups = found.groups.map((group) => drawGroup(task, group, found.revision));
  const advice = groups.length ? "Each could be a new label. The likeliest come first." : "None.";
  const opened = groups.find(({ id }) => id === recall(`group/${task.name}`)) ?? groups[0];
  if (opened) opened.node.open = true;
  return {
    node: panel(
      "Groups that fit no label",
      hint(advice),
      groups.map((group) => group.node),
    ),
    refresh: () => groups.forEach((group) => group.refresh()),
  };
}
