import { get, path } from "../lib/api.js";
import { html, useRef, useState } from "../lib/html.js";
import { useLive, usePages, useTail } from "../lib/live.js";
import { address, go } from "../lib/route.js";
import { identity, mayOperate } from "../lib/session.js";
import { Attention } from "../mission/attention.js";
import { Controls } from "../mission/controls.js";
import { Button } from "../parts/actions.js";
import { moveAmongLinks, stopAt } from "../parts/arrows.js";
import { Ago, More, Problem } from "../parts/blocks.js";
import { Composer, Messages } from "../parts/conversation.js";
import { options, useNames } from "../parts/names.js";
import { MissionBadge } from "../parts/status.js";

const addressOf = (conversation) => address({ page: "chat", conversation });

export function Chat({ place }) {
  const name = place.conversation ?? "dashboard";
  return html`
    <main class="chats">
      <${Conversations} current=${name} />
      <${Conversation} key=${name} name=${name} />
    </main>
  `;
}

function Conversations({ current }) {
  const { items = [], error, showMore } = usePages("conversations", {}, { restMs: 1000 });
  const names = items.map(({ name }) => name);
  const tabindexOf = stopAt(current, names);
  return html`
    <nav class="conversations" aria-label="Conversations" onKeyDown=${moveAmongLinks}>
      <${Problem} error=${error} />
      ${items.map(
        ({ name, title, updated_at }) => html`
          <a
            key=${name}
            class="row"
            href=${addressOf(name)}
            tabindex=${tabindexOf(name)}
            aria-current=${name === current ? "true" : undefined}
          >
            <strong class="clip" title=${title}>${title || name}</strong>
            <span class="row-facts"><span class="clip">${name}</span><${Ago} time=${updated_at} /></span>
          </a>
        `,
      )}
      <${More} onClick=${showMore} />
    </nav>
  `;
}

/** The agent that was chosen in this tab, or else the one that the conversation last addressed. */
function useAgent(name, addressed) {
  const key = `missionlog.agent${location.pathname} ${identity.get().workspace} ${name}`;
  const [chosen, setChosen] = useState(sessionStorage.getItem(key));
  function choose(agent) {
    sessionStorage.setItem(key, agent);
    setChosen(agent);
  }
  return [chosen ?? addressed ?? "default", choose];
}

/** The conversation's own run, which the last message need not be about. */
async function readRun(name) {
  const { mission_id } = await get(path("conversations", name));
  return mission_id && get(path("missions", mission_id));
}

function Conversation({ name }) {
  const messages = useTail(path("conversations", name, "messages"), name);
  const hasRun = Boolean(messages.items?.some(({ mission_id }) => mission_id));
  const { data: mission } = useLive(name, async () => hasRun && readRun(name), { also: hasRun, restMs: 300 });
  const [agent, choose] = useAgent(name, messages.items?.findLast((each) => each.agent)?.agent ?? mission?.agent);
  const agents = useNames("agents");
  // Nothing is sent before the agent is known. The box then stays, with its draft, while the messages are read again.
  const isReady = useRef(false);
  isReady.current ||= Boolean(messages.items);
  const begin = () => go(addressOf(`chat-${Date.now().toString(36)}`));

  return html`
    <div class="chat">
      <div class="chat-head">
        <h1>Chat</h1>
        <input
          aria-label="Conversation"
          defaultValue=${name}
          onChange=${(event) => go(addressOf(event.target.value))}
        />
        ${mayOperate() && html`<${Button} icon="plus" onClick=${begin}>New conversation<//>`}
      </div>
      <${Messages} ...${messages}>${mission && html`<${Run} key=${mission.id} mission=${mission} />`}<//>
      ${
        isReady.current &&
        html`
          <${Composer} conversation=${name} agent=${agent}>
            <select aria-label="Agent" value=${agent} onChange=${(event) => choose(event.target.value)}>
              ${options(new Set(["default", ...agents, agent]))}
            </select>
          <//>
        `
      }
    </div>
  `;
}

function Run({ mission }) {
  return html`
    <a class="card current" href=${address({ mission: mission.id })}>
      <strong class="clip">${mission.title}</strong>
      <${MissionBadge} mission=${mission} />
    </a>
    <${Attention} mission=${mission} />
    ${!mission.proposal && !mission.result && html`<div class="tools"><${Controls} mission=${mission} /></div>`}
  `;
}
