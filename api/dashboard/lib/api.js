import { encoded } from "./route.js";
import { session, signOut } from "./session.js";

/** A request failed. `status` is absent when the server was not reached. */
export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  get mayPass() {
    return !this.status || this.status >= 500;
  }
}

export const path = (...parts) => parts.map(encodeURIComponent).join("/");

export async function request(method, where, { query = {}, body, headers, signal } = {}) {
  const { token } = session.get();
  const response = await fetch(`v1/${where}?${encoded(query)}`, {
    method,
    signal,
    cache: "no-store",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": "application/json", ...headers },
    body: JSON.stringify(body),
  }).catch(() => {
    throw new ApiError("The server cannot be reached.");
  });
  if (response.ok) return response;
  // A proxy in between may answer with something that is not a problem document.
  const { detail } = await response.json().catch(() => ({}));
  if (response.status === 401 && token && token === session.get().token) signOut(detail);
  throw new ApiError(detail ?? `The server answered ${response.status}.`, response.status);
}

export async function get(where, query, reviver) {
  return JSON.parse(await (await request("GET", where, { query })).text(), reviver);
}

/** Follows a list's cursor, for at most `most` pages. */
export async function getPages(where, query, most = Infinity, reviver = undefined) {
  const pages = [];
  let cursor;
  do {
    const page = await get(where, { ...query, cursor }, reviver);
    pages.push(page.items);
    cursor = page.next_cursor;
  } while (cursor && pages.length < most);
  return { items: pages.flat(), more: Boolean(cursor) };
}

// A command whose answer was lost may have taken effect. Sent again as it was, it keeps its key, and so acts once.
const unanswered = new Map();

export async function send(where, body = {}, method = "POST") {
  const command = JSON.stringify([method, where, body]);
  if (!unanswered.has(command)) unanswered.set(command, crypto.getRandomValues(new Uint32Array(4)).join("-"));
  const headers = { "Idempotency-Key": unanswered.get(command) };
  const answer = await (await request(method, where, { body, headers })).json();
  unanswered.clear(); // after another command, the same one again is a new wish: pause, resume, pause
  return answer;
}
