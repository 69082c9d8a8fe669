// One connection to the event stream. An event only says what to read again, so none has to be replayed after a gap.

import { request } from "./api.js";
import { store } from "./store.js";

const SILENCE_MS = 30_000; // several of the server's keep-alives
const RETRY_MS = [250, 500, 1000, 2000, 3000];

export const connection = store("connecting");

/** How many purges and erasures have been heard of. What is kept from earlier reads must not outlast one. */
export const removals = store(0);

const listeners = new Set();

/** The listener is given the id of what changed, or nothing when anything may have. Returns how to stop. */
export function onChange(listener) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function announce(subject) {
  for (const listener of listeners) listener(subject);
}

async function listen(stopped, onOpen) {
  const silence = new AbortController();
  let watchdog;
  const heard = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(() => silence.abort(), SILENCE_MS);
  };
  heard();
  const response = await request("GET", "events/stream", { signal: AbortSignal.any([stopped, silence.signal]) });
  onOpen();
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    heard();
    const lines = (unfinished + chunk.value).split("\n");
    unfinished = lines.pop();
    const events = lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));
    if (events.some(({ type }) => /Erased$|Purged$/.test(type))) removals.set(removals.get() + 1);
    for (const subject of new Set(events.map((event) => event.subject))) announce(subject);
  }
}

async function keepListening(stopped) {
  let failures = 0;
  const onOpen = () => {
    failures = 0;
    connection.set("live");
    announce();
  };
  while (!stopped.aborted) {
    await listen(stopped, onOpen).catch(() => {}); // however it ended, the remedy is to connect again
    if (stopped.aborted) return;
    connection.set("lost");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS[failures++] ?? RETRY_MS.at(-1)));
  }
}

/** Listens while the tab is visible, as a browser has only six connections to a host for all its tabs. */
export function followStream() {
  let current;
  const restart = () => {
    current?.abort();
    current = new AbortController();
    if (!document.hidden) keepListening(current.signal);
  };
  restart();
  document.addEventListener("visibilitychange", restart);
  return () => {
    document.removeEventListener("visibilitychange", restart);
    current.abort();
  };
}
