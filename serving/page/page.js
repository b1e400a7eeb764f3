// Turns the form into a request, and sends it whenever the form changes.

import { byId, drawPrediction, fromTemplate } from "./answer.js";
import { readCells } from "./spreadsheet.js";

const OPENING_LABELS = new Map([
  ["late delivery", ["The parcel should have arrived on Friday", "My order is a week overdue"]],
  ["lost parcel", ["Tracking says delivered but it is not here", "The courier cannot find my box"]],
  ["billing", ["I was charged twice this month", "Why is my invoice higher than usual?"]],
  ["damaged item", []],
]);
const SCORES_SHOWN = 10;
const TYPING_PAUSE_MS = 350;

let inFlight = new AbortController();
let typingTimer;

function labelCard(name = "", examples = []) {
  const card = fromTemplate("label-card");
  card.querySelector(".name").value = name;
  card.querySelector(".examples").value = examples.join("\n");
  card.querySelector(".remove").addEventListener("click", () => {
    card.remove();
    byId("add").focus();
    classify();
  });
  return card;
}

function setLabels(labels) {
  byId("labels").replaceChildren(...[...labels].map((entry) => labelCard(...entry)));
}

/** The labels and examples in the editor. A card with nothing in it yet is left out. */
function readEditor() {
  const [labels, examples] = [new Set(), []];
  for (const card of byId("labels").children) {
    const label = card.querySelector(".name").value.trim();
    const texts = card.querySelector(".examples").value.split("\n").filter((line) => line.trim());
    if (label || texts.length) labels.add(label);
    examples.push(...texts.map((text) => ({ text, label })));
  }
  return examples.length ? { labels: [...labels], examples } : { labels: [...labels] };
}

function currentRequest() {
  const task = byId("task").value;
  const body = { texts: [byId("text").value], ...(task ? { task } : readEditor()) };
  for (const box of byId("ask").querySelectorAll("[type=checkbox]")) {
    if (box.checked !== box.defaultChecked) body[box.name] = box.checked;
  }
  if (task || body.labels.length > SCORES_SHOWN) body.top_k = SCORES_SHOWN;
  body.explain = true;
  return { route: task || body.examples ? "v1/episodic" : "v1/zero-shot", body };
}

function asCurl({ route, body }) {
  const quote = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const fields = Object.entries(body).map(([name, value]) =>
    name === "examples"
      ? `"examples": [\n    ${value.map((example) => JSON.stringify(example)).join(",\n    ")}]`
      : `"${name}": ${JSON.stringify(value)}`,
  );
  return [
    `curl ${quote(new URL(route, document.baseURI).href)}`,
    ...(byId("key").value ? ['-H "Authorization: Bearer $BACKMODEL_API_KEY"'] : []),
    "-H 'Content-Type: application/json'",
    `-d ${quote(`{\n  ${fields.join(",\n  ")}\n}`)}`,
  ].join(" \\\n  ");
}

/** The server's answer. Throws an Error that is fit to show. */
async function call(route, options = {}) {
  const headers = { "Content-Type": "application/json" };
  if (byId("key").value) headers.Authorization = `Bearer ${byId("key").value}`;
  const response = await fetch(route, { headers, ...options });
  byId("unlock").hidden = response.status !== 401;
  if (response.ok) return response.json();
  const refusal = await response.json().catch(() => null);
  throw new Error(refusal?.error?.message ?? `The server answered ${response.status}.`);
}

function showError(message) {
  byId("error").textContent = message;
  byId("error").hidden = !message;
}

async function classify() {
  clearTimeout(typingTimer);
  inFlight.abort();
  const { signal } = (inFlight = new AbortController());
  const request = currentRequest();
  byId("curl").textContent = asCurl(request);
  byId("copy").textContent = "Copy";
  byId("result").ariaBusy = true;
  try {
    const body = JSON.stringify(request.body);
    const { model, predictions } = await call(request.route, { method: "POST", body, signal });
    drawPrediction(predictions[0]);
    byId("model").textContent = `${model.name} · version ${model.version}`;
    byId("model").hidden = false;
    showError("");
  } catch (error) {
    if (signal.aborted) return;
    showError(error.message);
  }
  byId("result").hidden = !byId("error").hidden;
  byId("result").ariaBusy = false;
}

function classifyAfterPause() {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(classify, TYPING_PAUSE_MS);
}

async function connect() {
  classify();
  // If this fails, so does the request above, which shows why.
  const { tasks } = await call("v1/model").catch(() => ({ tasks: {} }));
  const select = byId("task");
  const named = Object.keys(tasks).map((name) => new Option(`Task: ${name}`, name));
  select.replaceChildren(select.options[0], ...named);
  select.hidden = !named.length;
}

function onSubmit(id, action) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
}

onSubmit("ask", classify);
onSubmit("unlock", connect);
byId("ask").addEventListener("input", classifyAfterPause);
byId("labels").addEventListener("input", classifyAfterPause);

byId("task").addEventListener("change", ({ target }) => {
  byId("editor").disabled = Boolean(target.value);
  classify();
});

byId("add").addEventListener("click", () => {
  byId("labels").appendChild(labelCard()).querySelector(".name").focus();
});

byId("import").addEventListener("click", () => {
  const cells = byId("cells");
  try {
    setLabels(readCells(cells.value));
    cells.value = "";
    classify();
  } catch (error) {
    cells.setCustomValidity(error.message);
    cells.reportValidity();
  }
});
byId("cells").addEventListener("input", ({ target }) => target.setCustomValidity(""));

byId("copy").addEventListener("click", async ({ target }) => {
  // Over plain HTTP to another machine there is no clipboard, and the selection has to do.
  getSelection().selectAllChildren(byId("curl"));
  await navigator.clipboard?.writeText(byId("curl").textContent);
  target.textContent = navigator.clipboard ? "Copied" : "Selected";
});

setLabels(OPENING_LABELS);
connect();
