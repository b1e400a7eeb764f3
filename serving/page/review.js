// Unlabelled texts: those most worth labelling, their groups, and a random sample as tests.

import { ask } from "./api.js";
import { loader } from "./controls.js";
import { column, el, hint } from "./dom.js";
import { fingerprint } from "./drafts.js";
import { examplesPanel } from "./examples.js";
import { groupsPanel } from "./groups.js";
import { taskImporter } from "./importer.js";
import { counted } from "./phrases.js";
import { queuePanel } from "./queue.js";
import { textOf } from "./task.js";

const QUEUE_SIZE = 50;
const MAX_PAGE = 1000;

const review = (task, body, signal) => ask(`${task.route}/review`, { body, signal });
const choicesOf = (found) => (found ? [found.label, ...found.alternatives] : []);

async function mostUseful(task, count, signal) {
  const found = await review(task, { count }, signal);
  const texts = found.label_next.map((it) => ({ text: it.text, choices: choicesOf(it) }));
  return { texts, groups: found.groups, seen: found.texts, revision: found.task.revision };
}

async function randomSample(task, count, signal) {
  const query = { kind: "unlabelled", shuffled: true, limit: Math.min(count, MAX_PAGE) };
  const { examples, revision } = await task.rows(query, signal);
  if (!examples.length) return { texts: [], revision };
  const found = await review(task, { texts: examples.map(textOf), count }, signal);
  const suggestions = new Map(found.label_next.map((it) => [it.text, it]));
  // In the order of their names, so that the task's own answer does not become the test's.
  const offered = (it) => ({ ...it, choices: choicesOf(suggestions.get(it.text)).sort() });
  return { texts: examples.map(offered), revision };
}

/** `find` gives the texts to label, and `draw(found)` the parts that show them. */
function queueView(task, view, find, draw) {
  const editOf = ({ rows }) => ({ add_unlabelled: rows });
  const title = "Add unlabelled texts from a paste or a file";
  const adding = taskImporter(task, { title, labelled: false, editOf });
  const work = el("div.split", hint("Reading the texts…"));
  let parts = [];

  const load = loader(work, async (signal) => {
    parts = [];
    if (!task.queues.has(view)) {
      const [skipped, labels] = [task.marked(`skipped/${view}`), task.labels.map((it) => it.name)];
      const found = await find(task, QUEUE_SIZE + skipped.size, signal);
      signal.throwIfAborted();
      const texts = found.texts
        .map((it) => ({ ...it, print: fingerprint(it.text) }))
        .filter(({ print }) => !skipped.has(print));
      task.queues.set(view, { ...found, texts: texts.slice(0, QUEUE_SIZE), labels });
      // The server has left out what was labelled until now.
      task.mark(`labelled/${view}`, task.marked(`labelled/${view}`), false);
    }
    const found = task.queues.get(view);
    adding.node.open ||= !found.texts.length;
    parts = draw(found);
    for (const part of parts) part.refresh();
    return parts.map((part) => part.node);
  });

  function refresh() {
    adding.refresh();
    if (!task.queues.has(view)) return load();
    for (const part of parts) part.refresh();
  }

  load();
  return { node: column(adding.node, work), refresh };
}

export const reviewView = (task) =>
  queueView(task, "review", mostUseful, (found) => {
    const advice =
      found.seen && `Of ${counted(found.seen, "text")}, these would teach the task most.`;
    return [queuePanel(task, "review", found, "Label next", advice), groupsPanel(task, found)];
  });

export const testsView = (task) =>
  queueView(task, "tests", randomSample, (found) => {
    const advice = "Tests measure the task on real traffic, and it never learns them as examples.";
    return [
      queuePanel(task, "tests", found, "Label a random sample", advice),
      examplesPanel(task, undefined, "tests"),
    ];
  });
