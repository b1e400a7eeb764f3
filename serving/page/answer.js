// Draws a prediction. Users' text only ever enters the page through `textContent`.

export const byId = (id) => document.getElementById(id);
export const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);

const percent = (share) => `${(100 * share).toFixed(1)}%`;

function scoreRow(name, score, chosen) {
  const row = fromTemplate("score-row");
  row.classList.toggle("chosen", chosen);
  row.querySelector(".name").textContent = name;
  row.querySelector(".bar").style.width = percent(score);
  row.querySelector(".number").textContent = percent(score);
  return row;
}

function evidenceRow(support) {
  const row = fromTemplate("evidence-row");
  row.querySelector(".text").textContent = support.text;
  row.querySelector(".number").textContent = percent(support.weight);
  row.querySelector("input").addEventListener("change", () => drawAttention(support));
  return row;
}

function heading(word, scope) {
  return Object.assign(document.createElement("th"), { textContent: word, scope, dir: "auto" });
}

function drawAttention({ words, query_words: queryWords, attention }) {
  const table = byId("attention");
  table.replaceChildren();
  const top = table.createTHead().insertRow();
  top.insertCell();
  top.append(...words.map((word) => heading(word, "col")));

  const body = table.createTBody();
  const peak = Math.max(...attention.map((shares) => Math.max(...shares)));
  attention.forEach((shares, index) => {
    const row = body.insertRow();
    row.append(heading(queryWords[index], "row"));
    for (const share of shares) {
      const cell = row.insertCell();
      cell.textContent = Math.round(100 * share);
      cell.style.setProperty("--heat", percent(share / peak));
      cell.classList.toggle("hot", share / peak > 0.7);
    }
  });
}

export function drawPrediction({ labels, scores, truncated, evidence = [] }) {
  // Objects put keys such as "7" first, whatever order the server gave them in.
  const ranked = Object.entries(scores).sort((a, b) => b[1] - a[1]);
  byId("scores").replaceChildren(
    ...ranked.map(([name, score]) => scoreRow(name, score, labels.includes(name))),
  );
  const verdict = labels.length ? `Chosen: ${labels.join(", ")}.` : "No label fits.";
  byId("verdict").textContent = truncated ? `${verdict} The text's end was not read.` : verdict;

  byId("why").hidden = !evidence.length;
  byId("evidence").replaceChildren(...evidence.map(evidenceRow));
  if (evidence.length) {
    byId("explained").textContent = evidence[0].label;
    byId("evidence").querySelector("input").checked = true;
    drawAttention(evidence[0]);
  }
}
