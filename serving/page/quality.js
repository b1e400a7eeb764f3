// How good a task is, whether to publish it, and what to mend first.

import { labelLink, link } from "./address.js";
import { Failure } from "./api.js";
import { button, loader, menu, shortList } from "./controls.js";
import { column, el, hint, panel, quoted, row } from "./dom.js";
import { fingerprint } from "./drafts.js";
import { attempt } from "./notice.js";
import { allNamed, counted, named, percent } from "./phrases.js";
import { labelsOf, moved, textOf } from "./task.js";

const SMALL = { className: "small" };
const PRECISIONS = [0.8, 0.9, 0.95, 0.98];
const TAG = "prod";

const points = (share) => (100 * share).toFixed(1);

export function qualityView(task) {
  const node = el("div.column", hint("Measuring…"));
  const refresh = loader(node, async (signal) => {
    const isEmpty = !task.examples && !task.tests;
    const report = isEmpty ? { accuracy: null } : await task.read("report", {}, signal);
    const top = el("div.split", accuracy(task, report), task.isEditable && release(task));
    if (report.accuracy === null) return top;
    const labels = column(weakLabels(task, report), confusions(task, report));
    return [top, el("div.split", suspects(task, report), labels)];
  });
  refresh();
  return { node, refresh };
}

function accuracy(task, report) {
  const { accuracy, source, warnings = ["Add some examples or tests to measure it on."] } = report;
  const toTests = link({ task: task.name, view: "tests" }, "Label some tests");
  return panel(
    "Accuracy",
    accuracy !== null && el("p", el("strong.figure", percent(accuracy)), " ", measured(report)),
    task.isEditable && source !== "tests" && hint(toTests, " to see how it does on real traffic."),
    warnings.map((it) => hint(it)),
    task.isEditable && !task.settings.multi_label && precision(task),
  );
}

function measured({ source, ci95, rows, thresholds, out_of_scope: none }) {
  // Thresholds count no refusal as right, so they cannot stand beside the accuracy on tests.
  const surest = source !== "tests" && thresholds.find(({ coverage }) => coverage < 0.85);
  return [
    source === "tests"
      ? `of ${counted(rows, "test")} get the right answer, `
      : `of ${counted(rows, "example")} get their own label when each is left out in turn, `,
    `give or take ${points(ci95)} points. `,
    surest && `Of the surest ${percent(surest.coverage, 0)}, ${percent(surest.precision)} do. `,
    none?.rows && `Of the ${none.rows} that fit no label, ${percent(none.refused, 0)} are refused.`,
  ];
}

function precision(task) {
  const now = task.settings.precision;
  const words = (it) => `${+points(it)}%`;
  const shares = [...new Set([...PRECISIONS, now])].filter(Boolean).sort();
  const choose = (chosen) => {
    const done = chosen ? `Set the precision to ${words(chosen)}.` : "Unset the precision.";
    return attempt(() => task.edit({ settings: { precision: Number(chosen) || null } }, done))();
  };
  const entries = [["", "Not set"], ...shares.map((it) => [it, words(it)])];
  return row(
    menu("Precision", entries, now, choose),
    el(
      "p.hint.grow",
      "Texts are refused so that this share of the answers is right. ",
      now && task.tests && "The tests set the bar, so new traffic may do a little worse.",
    ),
  );
}

function release(task) {
  const [{ revision }, live] = [task, task.tags[TAG]];
  const asked = `Programs that ask for ${task.name}@${TAG}`;
  if (live === revision) return panel("Publishing", el("p.words", `${asked} get this revision.`));
  const done = `Published revision ${revision}.`;
  const publish = () => task.edit({ tags: { [TAG]: revision } }, done);
  const compared = el("div.stack");
  if (live) loader(compared, (signal) => comparison(task, revision, live, signal))();
  return panel(
    "Publishing",
    hint(live ? `${asked} get revision ${live}.` : `${asked} will get what you publish.`),
    compared,
    button(`Publish revision ${revision}`, publish, { className: "primary" }),
  );
}

async function comparison(task, revision, live, signal) {
  if (!task.tests) return hint("With tests, this draft would be compared with it here.");
  const route = `${task.route}@${revision}`;
  const { against } = await task.read("comparison", { against: live }, signal, route);
  const { rows, now, before, gain, ci95, changed } = against;
  const verdict = against.is_worse ? "Worse" : gain > ci95 ? "Better" : "No clear difference";
  const answer = (labels) => (labels.length ? allNamed(labels) : "no label");
  const line = (it) => {
    const change = `${it.outcome}: was ${answer(it.before)}, now ${answer(it.now)}`;
    return el("li", quoted(it.text), hint(change[0].toUpperCase() + change.slice(1)));
  };
  const differing = el("summary", `${counted(changed.length, "answer")} changed`);
  return [
    el(
      "p",
      el(against.is_worse ? "strong.problem" : "strong", `${verdict}. `),
      `This draft gets ${percent(now.accuracy)} of ${counted(rows, "test")} right, and ${TAG} `,
      `${percent(before.accuracy)}. The gap may be off by ${points(ci95)} points.`,
    ),
    changed.length && el("details", differing, shortList(changed, line, 5)),
  ];
}

function weakLabels(task, { labels, source }) {
  const noun = source === "tests" ? "test" : "example";
  const weak = Object.entries(labels).filter(([, { f1 }]) => f1 < 1);
  weak.sort(([, a], [, b]) => a.f1 - b.f1);
  const line = ([name, { rows, recall, precision }]) => {
    const finds = `Finds ${percent(recall, 0)} of its ${counted(rows, noun)}`;
    return el(
      "li",
      labelLink(task, name),
      hint(`${finds} · right ${percent(precision, 0)} of the time`),
    );
  };
  return panel(
    "Weak labels",
    hint(weak.length ? "More examples or a description help most here." : "None."),
    shortList(weak, line, 5),
  );
}

function confusions(task, { confusions }) {
  const line = ({ true: from, predicted: to, rows }) => {
    const edit = { rename: { [from]: to } };
    const merge = () => task.edit(edit, `Merged ${named(from)} into ${named(to)}.`);
    const pair = [labelLink(task, from), " taken for ", labelLink(task, to)];
    return el(
      "li.row.tight",
      el("div.grow", pair, hint(counted(rows, "time"))),
      task.isEditable &&
        button("Merge", merge, { ...SMALL, ariaLabel: `Merge ${from} into ${to}` }),
    );
  };
  return panel(
    "Confused pairs",
    hint(confusions.length ? "If two mean the same, merge the first into the second." : "None."),
    shortList(confusions, line, 5),
  );
}

/** A report gives only a text and one label, and an edit must keep its entities and other labels. */
async function stored(task, { text, label }) {
  const found = (await task.examplesOf(text)).filter((it) => labelsOf(it).includes(label));
  if (found.length === 1) return found[0];
  throw new Failure(`That example has changed, or is there twice. Look under ${named(label)}.`);
}

function suspects(task, report) {
  // To say that a suspect is right changes nothing, so the task cannot keep it.
  const [kept, printOf] = [task.marked("kept"), ({ text, label }) => fingerprint([text, label])];
  const open = report.suspects.filter((it) => !kept.has(printOf(it)));
  const line = (suspect) => {
    const { text, label, suggested } = suspect;
    const move = async () => {
      const add = [moved(await stored(task, suspect), label, suggested)];
      await task.edit({ add, note: "Corrected a suspect" }, `Moved it to ${named(suggested)}.`);
    };
    const remove = async () => {
      const edit = { remove: [textOf(await stored(task, suspect))], note: "Removed a suspect" };
      await task.edit(edit, "Removed the example.");
    };
    const keep = () => {
      task.record({ done: `Kept it in ${named(label)}.`, marks: ["kept", [printOf(suspect)]] });
      node.hidden = true;
      node.nextSibling?.querySelector("button").focus();
    };
    const actions = [
      button("Move", move, SMALL),
      button("Keep", keep, SMALL),
      button("Remove", remove, SMALL),
    ];
    const where = ["In ", labelLink(task, label), ", but reads like ", labelLink(task, suggested)];
    const node = el(
      "li",
      quoted(text),
      row(el("p.hint.grow", where), task.isEditable && el("div.row.tight", actions)),
    );
    return node;
  };
  return panel(
    "Suspect examples",
    hint(open.length ? "These may have the wrong label. The likeliest come first." : "None."),
    shortList(open, line, 10),
  );
}
