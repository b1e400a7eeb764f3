// Speaks to the server. Every failure is a `Failure`, whose message is fit to show.

import { recall, remember } from "./drafts.js";

const MAX_TRIES = 30;
const RETRY_MS = 2000;
const FOR_A_TERMINAL = /`backmodel | --[a-z]|BACKMODEL_/;

export class Failure extends Error {
  /** `status` is 0 if the server gave no answer, and undefined if it was not asked. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** Sends "lost" when the server stops answering, or stops taking the key. */
export const connection = new EventTarget();

/** What is known of the server. `tasks` are "open", "locked", "off" or "away". */
export const server = { model: null, access: "away", tasks: [], keepUnsure: 0 };

export const hasKey = () => Boolean(recall("key"));
export const useKey = (key) => remember("key", key);

export function requireRoomFor(bytes) {
  const most = server.model?.limits.body_bytes ?? Infinity;
  if (bytes <= most) return;
  const megabytes = (size) => `${(size / 2 ** 20).toFixed(1)} MB`;
  throw new Failure(
    `That is ${megabytes(bytes)} to send, and this server takes ${megabytes(most)} at a time. ` +
      "Split it into smaller parts, and add them one by one.",
  );
}

/** With a `body`, the method is POST unless it is given. A `probe` expects to be refused. */
export async function call(route, { body, method, signal, key = recall("key"), probe } = {}) {
  const json = body && new TextEncoder().encode(JSON.stringify(body));
  if (json) requireRoomFor(json.length);
  const headers = { "Content-Type": "application/json" };
  // A header holds bytes, and the server compares those with the key's UTF-8.
  if (key)
    headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;

  let response, answer;
  try {
    method ??= body ? "POST" : "GET";
    response = await fetch(route, { method, headers, body: json, signal, cache: "no-store" });
    answer = await response.json();
  } catch {
    signal?.throwIfAborted();
  }
  if (response?.ok && answer) return answer;
  const failure = failureOf(response?.status, answer?.error);
  if (!probe && [0, 401].includes(failure.status)) connection.dispatchEvent(new Event("lost"));
  throw failure;
}

/** `call`, for what changes nothing. It waits while the server is busy, or is preparing a task. */
export async function ask(route, options) {
  for (let tries = 1; ; tries++) {
    try {
      return await call(route, options);
    } catch (error) {
      if (![429, 503].includes(error.status) || tries === MAX_TRIES) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function failureOf(status, error) {
  // Anything but the server's own refusal is from a proxy in front of it, or from nobody.
  if (!error) return new Failure("The server is not answering. Check that it is running.", 0);
  if (status === 401) return new Failure("This needs a key. Enter it at the top of the page.", 401);
  // A refusal starts with the place in the request's JSON, which nobody here has seen.
  const problem = error.message.replace(/^[a-z_]+(\[\d+\]|\.[a-z_]+)*: (.)/, (...parts) =>
    parts[2].toUpperCase(),
  );
  // Only whoever starts the server can turn the task routes on.
  if (status === 403) return new Failure(problem, status);
  const [cause, ...remedies] = problem
    .replace("set `multi_label`", "tick “Several labels”")
    .replace(/,? or raise (it with --limit|BACKMODEL_).*/, ".")
    .split(/(?<=\.) /);
  const useful = remedies.filter((it) => !FOR_A_TERMINAL.test(it));
  return new Failure([cause, ...useful].join(" "), status);
}
