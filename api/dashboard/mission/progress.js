// How a mission has gone over time: spend, metrics and verdicts.

import { get, getPages, path } from "../lib/api.js";
import { dateAndTime, number, short, sum } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLive } from "../lib/live.js";
import { Awaited, Prose, Section, useFirst } from "../parts/blocks.js";
import { LineChart } from "../parts/chart.js";
import { Mark } from "../parts/status.js";
import { VerdictBadge, VerdictText } from "./overview.js";
import { gradeOf } from "./rubric.js";
import { Difference } from "./rubric-change.js";

const PACE = { restMs: 500 };

export function Progress({ mission }) {
  return html`
    <${Spend} mission=${mission} />
    <${Metrics} mission=${mission} />
    <${Verdicts} mission=${mission} />
    ${mission.amendments.map(
      ({ before, rubric, evidence, by, at }, index) => html`
        <${Section} title="Rubric change ${index + 1}" note="Accepted by ${by}, ${dateAndTime(at)}">
          <${Prose} text=${evidence} />
          <${Difference} before=${before} after=${rubric} />
        <//>
      `,
    )}
  `;
}

/** Goes on from the last event that was read, and keeps only the running total. */
async function readCharges(id, { after, charges } = { after: 0, charges: [] }) {
  const found = [...charges];
  for (let more = true; more;) {
    const { items, next_cursor } = await get(path("missions", id, "events"), { after });
    for (const { type, time, sequence, data } of items) {
      after = Number(sequence);
      if (type !== "missionlog.UsageCharged") continue;
      const tokens = sum(Object.values(data.usage).filter((value) => typeof value === "number"));
      found.push({ version: after, time, total: (found.at(-1)?.total ?? 0) + tokens });
    }
    more = next_cursor;
  }
  return { after, charges: found };
}

function Spend({ mission }) {
  const { id, budget, tokens_used, version, created_at, updated_at } = mission;
  const { data, error } = useLive(id, (known) => readCharges(id, known), { ...PACE, subject: id });
  if (!data) return html`<${Awaited} error=${error} />`;
  const charges = data.charges.filter((charge) => charge.version <= version);
  const moments = [{ time: created_at, total: 0 }, ...charges, { time: updated_at, total: tokens_used }];
  const points = moments.map(({ time, total }) => ({ x: Date.parse(time), y: total }));
  for (const end of [points[0], points.at(-1)]) end.label = dateAndTime(end.x);
  return html`
    <${Section} title="Spend against budget">
      ${
        tokens_used
          ? html`
              <${LineChart}
                cumulative
                title="Tokens"
                points=${points}
                format=${short}
                summary=${short(tokens_used) + (budget ? ` of ${short(budget)}` : ", with no budget")}
                limit=${budget && { value: budget, label: `Budget ${short(budget)}` }}
              />
            `
          : html`<p class="none muted">No tokens are used yet.</p>`
      }
    <//>
  `;
}

/** For each numeric metric, the mean of what each iteration's tasks reported. */
function seriesOf(tasks) {
  const reports = tasks.flatMap(({ iteration, result }) =>
    Object.entries(result?.metrics ?? {}).map(([name, value]) => ({ name, iteration, value })),
  );
  const byName = Map.groupBy(
    reports.filter(({ value }) => typeof value === "number"),
    ({ name }) => name,
  );
  return [...byName].map(([name, all]) => ({
    name,
    points: [...Map.groupBy(all, ({ iteration }) => iteration)].map(([x, group]) => ({
      x,
      y: sum(group.map(({ value }) => value)) / group.length,
      label: `Iteration ${x}${group.length > 1 ? ` (mean of ${group.length})` : ""}`,
    })),
  }));
}

function Metrics({ mission }) {
  const { id, rubric, updated_at } = mission;
  const { data } = useLive(id, () => getPages(path("missions", id, "tasks"), { limit: 1000 }), {
    ...PACE,
    subject: id,
  });
  const ended = data?.items.filter(({ ended_at }) => Date.parse(ended_at) <= Date.parse(updated_at)) ?? [];
  const [series, more] = useFirst(seriesOf(ended), 12);
  const targetOf = (name) => {
    const { check } = rubric.find((each) => each.check?.metric === name && typeof each.check.value === "number") ?? {};
    return check && { value: check.value, label: `Target ${check.op} ${number(check.value)}` };
  };
  return html`
    <${Section} title="Metrics over iterations">
      ${
        data && !series.length && html`<p class="none muted">Numbers that tasks report as metrics are charted here.</p>`
      }
      <div class="charts">
        ${series.map(
          ({ name, points }) => html`
            <${LineChart}
              key=${name}
              title=${name}
              points=${points}
              format=${number}
              summary=${number(points.at(-1).y)}
              limit=${targetOf(name)}
            />
          `,
        )}
      </div>
      ${more}
    <//>
  `;
}

function Verdicts({ mission }) {
  const interim = mission.verdict?.final === false ? [mission.verdict] : [];
  const [verdicts, more] = useFirst([...mission.verdicts, ...interim].reverse(), 20);
  const ofOldRubric = mission.verdicts.slice(0, mission.amendments.at(-1)?.verdicts_before ?? 0);
  const none = mission.kind === "batch" ? "A batch is judged by how its tasks end." : "There is no verdict yet.";
  return html`
    <${Section} title="Verdicts by iteration">
      ${!verdicts.length && html`<p class="none muted">${none}</p>`}
      ${verdicts.map(
        (verdict) => html`
          <div class="card" key=${verdict.job}>
            <div class="verdict-head">
              <strong>Iteration ${verdict.iteration}</strong>
              <${VerdictBadge} verdict=${verdict} />
              ${ofOldRubric.includes(verdict) && html`<span class="muted">of an earlier rubric</span>`}
              <span class="grades">
                ${verdict.criteria.map(
                  (graded) => html`
                    <span>
                      <${Mark} status=${gradeOf(graded)} />
                      ${graded.id}
                    </span>
                  `,
                )}
              </span>
            </div>
            <${VerdictText} verdict=${verdict} />
          </div>
        `,
      )}
      ${more}
    <//>
  `;
}
