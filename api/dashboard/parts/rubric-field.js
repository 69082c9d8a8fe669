// A rubric's text, and under it the criteria that the server will make of it.

import { send } from "../lib/api.js";
import { html, useRef, useState } from "../lib/html.js";
import { useLive } from "../lib/live.js";
import { Field } from "./actions.js";
import { Problem } from "./blocks.js";

export function RubricField({ label = "Rubric", hint }) {
  const [text, setText] = useState("");
  const box = useRef(null);
  const split = async () => (text.trim() ? (await send("rubrics/preview", { rubric: text })).items : []);
  const { data: criteria = [], error } = useLive("rubric", split, { subject: false, also: text, restMs: 250 });
  const isRunTogether = criteria.length === 1 && criteria[0].text === text.trim().replace(/\s*\n\s*/g, "\n");
  function makeList() {
    const area = box.current.querySelector("textarea");
    setText((area.value = text.trim().replace(/^\s*(?=\S)/gm, "- ")));
    area.focus();
  }
  return html`
    <div class="stack" ref=${box}>
      <${Field}
        label=${label}
        name="rubric"
        as="textarea"
        rows="4"
        placeholder=${"- The tests pass\n- The summary names the root cause"}
        hint=${hint}
        onInput=${(event) => setText(event.target.value)}
      />
      <${Problem} error=${error} />
      ${
        criteria.length > 0 &&
        html`
          <div class="criteria" role="group" aria-label="Criteria">
            <small aria-live="polite">${criteria.length === 1 ? "1 criterion" : `${criteria.length} criteria`}</small>
            ${
              isRunTogether &&
              text.trim().includes("\n") &&
              html`<button type="button" class="link" onClick=${makeList}>Make each line a criterion</button>`
            }
            <ol>
              ${criteria.map(({ id, text: words }) => html`<li key=${id} class="prose">${words}</li>`)}
            </ol>
          </div>
        `
      }
    </div>
  `;
}
