// Numbers and names, as the page writes them.

export const number = (value) => value.toLocaleString("en");
export const percent = (share, digits = 1) => `${(100 * share).toFixed(digits)}%`;
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const named = (label) => `“${label}”`;
export const allNamed = (labels, most = 5) =>
  new Intl.ListFormat("en-GB").format([
    ...labels.slice(0, most).map(named),
    ...(labels.length > most ? [`${number(labels.length - most)} more`] : []),
  ]);
