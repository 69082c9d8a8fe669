// How a mission has gone over time: spend, metrics and verdicts.

import { get, path } from "../lib/api.js";
import { credits, dateAndTime, number, short, sum } from "../lib/format.js";
import { html } from "../lib/html.js";
import { useLive } from "../lib/live.js";
import { Awaited, Prose, Section, useFirst } from "../parts/blocks.js";
import { LineChart } from "../parts/chart.js";
import { Mark } from "../parts/status.js";
import { BestSoFar } from "./experiments.js";
import { VerdictBadge, VerdictText } from "./overview.js";
import { gradeOf } from "./rubric.js";
import { Difference } from "./rubric-change.js";

const PACE = { restMs: 500 };
const TOKENS = ["input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"];

export function Progress({ mission }) {
  return html`
    ${mission.research && html`<${BestSoFar} mission=${mission} limit=${targetOf(mission, "score")} />`}
    <${Spend} mission=${mission} />
    ${!mission.research && html`<${Metrics} mission=${mission} />`}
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

/** Goes on from the last event that was read, and keeps only the running totals. */
async function readCharges(id, { after, charges } = { after: 0, charges: [] }) {
  const found = [...charges];
  for (let more = true; more;) {
    const { items, next_cursor } = await get(path("missions", id, "events"), { after });
    for (const { type, time, sequence, data } of items) {
      after = Number(sequence);
      if (type !== "missionlog.UsageCharged" && type !== "missionlog.UsagePriced") continue;
      const { tokens, cost } = found.at(-1) ?? { tokens: 0, cost: 0 };
      const used = sum(TOKENS.map((name) => data.usage?.[name] ?? 0));
      const totals = { tokens: tokens + used, cost: cost + Number(data.credits ?? 0) };
      found.push({ version: after, time, label: dateAndTime(time), ...totals });
    }
    more = next_cursor;
  }
  return { after, charges: found };
}

function Spend({ mission }) {
  const { id, budget, budget_credits, tokens_used, version, created_at, updated_at } = mission;
  const { data, error } = useLive(id, (known) => readCharges(id, known), { ...PACE, subject: id });
  if (!data) return html`<${Awaited} error=${error} />`;
  const charges = data.charges.filter((charge) => charge.version <= version);
  const moments = [{ time: created_at, label: dateAndTime(created_at), tokens: 0, cost: 0 }, ...charges];
  moments.push({ ...moments.at(-1), time: updated_at, label: dateAndTime(updated_at) });

  function chart(title, field, format, ceiling) {
    const points = moments.map((moment) => ({ x: Date.parse(moment.time), y: moment[field], label: moment.label }));
    const unbounded = budget || budget_credits ? "" : ", with no budget";
    const summary = format(points.at(-1).y) + (ceiling ? ` of ${format(ceiling)}` : unbounded);
    const limit = ceiling > 0 && { value: ceiling, label: `Budget ${format(ceiling)}` };
    return html`<${LineChart} cumulative ...${{ title, points, format, summary, limit }} />`;
  }
  return html`
    <${Section} title="Spend against budget">
      ${!tokens_used && html`<p class="none muted">No tokens are used yet.</p>`}
      ${tokens_used > 0 && budget_credits && chart("Credits", "cost", credits, Number(budget_credits))}
      ${tokens_used > 0 && chart("Tokens", "tokens", short, budget)}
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

function targetOf({ rubric }, name) {
  const { check } = rubric.find((each) => each.check?.metric === name && typeof each.check.value === "number") ?? {};
  return check && { value: check.value, label: `Target ${check.op} ${number(check.value)}` };
}

function Metrics({ mission }) {
  const [series, more] = useFirst(seriesOf(mission.everyTask), 12);
  return html`
    <${Section} title="Metrics over iterations">
      ${!series.length && html`<p class="none muted">Numbers that tasks report as metrics are charted here.</p>`}
      <div class="charts">
        ${series.map(
          ({ name, points }) => html`
            <${LineChart}
              key=${name}
              title=${name}
              points=${points}
              format=${number}
              summary=${number(points.at(-1).y)}
              limit=${targetOf(mission, name)}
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
  /** The one that the verdict graded. The ids of another would name other criteria. */
  function rubricOf(verdict) {
    const index = verdict.final ? mission.verdicts.indexOf(verdict) : Infinity;
    return mission.amendments.find(({ verdicts_before }) => index < verdicts_before)?.before ?? mission.rubric;
  }
  const none = mission.kind === "batch" ? "A batch is judged by how its tasks end." : "There is no verdict yet.";
  return html`
    <${Section} title="Verdicts by iteration">
      ${!verdicts.length && html`<p class="none muted">${none}</p>`}
      ${verdicts.map(
        (verdict) => html`
          <div class="card" key=${`${verdict.iteration} ${verdict.job}`}>
            <div class="verdict-head">
              <strong>Iteration ${verdict.iteration}</strong>
              <${VerdictBadge} verdict=${verdict} />
              ${rubricOf(verdict) !== mission.rubric && html`<span class="muted">of an earlier rubric</span>`}
            </div>
            <ul class="grades">
              ${verdict.criteria.map(
                (graded) => html`
                  <li>
                    <${Mark} status=${gradeOf(graded)} />
                    <${Prose}
                      text=${rubricOf(verdict).find(({ id }) => id === graded.id)?.text ?? graded.id}
                      lines=${2}
                    />
                  </li>
                `,
              )}
            </ul>
            <${VerdictText} verdict=${verdict} rubric=${rubricOf(verdict)} />
          </div>
        `,
      )}
      ${more}
    <//>
  `;
}
