// Each `run` check's tests, before any work and at the latest verdict.

import { path } from "../lib/api.js";
import { html, useRef, useState } from "../lib/html.js";
import { usePages } from "../lib/live.js";
import { Awaited, Facts, Fold, More, Prose, SearchBox, Section, Table } from "../parts/blocks.js";
import { Badge, Mark } from "../parts/status.js";
import { gradeOf } from "./rubric.js";

export function Checks({ mission, place }) {
  const criteria = mission.rubric.filter(({ check }) => check?.run);
  if (!criteria.length) return null;
  return html`
    <${Section} title="Checks">
      ${criteria.map(({ id, text, check }) => {
        const graded = mission.verdict?.criteria.find((each) => each.id === id);
        const summary = html`
          <${Mark} status=${gradeOf(graded)} />
          <strong class="clip" title=${text}>${text}</strong>
          <span class="muted clip">${graded?.tests?.tally || check.run}</span>
        `;
        const body = () =>
          html`<${Tests} mission=${mission} id=${id} check=${check} graded=${graded} named=${place.test} />`;
        const startsOpen = place.check === id || Boolean(place.test);
        return html`<${Fold} key=${`${id} ${place.check} ${place.test}`} ...${{ summary, body, startsOpen }} />`;
      })}
    <//>
  `;
}

const outcome = (status, absent) =>
  status ? html`<${Badge} status=${status} />` : html`<span class="muted">${absent}</span>`;

function Tests({ mission, id, check, graded, named = "" }) {
  const [wanted, setWanted] = useState(named);
  const where = path("missions", mission.id, "checks", id, "tests");
  const query = { q: wanted, at: mission.at, limit: 25 };
  const also = `${mission.verdict_version} ${mission.jobs_running}`; // the first run is a job
  const { first, items, error, showMore } = usePages(where, query, { subject: false, also });
  const hasTests = useRef(false); // so that the search box stays, and keeps the focus, while it is answered
  hasTests.current ||= items?.length > 0;
  const output = (text) => text && html`<${Prose} text=${text} lines=${4} code />`;
  const search = html`<${SearchBox} label="Find a test" value=${wanted} onChange=${setWanted} />`;
  const facts = {
    Command: html`<code>${check.run}</code>`,
    "At the start": output(first?.baseline),
    Now: output(graded?.output) || (graded ? "It printed nothing." : "It has not been judged yet."),
    Tests: check.read && "They are held out. Their names and output are in the transcript.",
  };
  return html`
    <${Facts} facts=${facts} />
    ${(wanted || hasTests.current) && html`<div class="filters">${search}</div>`}
    ${!items && html`<${Awaited} error=${error} />`}
    ${items?.length === 0 && wanted && html`<p class="none muted">No test of this check matches.</p>`}
    ${
      items?.length > 0 &&
      html`
        <${Table} label="Tests of ${check.run}" columns=${["Test", "At the start", "Now"]}>
          ${items.map(
            ({ name, at_start, now, failure }) => html`
              <tr key=${name}>
                <th scope="row" class="wraps">
                  <code>${name}</code>
                  ${failure && now !== "passed" && html`<${Prose} text=${failure} lines=${2} code />`}
                </th>
                <td>${outcome(at_start, "Absent")}</td>
                <td>${outcome(now, first.has_run_since ? "Gone" : "Not run")}</td>
              </tr>
            `,
          )}
        <//>
      `
    }
    <${More} onClick=${showMore} />
  `;
}
