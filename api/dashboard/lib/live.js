// Reading from the API, and reading again when the stream says that something changed.

import { getPages } from "./api.js";
import { useLayoutEffect, useRef, useState } from "./html.js";
import { onChange, removals } from "./stream.js";

const RETRY_MS = 2000;

/**
 * Runs `work` once for any number of pokes, one run at a time. After a run it rests for `restMs`, or for as long as the
 * run took if that is longer, so that a flood of events loads neither the page nor the server.
 */
function paced(work, restMs) {
  let busy = false;
  let owed = false;
  return async function poke() {
    owed = true;
    if (busy) return;
    busy = true;
    while (owed) {
      owed = false;
      const began = performance.now();
      await work();
      await new Promise((resolve) => setTimeout(resolve, Math.max(restMs, performance.now() - began)));
    }
    busy = false;
  };
}

/**
 * `{ data, error }` of `load(previousData)`.
 *
 * - `name`: what is read. When it changes, the old data is dropped.
 * - `subject`: the mission or conversation whose events matter; by default all do, and with `false` none.
 * - `also`: a value whose change reads it again, while the old data stays in view.
 *
 * Data with `isPartial` set is shown, and then read on from. A refusal drops the data, which may have been erased.
 */
export function useLive(name, load, { subject, also, restMs = 150 } = {}) {
  const [state, setState] = useState({});
  const latest = useRef({});
  latest.current.load = load;

  useLayoutEffect(() => {
    let data;
    let wanted = true;
    const poke = paced(async () => {
      if (!wanted) return;
      try {
        const read = (data = await latest.current.load(data));
        if (wanted)
          setState((old) => (old.name === name && old.data === read && !old.error ? old : { name, data: read }));
        if (read?.isPartial) poke();
      } catch (error) {
        const mayPass = error.mayPass ?? true;
        if (!mayPass) data = undefined;
        if (wanted) setState({ name, data, error: data ? null : error });
        if (mayPass) setTimeout(poke, RETRY_MS);
      }
    }, restMs);
    latest.current.poke = poke;
    const stop = onChange((changed) => {
      if (changed === undefined || subject === undefined || changed === subject) poke();
    });
    return () => {
      wanted = false;
      stop();
    };
  }, [name]);
  useLayoutEffect(() => void latest.current.poke(), [name, also]);

  return { ...(state.name === name && state), readAgain: () => latest.current.poke() };
}

/** What is read once for each `name`, as no event can change it. */
export const useOnce = (name, load) => useLive(name, (known) => known ?? load(), { subject: false });

/** The first pages of a list. `showMore` is set while there are others. */
export function usePages(where, query, { reviver, also, ...options } = {}) {
  const name = JSON.stringify([where, query]);
  const [opened, setOpened] = useState({});
  const pages = opened.name === name ? opened.pages : 1;
  const load = () => getPages(where, query, pages, reviver);
  const { data, error } = useLive(name, load, { ...options, also: `${pages} ${also}` });
  return {
    first: data?.first,
    items: data?.items,
    error,
    showMore: data?.more ? () => setOpened({ name, pages: pages + 1 }) : null,
  };
}

/** A list that only grows, from version `after` on. Each read asks only for what is new. */
export function useTail(where, subject, after = 0) {
  const load = async (known = []) => {
    const { items } = await getPages(where, { after: known.at(-1)?.version ?? after, limit: 1000 });
    return items.length ? [...known, ...items] : known;
  };
  const { data, error } = useLive(`${where} ${after} ${removals.use()}`, load, { subject });
  return { items: data, error };
}
