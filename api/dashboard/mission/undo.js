// Taking a mission's changes back, and putting them back again.

import { dateAndTime } from "../lib/format.js";
import { html } from "../lib/html.js";
import { ask, Button } from "../parts/actions.js";
import { Callout } from "../parts/callout.js";
import { command, mayAct } from "./commands.js";

const mayUndo = (mission) => mayAct(mission) && !mission.purged;
const whose = (key) => (key == null ? "the whole mission" : `task ${key}`);

/** The server undoes by key, so where tasks share one, the form says so. */
export function UndoButton({ mission, task }) {
  const sharing = mission.everyTask.filter(({ key }) => key === task?.key).length;
  const scope = sharing > 1 ? `all ${sharing} tasks with the key ${task.key}` : whose(task?.key);
  const form = {
    title: "Undo the changes",
    text: `The changes of ${scope} are taken out of the directory. If a later edit would be lost, nothing is changed.`,
    confirm: "Undo",
    look: "danger",
    submit: (_, post) => command(mission, "undo")({ task: task?.key }, post),
  };
  return mayUndo(mission) && html`<${Button} icon="history" onClick=${() => ask(form)}>Undo<//>`;
}

export function Undone({ mission }) {
  return mission.undone.map(({ task, version, time }) => {
    const form = {
      title: "Redo the changes",
      text: `The changes of ${whose(task)} are put back.`,
      confirm: "Redo",
      submit: (_, post) => command(mission, "undo")({ task, redo: true }, post),
    };
    const tools = mayUndo(mission) && html`<${Button} icon="again" onClick=${() => ask(form)}>Redo<//>`;
    const title = `The changes of ${whose(task)} were undone`;
    return html`<${Callout}
      key=${version}
      icon="history"
      tone="amber"
      title=${title}
      note=${dateAndTime(time)}
      tools=${tools}
    />`;
  });
}
