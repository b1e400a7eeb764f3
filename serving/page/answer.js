// Draws a prediction: its scores, what weighed most, and the attention between words.

import { button, labelForm } from "./controls.js";
import { el, fill, hint, quoted, row } from "./dom.js";
import { named, percent } from "./phrases.js";

// Past this, a cell's number could not be read against its colour.
const MAX_HEAT = 0.55;

/** With `teach(label, isTyped)`, the answer can be corrected. */
export function drawPrediction({ labels, scores, truncated, unreadable, evidence = [] }, teach) {
  // Objects put keys such as "7" first, whatever order the server gave them in.
  const ranked = Object.entries(scores).sort((a, b) => b[1] - a[1]);
  const verdict = [
    labels.length ? `Chosen: ${labels.join(", ")}.` : "No label fits.",
    truncated && "The text's end was not read.",
    unreadable && "The model cannot read this script.",
  ];
  const lines = ranked.map(([name, score]) => scoreLine(name, score, labels.includes(name), teach));
  return [
    el(
      "section.panel",
      row(
        el("h2", "Scores"),
        el("p.hint.end", { role: "status" }, verdict.filter(Boolean).join(" ")),
      ),
      teach && hint("Choose the right label, and the text becomes an example of it."),
      el("ol", { id: "scores" }, lines),
      teach && labelForm("Another label, or a new one", "Teach it", (name) => teach(name, true)),
    ),
    evidence.length && drawEvidence(evidence),
  ];
}

function scoreLine(name, score, isChosen, teach) {
  const bar = el("span.bar");
  bar.style.width = percent(score);
  const properties = { className: "small", ariaLabel: `This one is right: ${name}` };
  return el(
    isChosen ? "li.chosen" : "li",
    el("span.name", { dir: "auto" }, name),
    el("span.track", bar),
    el("span.number", percent(score)),
    teach && button("This one", () => teach(name), properties),
  );
}

function drawEvidence(evidence) {
  const table = el("table", { id: "attention" });
  const lines = evidence.map((support, index) => {
    const onchange = () => drawAttention(table, support);
    const radio = el("input", { type: "radio", name: "support", checked: !index, onchange });
    return el("label", radio, quoted(support.text), el("span.number", percent(support.weight)));
  });
  drawAttention(table, evidence[0]);
  return el(
    "section.panel",
    el("h2", `What weighed most for ${named(evidence[0].label)}`),
    el("div", { id: "evidence", role: "radiogroup", ariaLabel: "Supports" }, lines),
    hint("Each row shows where one word of your text looked in the chosen line, in percent."),
    el("div.scroller", { tabIndex: 0, role: "region", ariaLabel: "Attention" }, table),
  );
}

function drawAttention(table, { words, query_words: queryWords, attention }) {
  const peak = Math.max(...attention.map((shares) => Math.max(...shares)));
  const heading = (word, scope) => el("th", { scope, dir: "auto" }, word);
  const cell = (share) => {
    const node = el("td", String(Math.round(100 * share)));
    node.style.setProperty("--heat", percent((MAX_HEAT * share) / peak));
    return node;
  };
  const line = (shares, index) => el("tr", heading(queryWords[index], "row"), shares.map(cell));
  fill(
    table,
    el(
      "thead",
      el(
        "tr",
        el("td"),
        words.map((word) => heading(word, "col")),
      ),
    ),
    el("tbody", attention.map(line)),
  );
}
