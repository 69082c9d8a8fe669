// The token. It lasts as long as the tab: a local port is soon another program's, which could read lasting storage.

import { nearby, replace, route } from "./route.js";
import { store } from "./store.js";

// With the path, as a proxy may serve several missionlogs under one host, each with tokens of its own.
const KEY = `missionlog.token${location.pathname}`;
const SIGNED_OUT = `${KEY} signed out`;
const otherTabs = new BroadcastChannel(KEY);

/** `{ token }`, or `{ reason }` when signed out. */
export const session = store({ token: sessionStorage.getItem(KEY) });

/** What `GET /me` answered. */
export const identity = store(null);

export const mayOperate = () => ["admin", "operator"].includes(identity.get().role);
export const mayRead = () => mayOperate() || identity.get().role === "auditor";
export const mayAcceptRubric = ({ owner }) =>
  identity.get().role === "admin" || (mayOperate() && identity.get().name === owner);

export function signIn(token) {
  if (!/^[ -~]+$/.test(token)) return signOut("That is not a token: it has characters that no token has.");
  sessionStorage.setItem(KEY, token);
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(SIGNED_OUT);
  session.set({ token });
}

/** From now on, this tab borrows no token. */
export function signOut(reason) {
  sessionStorage.removeItem(KEY);
  sessionStorage.setItem(SIGNED_OUT, "yes");
  session.set({ reason });
}

/** Also in every tab that has the same token. A new tab then borrows none, until somebody signs in. */
export function signOutEverywhere() {
  otherTabs.postMessage({ ended: session.get().token });
  localStorage.setItem(SIGNED_OUT, "yes");
  signOut();
}

function takeTokenFromAddress() {
  const { token } = route.get();
  if (!token) return;
  replace(nearby({ token: null }));
  signIn(token);
}

export function startSession() {
  takeTokenFromAddress();
  addEventListener("hashchange", takeTokenFromAddress);
  // A link that is opened in a new tab borrows the token of a tab that is still open.
  const wasSignedOut = sessionStorage.getItem(SIGNED_OUT) || localStorage.getItem(SIGNED_OUT);
  let borrowing = !session.get().token && !wasSignedOut;
  otherTabs.onmessage = ({ data: { wanted, offered, ended } }) => {
    const { token } = session.get();
    if (wanted && token) otherTabs.postMessage({ offered: token });
    if (offered && borrowing && !token && !sessionStorage.getItem(SIGNED_OUT)) signIn(offered);
    if (offered) borrowing = false;
    if (ended && ended === token) signOut();
  };
  if (borrowing) otherTabs.postMessage({ wanted: true });
}
