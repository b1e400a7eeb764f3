// A task on the server: reading it, editing it, and undoing those edits.

import { go, here } from "./address.js";
import { Failure, ask, call } from "./api.js";
import { recall, remember } from "./drafts.js";
import { announce, question } from "./notice.js";
import { allNamed, counted, named } from "./phrases.js";

const MAX_UNDOS = 200;
const SEARCHED_CHARACTERS = 200;

const tasks = new Map();

/** The same object each time, so that a review outlasts a change of view. */
export function taskNamed(name) {
  if (!tasks.has(name)) tasks.set(name, new Task(name));
  return tasks.get(name);
}

export const textOf = ({ text, head, tail }) => ({ text, head, tail });
export const labelsOf = (example) => [example?.label ?? []].flat();

/** A stored example as an edit takes it, with one of its labels swapped for others. */
export function moved(example, from, to) {
  const others = from ? labelsOf(example).filter((label) => label !== from) : [];
  return { ...textOf(example), label: [...new Set([...others, to].flat())] };
}

const tidy = (text) => text.replace(/\r\n?/g, "\n").trim().normalize();
const folded = (name) =>
  name
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s_./-]+/g, "") || name;

const isEmpty = (change) => !change || (typeof change === "object" && !Object.keys(change).length);

class Task {
  revision = null;
  labels = [];
  examples = 0;
  settings = {};
  /** Set by the view that is showing. It is called after every edit. */
  onChange = () => {};
  /** What Review and Tests are working through. An edit made elsewhere outdates it. */
  queues = new Map();

  constructor(name) {
    this.name = name;
    this.route = `v1/tasks/${encodeURIComponent(name)}`;
  }

  /** One that is served from a file has no revisions. */
  get isEditable() {
    return this.revision !== null;
  }

  has(label) {
    return this.labels.some(({ name }) => name === label);
  }

  async load({ keepQueues } = {}) {
    const found = await call(this.route);
    if (found.revision !== this.revision && !keepQueues) this.queues.clear();
    Object.assign(this, found, { name: this.name });
  }

  read(part, query = {}, signal, route = this.route) {
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    return ask(`${route}/${part}?${new URLSearchParams(given)}`, { signal });
  }

  /** Rows of the revision that the page shows, which is the one that its edits say they saw. */
  rows(query, signal) {
    const route = this.isEditable ? `${this.route}@${this.revision}` : this.route;
    return this.read("examples", query, signal, route);
  }

  /** The examples that have just this text. They differ in their entities. */
  async examplesOf(text) {
    const word = [...tidy(text)].slice(0, SEARCHED_CHARACTERS).join("");
    const { examples } = await this.rows({ word, limit: 1000 });
    return examples.filter((example) => tidy(example.text) === tidy(text));
  }

  /** The `names`, once the person has said whether those that look like a label mean that one. */
  async spelled(names, except) {
    const others = this.labels.filter(({ name }) => name !== except);
    const known = new Map(others.map(({ name }) => [folded(name), name]));
    const meant = names.map((name) => (this.has(name) ? name : (known.get(folded(name)) ?? name)));
    const [theirs, own] = [meant, names].map((all) => all.filter((_, n) => meant[n] !== names[n]));
    if (!own.length) return names;
    return question(
      `The task already has ${allNamed(theirs)}.`,
      [`Use ${allNamed(theirs, 2)}`, meant],
      [`Make ${allNamed(own, 2)} too`, names],
    );
  }

  /** The labels that were typed, with commas between them. */
  async labelsIn(typed) {
    const parts = [...new Set(typed.split(",").map(tidy))].filter(Boolean);
    if (this.has(typed) || !parts.length) return [typed];
    if (parts.length === 1 || parts.every((name) => this.has(name))) return this.spelled(parts);
    const several = [counted(parts.length, "label"), parts];
    const asked = `Is ${named(typed)} one label, or several?`;
    return this.spelled(await question(asked, several, ["One label", [typed]]));
  }

  /** Make a text an example. One that has other labels keeps them only if the person says so. */
  async teach(text, names, { isSeveral = this.settings.multi_label, note } = {}) {
    const had = labelsOf((await this.examplesOf(text)).find(({ head }) => !head));
    const others = had.filter((name) => !names.includes(name));
    const keeps =
      others.length &&
      (isSeveral ||
        (await question(
          `That text is an example of ${allNamed(had)}.`,
          [`Move it to ${allNamed(names)}`, false],
          [`Keep ${allNamed(others)} too`, true],
        )));
    const label = keeps ? [...others, ...names] : names;
    const before = others.length && !keeps ? `, and no longer of ${allNamed(others)}` : "";
    const done = `That text is now an example of ${allNamed(label)}${before}.`;
    await this.edit({ add: [{ text, label }], note }, done);
  }

  /** The fingerprints of the texts that are, say, "skipped" in this tab. */
  marked(name) {
    return new Set(recall(`${name}/${this.name}`, []));
  }

  mark(name, prints, isOn = true) {
    const marked = this.marked(name);
    for (const print of prints) marked[isOn ? "add" : "delete"](print);
    remember(`${name}/${this.name}`, [...marked]);
  }

  /** This tab's edits, skips and other choices, in the one order in which they are undone. */
  get actions() {
    return recall(`actions/${this.name}`, []);
  }

  set actions(actions) {
    remember(`actions/${this.name}`, actions.slice(-MAX_UNDOS));
  }

  /** Say that something is `done`, and offer to undo it. `marks` are the arguments of `mark`. */
  record(action) {
    if (action.marks) this.mark(...action.marks);
    this.actions = [...this.actions, { place: here(), ...action }];
    announce(action.done, () => this.undo());
  }

  /**
   * Make an edit, unless somebody else has changed what it touches. `done` may be a function of the
   * changes. Its `note` stays in the history for good, so it must not quote a text.
   */
  edit(edit, done, marks) {
    const seen = { seen_revision: this.revision, seen_tags: this.tags };
    return this.#revise("edits", { ...seen, ...edit }, done, marks);
  }

  /** What an edit would change, and the `revision` at which it would. */
  rehearse(edit, signal) {
    return ask(`${this.route}/edits`, { body: { ...edit, dry_run: true }, signal });
  }

  /** Refused if the task has moved on from `newest`, which is what the person has seen. */
  rollBack(revision, newest) {
    const body = { revision, if_revision: newest };
    return this.#revise("rollback", body, `Went back to revision ${revision}.`);
  }

  /** Undo this tab's last action, where it was done, unless that would undo somebody else's too. */
  async undo() {
    const last = this.actions.at(-1);
    if (!last) throw new Failure("There is nothing to undo here. History has every revision.");
    const refusal = "so nothing was undone. History shows that change.";
    const [name, prints] = last.marks ?? [];
    let revision;
    if (last.tags) {
      await this.#send("edits", { ...last.tags, note: "Undo" }, refusal);
    } else if (last.after) {
      const body = { revision: last.before, if_revision: last.after, note: "Undo" };
      ({ revision } = await this.#send("rollback", body, refusal));
    }
    // A queue that was found after the action has left its texts out.
    const queued = this.queues.get(last.place.view)?.texts ?? [];
    if (!queued.some(({ print }) => prints?.includes(print))) this.queues.clear();
    if (name) this.mark(name, prints, false);
    // The edit before it is now held by the revision that the undoing made.
    this.actions = this.actions
      .slice(0, -1)
      .map((it) => (revision && it.after === last.before ? { ...it, after: revision } : it));
    announce(`Undone: ${last.done}`);
    await this.#changed();
    go(last.place);
  }

  async #revise(part, body, done, marks) {
    const [place, refusal] = [here(), "so nothing was changed. Look again at how it is now."];
    const { revision, changes } = await this.#send(part, body, refusal);
    const { skipped, ...made } = changes;
    if (Object.values(made).every(isEmpty)) {
      announce(skipped ? "Nothing changed: a test stays a test." : "The task had that already.");
      if (marks) this.mark(...marks);
    } else if (body.tags) {
      const tags = Object.keys(body.tags).map((tag) => [tag, body.seen_tags[tag] ?? null]);
      this.record({ done, place, tags: { tags: Object.fromEntries(tags), seen_tags: body.tags } });
    } else {
      const said = done instanceof Function ? done(changes) : done;
      this.record({ done: said, place, marks, before: revision - 1, after: revision });
    }
    if (!marks) this.queues.clear();
    await this.#changed();
  }

  async #send(part, body, ifStale) {
    try {
      return await call(`${this.route}/${part}`, { body });
    } catch (error) {
      if (error.status !== 409) throw error;
      this.queues.clear();
      await this.#changed();
      const [, what = "this task"] = error.message.match(/^Someone has changed (.*) since /s) ?? [];
      throw new Failure(`Somebody else has changed ${what}, ${ifStale}`, 409);
    }
  }

  async #changed() {
    // The edit stands whether or not the task can be read just now.
    await this.load({ keepQueues: true }).catch(() => {});
    this.onChange();
  }
}
