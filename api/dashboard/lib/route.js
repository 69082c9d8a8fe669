// The address is the state of the view: `#mission=ID&tab=feed`. A fragment never reaches a server or its log.

import { store } from "./store.js";

const read = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export const route = store(read());
addEventListener("hashchange", () => route.set(read()));

/** The fields that have a value, encoded. One that is a list is repeated. */
export function encoded(fields) {
  const pairs = Object.entries(fields).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  return String(new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")));
}

export const address = (fields) => `#${encoded(fields)}`;

/** The present address, with some fields changed. */
export const nearby = (changes) => address({ ...route.get(), ...changes });

/** A tab of the present mission, without what was chosen in another tab. */
export function inTab(tab, fields) {
  const { view, agent, q, mission, at } = route.get();
  return address({ view, agent, q, mission, at, tab, ...fields });
}

/** A task's panel. A later task may take its key over, so its number is used where that is known. */
export const atTask = (number, key) => nearby(number ? { number, task: null } : { number: null, task: key });

export function go(target) {
  location.hash = target;
}

/** Like `go`, but with no step for the Back button. It yields to a move whose `hashchange` has yet to arrive. */
export function replace(target) {
  if (address(read()) !== address(route.get())) return;
  history.replaceState(null, "", target);
  route.set(read());
}
