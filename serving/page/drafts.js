// Keeps what was typed, ticked and chosen across a reload, until the tab is closed.
// A text can be erased from a task, so only its fingerprint comes here.

const memory = new Map(); // for a browser that refuses storage, or has run out of it
const unstored = new Set();
const fields = new Map(); // A view may have drawn a draft's field again since it was submitted.

addEventListener("beforeunload", (event) => unstored.size && event.preventDefault());

export function recall(name, otherwise) {
  try {
    return memory.get(name) ?? JSON.parse(sessionStorage.getItem(name)) ?? otherwise;
  } catch {
    return otherwise;
  }
}

export function remember(name, value) {
  memory.set(name, value);
  unstored.delete(name);
  try {
    sessionStorage.removeItem(name);
    if (value !== undefined) sessionStorage.setItem(name, JSON.stringify(value));
  } catch {
    if (value !== undefined) unstored.add(name);
  }
}

export const forget = (name) => remember(name, undefined);

/** Give a field its draft, and keep the draft current until `field.forget()` or `field.clear()`. */
export function drafted(name, field) {
  const property = field.type === "checkbox" ? "checked" : "value";
  field[property] = recall(name, field[property]);
  field.autocomplete = "off"; // On Back, a browser would put its own idea of the value there.
  field.addEventListener("input", () => remember(name, field[property]));
  fields.set(name, field);
  const clear = () => {
    forget(name);
    fields.get(name).value = "";
  };
  return Object.assign(field, { forget: () => forget(name), clear });
}

/** 64 bits that stand for a value. Browsers have no hash of their own over plain HTTP. */
export function fingerprint(value) {
  let [low, high] = [1, 2];
  for (const character of JSON.stringify(value)) {
    low = Math.imul(low ^ character.codePointAt(0), 0x9e3779b1) ^ (high >>> 15);
    high = Math.imul(high ^ low, 0x85ebca6b) ^ (low >>> 13);
  }
  return `${low.toString(36)}.${high.toString(36)}`;
}
