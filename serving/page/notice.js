// The line at the foot of the window, which says what an action did or why it could not.

import { byId, el, fill } from "./dom.js";

let undoByKey; // Once something has been typed, Ctrl+Z is the field's again.

export const dismiss = () => fill(byId("notice"));
export const dismissProblem = () => byId("notice").querySelector(".problem") && dismiss();

addEventListener("input", ({ target }) => {
  if (!target.matches("[type=checkbox], select")) undoByKey = null;
  dismissProblem();
});
addEventListener("keydown", (event) => {
  const isUndo = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.key === "z";
  if (!isUndo || event.repeat || !undoByKey?.isConnected || isAsking()) return;
  event.preventDefault();
  undoByKey.click();
});

// The window keeps the notice's height free, so that it covers no control that has the focus.
new ResizeObserver(([{ contentRect }]) => {
  document.documentElement.style.setProperty("--notice", `${contentRect.height}px`);
  if (document.activeElement.tabIndex >= 0 && contentRect.height)
    document.activeElement.scrollIntoView({ block: "nearest" });
}).observe(byId("notice"));

function show(words, undo) {
  const close = el("button.quiet", { ariaLabel: "Dismiss", onclick: dismiss }, "×");
  const keys = { ariaKeyShortcuts: "Control+Z Meta+Z", title: "Ctrl+Z" };
  undoByKey = undo && el("button", { onclick: attempt(undo), ...keys }, "Undo");
  fill(byId("notice"), el("div", words, undoByKey, close));
}

export const announce = (message, undo) => show(el("p", message), undo);

/** Ends an action with nothing to say. */
export class Cancelled extends Error {}

export const isAsking = () => Boolean(document.querySelector("dialog"));

/** Gives the value of the `[title, value]` that is chosen. */
export function question(words, ...answers) {
  return new Promise((resolve, reject) => {
    const choice = ([title, value]) =>
      el("button", { onclick: ({ detail }) => detail > 1 || dialog.close(resolve(value)) }, title);
    const cancel = el("button.quiet", { onclick: () => dialog.close() }, "Cancel");
    const choices = el("div.row", answers.map(choice), cancel);
    const dialog = el("dialog.panel", { ariaLabel: words }, el("p.words", words), choices);
    dialog.onclose = () => {
      dialog.remove();
      reject(new Cancelled());
    };
    document.body.append(dialog);
    dialog.showModal();
  });
}

/** An event handler that shows its failure, and ignores events until it has finished. */
export function attempt(action) {
  let isBusy = false;
  return async (event) => {
    event?.preventDefault();
    // The second click of a double click would land on whatever has taken the first's place.
    if (isBusy || event?.detail > 1) return;
    dismissProblem();
    const control = event?.currentTarget;
    isBusy = true;
    control?.setAttribute?.("aria-busy", true);
    try {
      await action(event);
    } catch (error) {
      if (!(error instanceof Cancelled)) show(el("p.problem", { role: "alert" }, error.message));
    } finally {
      isBusy = false;
      control?.removeAttribute?.("aria-busy");
    }
  };
}
