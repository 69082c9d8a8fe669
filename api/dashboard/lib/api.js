import { encoded } from "./route.js";
import { session, signOut } from "./session.js";

const BYTES = "application/octet-stream";

/** A request failed. `status` is absent when the server was not reached. */
export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  get mayPass() {
    return !this.status || this.status === 429 || this.status >= 500;
  }
}

export const path = (...parts) => parts.map(encodeURIComponent).join("/");

export async function request(method, where, { query = {}, body, headers, signal } = {}) {
  const { token } = session.get();
  const [type, content] = body instanceof Blob ? [BYTES, body] : ["application/json", JSON.stringify(body)];
  const response = await fetch(`v1/${where}?${encoded(query)}`, {
    method,
    signal,
    cache: "no-store",
    headers: { Authorization: `Bearer ${token}`, "Content-Type": type, ...headers },
    body: content,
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
    pages.push(page);
    cursor = page.next_cursor;
  } while (cursor && pages.length < most);
  return { first: pages[0], items: pages.flatMap(({ items }) => items), more: Boolean(cursor) };
}

export const getBlob = async (where, query) => (await request("GET", where, { query })).blob();

/** Saves an answer as a file. Its type is one that no browser shows as a page. */
export async function download(name, where, query) {
  const href = URL.createObjectURL(new Blob([await getBlob(where, query)], { type: BYTES }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/**
 * Sends the commands of one wish, such as one form. A command whose answer was lost may have taken effect, so when the
 * same sender repeats it, it keeps its idempotency key and acts once. A later wish has a sender of its own.
 */
export function sender() {
  const keys = new Map();
  return async function post(where, body = {}, method = "POST") {
    const command = JSON.stringify([method, where, body]);
    if (!keys.has(command)) keys.set(command, crypto.getRandomValues(new Uint32Array(4)).join("-"));
    const headers = method === "POST" ? { "Idempotency-Key": keys.get(command) } : {};
    try {
      const response = await request(method, where, { body: method === "DELETE" ? undefined : body, headers });
      return response.status === 204 ? null : await response.json();
    } catch (error) {
      if (error.mayPass === false) keys.delete(command); // it was refused, so it may be tried afresh
      throw error;
    }
  };
}

export const send = (...command) => sender()(...command);
