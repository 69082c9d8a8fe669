// A transcript's entries as rows. A tool's result goes with its call, and words that came in pieces are joined.

import { json } from "../lib/format.js";

/**
 * The rows of one session, which grow as its entries are read. A row is `{ entry, parts, changedBy }`, where the last is
 * the number of the latest entry that added to it. A part is `{ type, text }` or `{ type: "call", ... }`.
 */
export class SessionRows {
  rows = [];
  #calls = new Map();
  #unfinished = null; // the row of a reply that the next entry may go on with

  add(entry) {
    const { kind, data } = entry;
    const row = (kind === "reply" && data && this.#unfinished) || { entry, parts: [] };
    const isNew = !row.parts.length;
    row.changedBy = entry.number;
    if (!data) row.parts.push({ type: "purged", text: "This entry's content was purged." });
    else if (kind === "reply") for (const block of data.content) this.#addBlock(row, block, entry);
    else if (kind === "tool_started" || kind === "tool_result") {
      if (!this.#calls.has(data.id)) this.#addCall(row, data);
      if (kind === "tool_result") this.#answer(data.id, { ...data, entry });
    } else row.parts.push({ type: kind, text: data.text ?? json(data) });
    if (isNew && row.parts.length) this.rows.push(row);
    this.#unfinished = data?.stop_reason === "pause_turn" && row.parts.at(-1)?.type !== "call" ? row : null;
  }

  #addBlock(row, block, entry) {
    if (block.type === "tool_use" || block.type === "server_tool_use") this.#addCall(row, block);
    else if (block.type === "text") addWords(row, "said", block.text);
    else if (block.type === "thinking") addWords(row, "thought", block.thinking);
    // The answer of a tool that the provider runs.
    else if (this.#calls.has(block.tool_use_id)) {
      const is_error = Boolean(block.content.error_code);
      this.#answer(block.tool_use_id, { entry, content: block.summary ?? "", is_error });
    }
  }

  #addCall(row, { id, name, input }) {
    const call = { type: "call", id, name, input };
    this.#calls.set(id, { row, call });
    row.parts.push(call);
  }

  #answer(id, result) {
    const { row, call } = this.#calls.get(id);
    call.result = result;
    row.changedBy = result.entry.number;
  }
}

function addWords({ parts }, type, text) {
  if (parts.at(-1)?.type === type) parts.at(-1).text += text;
  else if (text) parts.push({ type, text });
}

const textsIn = (value) => (typeof value === "object" && value ? Object.values(value).flatMap(textsIn) : [value ?? ""]);

/** The first match in a row as `[before, match, after]`, or null. */
export function excerpt({ parts }, pattern) {
  for (const text of parts.flatMap(({ text, name, input, result }) => textsIn([text, name, input, result?.content]))) {
    const { 0: match, index, input: whole } = pattern.exec(text) ?? {};
    if (match) return [whole.slice(Math.max(0, index - 60), index), match, whole.substr(index + match.length, 100)];
  }
  return null;
}

export const hasCall = ({ parts }, call) => Boolean(call) && parts.some(({ id }) => id === call);

export const awaitsResult = ({ parts }) => parts.some(({ type, result }) => type === "call" && !result);
