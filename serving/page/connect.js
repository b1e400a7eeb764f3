// Finds out what the server has and allows, asks for its keys, and waits for it while it is away.

import { call, connection, server, useKey } from "./api.js";
import { byId } from "./dom.js";

const RETRY_MS = 1500;

let retry;
let lockedRoute;
let onChange;

/** `listener` is called when the server is first reached, and whenever it is back or unlocked. */
export function connect(listener) {
  onChange = listener;
  connection.addEventListener("lost", () => surveyAfter(0));
  byId("unlock").addEventListener("submit", unlock);
  byId("key").addEventListener("input", () => (byId("key-problem").textContent = ""));
  return survey();
}

export async function listTasks() {
  try {
    const { tasks, keep_unsure: keepUnsure } = await call("v1/tasks", { probe: true });
    Object.assign(server, { access: "open", tasks: tasks.map((it) => it.name), keepUnsure });
  } catch (error) {
    const access = { 401: "locked", 403: "off" }[error.status] ?? "away";
    Object.assign(server, { access, tasks: Object.keys(server.model.tasks), why: error.message });
  }
}

function surveyAfter(milliseconds) {
  clearTimeout(retry);
  retry = setTimeout(survey, milliseconds);
}

async function survey() {
  const before = server.model && server.access;
  try {
    server.model = await call("v1/model", { probe: true });
  } catch (error) {
    server.model = null;
    if (error.status === 401) return askForKey("v1/model", "This server needs its API key");
    const state = error.status ? `The server is not ready. ${error.message}` : error.message;
    return wait(state);
  }
  await listTasks();
  byId("model").textContent = `${server.model.name} · version ${server.model.version}`;
  byId("model").hidden = false;
  askForKey(server.access === "locked" && "v1/tasks", "To edit tasks, enter the admin key");
  if (server.access === "away") wait(`Stored tasks cannot be listed. ${server.why}`);
  if (server.access !== before) onChange();
}

function wait(state) {
  byId("connection").textContent = `${state} This page will carry on by itself.`;
  byId("connection").hidden = false;
  surveyAfter(RETRY_MS);
}

function askForKey(route, title) {
  lockedRoute = route;
  byId("connection").hidden = true;
  byId("unlock").hidden = !route;
  byId("key-title").textContent = title;
}

/** A key is kept only once it has worked, so a wrong admin key does not displace the API key. */
async function unlock(event) {
  event.preventDefault();
  const key = byId("key").value.trim();
  byId("key-problem").textContent = "";
  try {
    await call(lockedRoute, { key, probe: true });
  } catch (error) {
    const isWrong = error.status === 401;
    byId("key-problem").textContent = isWrong ? "That key was not accepted." : error.message;
    return byId("key").select();
  }
  useKey(key);
  byId("key").value = "";
  await survey();
}
