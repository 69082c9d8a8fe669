import { get } from "../lib/api.js";
import { html, useEffect, useErrorBoundary, useLayoutEffect } from "../lib/html.js";
import { useLive } from "../lib/live.js";
import { route } from "../lib/route.js";
import { identity, mayOperate, mayRead, session, signIn, signOut, signOutEverywhere } from "../lib/session.js";
import { connection, followStream } from "../lib/stream.js";
import { Button, Field, Overlays } from "../parts/actions.js";
import { Awaited, Problem } from "../parts/blocks.js";
import { Center } from "./center.js";
import { Chat } from "./chat.js";
import { askToLaunch } from "./launch.js";
import { Missions } from "./missions.js";
import { Schedules } from "./schedules.js";
import { onShortcut } from "./shortcuts.js";
import { toggleTheme } from "./theme.js";

const PAGES = [
  { name: "Missions", View: Missions },
  { name: "Command center", page: "center", View: Center },
  { name: "Chat", page: "chat", View: Chat },
  { name: "Schedules", page: "schedules", View: Schedules },
];
const CONNECTION = { connecting: ["grey", "Connecting"], live: ["green", "Live"], lost: ["amber", "Reconnecting"] };

const logo = () => html`<img src="dashboard/icon.svg" alt="" width="20" height="20" />`;

export function App() {
  const { token, reason } = session.use();
  return token ? html`<${Identified} key=${token} />` : html`<${SignIn} reason=${reason} />`;
}

function SignIn({ reason }) {
  function onSubmit(event) {
    event.preventDefault();
    signIn(new FormData(event.currentTarget).get("token").trim());
  }
  return html`
    <main class="sign-in">
      <form onSubmit=${onSubmit}>
        <h1 class="brand">${logo()}missionlog</h1>
        <p class="muted">Open the address that <code>missionlog serve</code> printed, or paste a token.</p>
        <${Field} label="Token" name="token" type="password" required autofocus />
        <${Problem} error=${reason && { message: reason }} />
        <button class="primary">Sign in</button>
      </form>
    </main>
  `;
}

function Identified() {
  const { data: me, error } = useLive("me", () => get("me").then(admit), { subject: false });
  return me && mayRead()
    ? html`<${Shell} me=${me} />`
    : html`<main class="sign-in"><${Awaited} error=${error} /></main>`;
}

function admit(me) {
  identity.set(me);
  if (!mayRead()) signOut(`A token of role ${me.role} cannot read missions. Use an admin's, operator's or auditor's.`);
  return me;
}

function Connection() {
  const state = connection.use();
  const [tone, word] = CONNECTION[state];
  return html`<span class="connection ${state} ${tone}" role="status"><span>${word}</span></span>`;
}

/** A view that cannot be drawn leaves the rest of the page working. */
function Guarded({ place, children }) {
  const [error, reset] = useErrorBoundary(console.error);
  useLayoutEffect(reset, [place]);
  return error ? html`<main class="page"><${Problem} error=${error} /></main>` : children;
}

function Shell({ me }) {
  const place = route.use();
  const current = PAGES.find(({ page }) => page === place.page) ?? PAGES[0];
  useEffect(followStream, []);
  useLayoutEffect(() => {
    addEventListener("keydown", onShortcut);
    return () => removeEventListener("keydown", onShortcut);
  }, []);

  return html`
    <header class="top">
      <span class="brand">
        ${logo()}
        <span>missionlog</span>
      </span>
      <nav aria-label="Pages">
        ${PAGES.map(
          ({ name, page }) => html`
            <a
              href=${page ? `#page=${page}` : "#view=active"}
              aria-current=${name === current.name ? "page" : undefined}
            >
              ${name}
            </a>
          `,
        )}
      </nav>
      <${Connection} />
      <span class="who muted clip" title="Workspace ${me.workspace}">
        ${me.name === me.role ? me.role : `${me.name} · ${me.role}`}
      </span>
      <${Button} icon="theme" look="quiet" label="Switch theme" onClick=${toggleTheme} />
      <${Button} icon="leave" look="quiet" label="Sign out" onClick=${signOutEverywhere} />
      ${
        mayOperate() &&
        html`
          <${Button} icon="plus" look="primary" label="New mission" onClick=${askToLaunch}><span>New mission</span><//>
        `
      }
    </header>
    <${Guarded} place=${place}><${current.View} place=${place} /><//>
    <${Overlays} />
  `;
}
