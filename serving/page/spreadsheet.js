// Reads cells copied from a spreadsheet, which arrive as tab-separated text.

// A spreadsheet quotes a cell only when it holds a tab, a line break or a quotation mark.
const CELL = /(?:"((?:[^"]|"")*)"|([^\t\n]*))(\t|\n|$)/g;
const LABEL_HEADING = /^(labels?|category|intent|class)$/i;

function parseRows(pasted) {
  const rows = [[]];
  for (const [, quoted, plain, separator] of pasted.matchAll(CELL)) {
    const cell = quoted?.replaceAll('""', '"') ?? plain;
    rows.at(-1).push(cell.replace(/\s+/g, " ").trim());
    if (separator !== "\t") rows.push([]);
  }
  return rows.filter((row) => row.some(Boolean));
}

/** Labels repeat and examples do not. Failing that, labels are the shorter of the two. */
function guessLabelColumn(rows) {
  const [first, second] = [0, 1].map((column) => rows.map((row) => row[column] ?? ""));
  const filled = (cells) => cells.filter(Boolean).length;
  const lead =
    filled(first) - filled(second) ||
    new Set(second).size - new Set(first).size ||
    second.join("").length - first.join("").length;
  return lead > 0 ? 0 : 1;
}

/** A Map from each label to its examples. Throws an Error that is fit to show. */
export function readCells(pasted) {
  const rows = parseRows(pasted);
  if (!rows.length) throw new Error("Paste some cells first.");
  if (rows.some((row) => row.slice(2).some(Boolean))) {
    throw new Error("There are more than two columns. Copy only the examples and their labels.");
  }
  const headed = rows[0].findIndex((cell) => LABEL_HEADING.test(cell));
  if (headed >= 0) rows.shift();
  const column = headed >= 0 ? headed : guessLabelColumn(rows);

  const labels = new Map();
  for (const row of rows) {
    const [label, example] = [row[column], row[1 - column]];
    if (!label) throw new Error(`The example “${example}” has no label. Give it one.`);
    if (!labels.has(label)) labels.set(label, []);
    if (example) labels.get(label).push(example);
  }
  return labels;
}
