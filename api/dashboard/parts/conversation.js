import { path, sender } from "../lib/api.js";
import { html, useRef, useState } from "../lib/html.js";
import { mayOperate } from "../lib/session.js";
import { submitOnModEnter, useAttempt } from "./actions.js";
import { Ago, Awaited, Empty, Problem, Prose, useFirst } from "./blocks.js";
import { Markdown } from "./rich.js";

export function Messages({ items, error, children }) {
  const [newest, more] = useFirst(items?.toReversed() ?? [], 100);
  return html`
    <div class="messages" role="log" aria-label="Messages" tabindex="0">
      <div>
        ${!items && html`<${Awaited} error=${error} />`}
        ${
          items?.length === 0 &&
          html`
            <${Empty} icon="chat" title="Say what you want done">
              A plain message gets an answer or a plan. To set the terms yourself, write
              <code>${"/mission Make the tests pass\nRubric:\n- No test fails\nBudget: 2M"}</code>
            <//>
          `
        }
        ${more}
        ${newest.toReversed().map(
          ({ version, author, actor, time, text, mission_id }) => html`
            <div class="message ${author}" key=${version}>
              <div class="muted">
                <strong>${author === "user" ? actor : "missionlog"}</strong>
                <${Ago} time=${time} />
              </div>
              ${
                author === "user"
                  ? html`<${Prose} text=${text} lines=${16} />`
                  : html`<${Markdown} text=${text} lines=${40} mission=${mission_id && { id: mission_id }} />`
              }
            </div>
          `,
        )}
        ${children}
      </div>
    </div>
  `;
}

export function Composer({ conversation, agent, children }) {
  const [error, setError] = useState(null);
  const [attempt, busy] = useAttempt(setError);
  const post = useRef(sender());
  function onSubmit(event) {
    event.preventDefault();
    const box = event.currentTarget.elements.text;
    const text = box.value;
    attempt(async () => {
      await post.current(path("conversations", conversation, "messages"), { text, agent });
      post.current = sender(); // the same words again are a new message
      if (box.value.startsWith(text)) box.value = box.value.slice(text.length); // what was typed meanwhile stays
    });
  }
  return (
    mayOperate() &&
    html`
      <form class="composer" onSubmit=${onSubmit} onKeyDown=${submitOnModEnter}>
        <textarea
          name="text"
          aria-label="Message"
          rows="2"
          required
          placeholder="A message, or /mission, /goal, /auto-research"
        />
        <${Problem} error=${error} />
        <div class="tools">
          ${children}
          <small class="wide-only">Ctrl+Enter sends</small>
          <button class="primary" aria-busy=${busy}>Send</button>
        </div>
      </form>
    `
  );
}
