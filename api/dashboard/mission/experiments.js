// A research mission's tree: each experiment grows from the commit that was best when it began.

import { cost, number, words } from "../lib/format.js";
import { html } from "../lib/html.js";
import { atTask } from "../lib/route.js";
import { Empty, Facts, Prose, Section, Table, useFirst } from "../parts/blocks.js";
import { LineChart } from "../parts/chart.js";
import { Graph } from "../parts/graph.js";
import { Badge } from "../parts/status.js";

const outcomeOf = ({ kept }) => (kept ? "kept" : "dropped");

function treeOf({ baseline, experiments }) {
  const root = { id: "baseline", layer: 0, needs: [], label: baseline.commit.slice(0, 8), status: "baseline" };
  const atCommit = new Map([[baseline.commit, root]]);
  const nodes = experiments.map((experiment) => {
    const { commit, parent: from, score } = experiment.measurement;
    const parent = atCommit.get(from) ?? root;
    const node = {
      id: String(experiment.task),
      layer: parent.layer + 1,
      needs: [parent.id],
      label: experiment.key,
      status: outcomeOf(experiment),
      note: number(score),
      href: atTask(experiment.task),
    };
    if (experiment.kept) atCommit.set(commit, node);
    return node;
  });
  return [{ ...root, note: number(baseline.score) }, ...nodes];
}

export function Experiments({ mission }) {
  const { research } = mission;
  const { baseline, best, experiments, direction, score, holdout, branch, repo } = research;
  if (!baseline) return html`<${Empty} icon="chart" title="Not measured yet">The score to beat is measured first.<//>`;
  const figures = {
    Baseline: number(baseline.score),
    Best: number(best?.score),
    Kept: `${experiments.filter(({ kept }) => kept).length} of ${experiments.length}`,
  };
  const code = (text) => text && html`<code>${text}</code>`;
  const setup = {
    [words(direction)]: code(score),
    "Held out": code(holdout),
    Repository: code(repo),
    Branch: code(branch),
  };
  return html`
    <${Facts} look="tiles" facts=${figures} />
    <${Section} title="Tree of experiments">
      <${Graph} nodes=${treeOf(research)} label="Experiment tree" />
      <${Measurements} mission=${mission} />
    <//>
    <${Facts} facts=${setup} />
  `;
}

function Measurements({ mission }) {
  const [experiments, more] = useFirst(mission.research.experiments, 100);
  return html`
    <${Table} label="Measurements" columns=${["Experiment", "Outcome", "Score", "Held out", "Credits", "Why"]}>
      ${experiments.map(
        (experiment) => html`
          <tr key=${experiment.task}>
            <th scope="row"><a class="clip" href=${atTask(experiment.task)}>${experiment.key}</a></th>
            <td><${Badge} status=${outcomeOf(experiment)} /></td>
            <td>${number(experiment.measurement.score)}</td>
            <td>${number(experiment.measurement.holdout)}</td>
            <td>${mission.everyTask[experiment.task - 1] && cost(mission.everyTask[experiment.task - 1])}</td>
            <td class="grow muted"><${Prose} text=${experiment.reason} lines=${2} /></td>
          </tr>
        `,
      )}
    <//>
    ${more}
  `;
}

/** An experiment is kept only if it beats the best before it, so the last kept one is the best so far. */
export function BestSoFar({ mission, limit }) {
  const { baseline, experiments } = mission.research;
  const points = baseline?.score == null ? [] : [{ x: 0, y: baseline.score, label: "Baseline" }];
  experiments.forEach(({ key, kept, measurement }, index) => {
    const y = kept ? measurement.score : points.at(-1)?.y;
    if (y != null) points.push({ x: index + 1, y, label: `After ${key}` });
  });
  const chart = { title: "Best score so far", points, format: number, summary: number(points.at(-1)?.y), limit };
  return html`
    <${Section} title="Experiments">
      ${points.length ? html`<${LineChart} ...${chart} />` : html`<p class="none muted">Nothing is measured yet.</p>`}
      ${experiments.length > 0 && html`<${Measurements} mission=${mission} />`}
    <//>
  `;
}
