// Buttons and forms that change something. Whatever the server refuses is shown in its own words.

import { sender } from "../lib/api.js";
import { leaveFocus } from "../lib/focus.js";
import { html, useId, useLayoutEffect, useRef, useState } from "../lib/html.js";
import { route } from "../lib/route.js";
import { store } from "../lib/store.js";
import { announce } from "../lib/stream.js";
import { Problem } from "./blocks.js";
import { Icon } from "./icon.js";

// Both live at the root, so that no update of a view can remove a half-written form or an unread refusal.
const asked = store(null);
const refusal = store(null);

/** `attempt(work)` runs one at a time, and tells `onError` how it went. */
export function useAttempt(onError) {
  const [busy, setBusy] = useState(false);
  const running = useRef(false);
  async function attempt(work) {
    if (running.current) return;
    setBusy((running.current = true));
    onError(null);
    await work().catch(onError);
    setBusy((running.current = false));
    announce();
  }
  return [attempt, busy];
}

/** Enter in a text area is a new line, so Ctrl or Cmd with Enter sends. */
export function submitOnModEnter(event) {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  event.currentTarget.requestSubmit();
}

export function Button({ icon, look, label, children, ...rest }) {
  return html`
    <button type="button" class=${look} aria-label=${label} title=${label} ...${rest}>
      ${icon && html`<${Icon} name=${icon} />`}${children}
    </button>
  `;
}

/** A button that acts at once. It stays enabled while it waits, as a disabled one would lose the focus. */
export function Action({ run, ...rest }) {
  const [attempt, busy] = useAttempt(refusal.set);
  // By the second click of a double click, another button may have taken this place: Resume after Pause, say.
  const onClick = (event) => event.detail < 2 && !rest["aria-disabled"] && attempt(run);
  return html`<${Button} aria-busy=${busy} onClick=${onClick} ...${rest} />`;
}

const subjectOf = ({ page, mission, conversation }) => JSON.stringify([page, mission, conversation]);
let formsOpened = 0;

/**
 * Opens a form: `{ title, text, fields, confirm, look, submit(values, post), then(answer) }`.
 *
 * It belongs to the mission or page that is in view, and closes with it, unless it is for `anywhere`. `post` sends its
 * commands. `then` is called only if the form is still open when they are done.
 */
export function ask(form) {
  asked.set({ ...form, id: ++formsOpened, subject: subjectOf(route.get()), post: sender() });
}

export function Field({ label, hint, as = "input", value, children, ...rest }) {
  const id = useId();
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      <${as} id=${id} defaultValue=${value} aria-describedby=${hint && `${id}-hint`} autocomplete="off" ...${rest}>
        ${children}
      <//>
      ${hint && html`<small id="${id}-hint">${hint}</small>`}
    </div>
  `;
}

export function Tick({ label, name, checked }) {
  return html`
    <label class="tick">
      <input type="checkbox" name=${name} defaultChecked=${checked} />
      ${label}
    </label>
  `;
}

export const reasonField = () => html`<${Field} label="Reason" name="reason" placeholder="Optional" />`;

export function Dialog({ title, look, onClose, tools, children }) {
  const dialog = useRef(null);
  useLayoutEffect(() => {
    const [element, giveBack] = [dialog.current, leaveFocus()];
    element.showModal();
    element.querySelector("form :is(input, textarea)")?.focus();
    return giveBack;
  }, []);
  return html`
    <dialog ref=${dialog} class=${look} aria-label=${title} onClose=${onClose}>
      <div class="dialog-head">
        <h2>${title}</h2>
        ${tools}
        <${Button} icon="close" look="quiet" label="Close" onClick=${onClose} />
      </div>
      ${children}
    </dialog>
  `;
}

function Form({ id, title, text, fields, confirm, look = "primary", submit, then, post }) {
  const [error, setError] = useState(null);
  const isOpen = () => asked.get()?.id === id;
  const close = () => isOpen() && asked.set(null);
  const report = (fault) => (isOpen() ? setError(fault) : refusal.set({ message: `${title}: ${fault.message}` }));
  const [attempt, busy] = useAttempt(report);
  function onSubmit(event) {
    event.preventDefault();
    const values = Object.fromEntries(new FormData(event.currentTarget));
    for (const { name, files } of event.currentTarget.querySelectorAll("[type=file]")) values[name] = [...files];
    attempt(async () => {
      const answer = await submit(values, post);
      if (isOpen()) then?.(answer);
      close();
    });
  }
  return html`
    <${Dialog} title=${title} look="form" onClose=${close}>
      <form onSubmit=${onSubmit} onKeyDown=${submitOnModEnter}>
        <div class="fields">${text && html`<p class="muted">${text}</p>`}${fields}</div>
        <div class="dialog-foot">
          <${Problem} error=${error} />
          <button class=${look} aria-busy=${busy}>${confirm}</button>
        </div>
      </form>
    <//>
  `;
}

export function Overlays() {
  const [form, error] = [asked.use(), refusal.use()];
  const subject = subjectOf(route.use());
  const isAstray = form && !form.anywhere && form.subject !== subject;
  useLayoutEffect(() => void (isAstray && asked.set(null)), [isAstray]);
  useLayoutEffect(() => () => [asked, refusal].forEach((shown) => shown.set(null)), []);
  return html`
    ${form && !isAstray && html`<${Form} key=${form.id} ...${form} />`}
    ${
      error &&
      html`
        <div class="toast">
          <${Problem} error=${error} />
          <${Button} icon="close" look="quiet" label="Dismiss" onClick=${() => refusal.set(null)} />
        </div>
      `
    }
  `;
}
