import { cost, counted, credits, duration, percent, short, sum, whole, words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { address, inTab } from "../lib/route.js";
import { Elapsed, Facts, Meter, Prose, Section } from "../parts/blocks.js";
import { Callout } from "../parts/callout.js";
import { Markdown } from "../parts/rich.js";
import { Badge, toneOf } from "../parts/status.js";
import { Attention } from "./attention.js";
import { Checklist, inWords } from "./rubric.js";
import { Tasks } from "./tasks.js";

export function Overview({ mission }) {
  return html`
    <${Attention} mission=${mission} />
    ${
      mission.undone.length > 0 &&
      html`
        <${Callout} icon="history" tone="amber" title="Changes were undone">
          <a href=${inTab("changes")}>What is said below describes the files as they were before that.</a>
        <//>
      `
    }
    ${mission.result ? html`<${Results} mission=${mission} />` : html`<${Figures} mission=${mission} />`}
    <div class="columns">
      <div class="stack">
        <${Section} title="Goal"><${Prose} text=${mission.goal} /><//>
        ${
          mission.verdict &&
          html`
            <${Section} title="Latest verdict" tools=${html`<${VerdictBadge} verdict=${mission.verdict} />`}>
              <${VerdictText} verdict=${mission.verdict} rubric=${mission.rubric} />
            <//>
          `
        }
      </div>
      ${mission.rubric.length > 0 && html`<${Rubric} mission=${mission} />`}
    </div>
    <${Tasks} mission=${mission} />
    <${Details} mission=${mission} />
  `;
}

/** What a guest that signs in by itself says it has used. It counts in the budget, and is in no other figure. */
function reportedFacts({ reported }) {
  if (!reported) return {};
  return { "By the guest's own report": `${short(reported.tokens)} tokens, ${credits(reported.credits)} credits` };
}

function Figures({ mission }) {
  const { tasks, budget, tokens_used, iteration, max_iterations } = mission;
  const done = tasks.filter(({ status }) => status === "completed").length;
  const share = (label, value, max, format, tone) => html`
    ${format(value)}
    <span class="muted">${` / ${format(max)}`}</span>
    <${Meter} label=${label} value=${value} max=${max} tone=${tone} />
  `;
  const facts = {
    Tasks: share("Tasks completed", done, tasks.length, whole),
    Iteration: mission.kind !== "batch" && share("Iterations used", iteration, max_iterations, whole),
    Tokens: budget
      ? share("Budget spent", tokens_used, budget, short, tokens_used >= budget ? "red" : "blue")
      : short(tokens_used),
    Credits: mission.budget_credits
      ? share("Budget spent", Number(mission.known_credits), Number(mission.budget_credits), credits, "blue")
      : cost(mission),
    ...reportedFacts(mission),
    Elapsed: html`<${Elapsed} from=${mission.created_at} to=${mission.replayed && mission.updated_at} />`,
  };
  return html`<${Facts} look="tiles" facts=${facts} />`;
}

function Results({ mission }) {
  const { result, status, settled, rubric } = mission;
  const failed = status === "satisfied" ? [] : mission.tasks.filter((task) => task.status === "failed");
  const errors = failed.map(({ key, error }) => `${key}: ${error}`);
  const facts = {
    Duration: duration(result.duration_s),
    Quality: percent(result.quality),
    Tokens: short(result.tokens),
    Credits: cost(mission),
    ...reportedFacts(mission),
    Artifacts: whole(sum(Object.values(result.artifacts))),
  };
  const note = !settled && "The last jobs are still finishing";
  return html`
    <${Callout} icon="list" tone=${toneOf(status)} title="Results" note=${note}>
      <div class="muted"><${Prose} text=${inWords(result.reason, rubric)} lines=${3} /></div>
      ${failed.length > 0 && html`<${Prose} code text=${errors.join("\n")} />`}
      ${result.summary && html`<${Markdown} text=${result.summary} lines=${16} mission=${mission} />`}
      <${Facts} facts=${assuranceFacts(result.assurance)} />
      <${Facts} look="tiles" facts=${facts} />
    <//>
  `;
}

function assuranceFacts({ proved, judged, not_looked_at }) {
  const listed = (sentences) => sentences.length > 0 && html`<${Prose} text=${sentences.join("\n")} lines=${4} />`;
  return { Proved: listed(proved), Judged: listed(judged), "Not looked at": listed(not_looked_at) };
}

function Rubric({ mission }) {
  const { rubric, verdict } = mission;
  const grades = verdict?.criteria ?? [];
  const note = grades.length ? `${grades.filter(({ met }) => met).length} of ${rubric.length} met` : "Not graded yet";
  return html`<${Section} title="Rubric" note=${note}><${Checklist} mission=${mission} /><//>`;
}

export function VerdictBadge({ verdict }) {
  return html`<${Badge} status=${verdict.verdict} detail=${!verdict.final && "interim"} />`;
}

export function VerdictText({ verdict: { explanation, demoted, guidance }, rubric }) {
  return html`
    ${explanation && html`<${Markdown} text=${inWords(explanation, rubric)} lines=${4} />`}
    ${demoted && html`<${Prose} text="Demoted from satisfied, as ${inWords(demoted, rubric)}" lines=${4} />`}
    ${
      guidance &&
      guidance !== explanation &&
      html`<div class="muted"><${Prose} text="Guidance: ${inWords(guidance, rubric)}" lines=${2} /></div>`
    }
  `;
}

function Details({ mission }) {
  const facts = {
    Id: html`<code>${mission.id}</code>`,
    Kind: words(mission.kind),
    Continues: mission.continues && html`<a href=${address({ mission: mission.continues })}>The earlier mission</a>`,
    "Waits for": mission.waiting_for.length > 0 && html`<${Prose} text=${mission.waiting_for.join("\n")} lines=${3} />`,
    "At once": `Up to ${counted(mission.max_parallel, "task")}`,
    "Planning, judging": `${credits(mission.planning_credits)} credits`,
    Channel: mission.notify,
    Directory: mission.workdir && html`<code>${mission.workdir}</code>`,
  };
  return html`<${Section} title="Details"><${Facts} facts=${facts} /><//>`;
}
