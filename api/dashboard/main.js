import { keepFocus } from "./lib/focus.js";
import { html, render } from "./lib/html.js";
import { startSession } from "./lib/session.js";
import { App } from "./views/app.js";

startSession();
keepFocus();
render(
  html`
    <${App} />
  `,
  document.getElementById("app"),
);
