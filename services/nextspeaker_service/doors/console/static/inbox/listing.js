// From the filters in the address to a page of rows.

import { ask, call } from "../server/requests.js";
import { addWhatWasFound } from "./found.js";

export const FILTERS = ["show", "q", "as", "awaiting", "status", "graph", "label", "day", "order", "page_token"];

const PAGE_SIZE = 30;
const SETTLED_SEQ = 50; // by which a conversation's first words have been said

/** `earlier` is the last page that was loaded, whose first words are used again. */
export async function loadPage(filters, caller, signal, earlier) {
  const list = caller.may.list ? matchingOrOfThatId : named;
  const { conversations = [], next_page_token, total_size = 0 } = await list(filters, caller, signal);
  const known = new Map(earlier?.rows.map((row) => [row.stamp, row.opening]));
  const stampOf = (it) => `${it.id} ${it.create_time} ${Math.min(it.last_seq, SETTLED_SEQ)}`;
  const unknown = conversations.filter((it) => !known.has(stampOf(it))).map((it) => ["id", it.id]);
  const openings = unknown.length ? await ask("openings", unknown, signal) : [];
  if (filters.q && openings.length) await addWhatWasFound(openings, filters.q, filters.as || caller.searches_as[0], signal);
  const rows = conversations.map((conversation) => {
    const stamp = stampOf(conversation);
    return { conversation, stamp, opening: known.get(stamp) ?? openings.find((it) => it.id === conversation.id) };
  });
  return { rows, total: total_size, older: next_page_token };
}

/** A row shows its id, so that is found too, wherever the conversation stands. */
async function matchingOrOfThatId(filters, caller, signal) {
  const page = await matching(filters, caller, signal);
  if (!filters.q || page.conversations) return page;
  const found = await call("GetConversation", { conversation_id: filters.q }, signal).catch((error) => {
    if (!["NOT_FOUND", "INVALID_ARGUMENT"].includes(error.code)) throw error;
  });
  return found ? { conversations: [found], total_size: 1 } : page;
}

function matching({ show, q, as, awaiting, status, graph, label, day, order, page_token }, caller, signal) {
  const request = {
    needs_person: show !== "all",
    query: q,
    viewer: q && (as || caller.searches_as[0]),
    awaiting,
    graph,
    status: status && `STATUS_${status.toUpperCase()}`,
    labels: label && labelsOf(label),
    ...(day && timesOf(day)),
    order_by: order === "started" ? "create_time" : "update_time",
    page_size: PAGE_SIZE,
    page_token,
    with_total_size: true,
  };
  const list = (fields) => call("ListConversations", Object.fromEntries(Object.entries(fields).filter(([, it]) => it)), signal);
  // A saved address may hold the token of a listing with other filters, and then shows the first page.
  return list(request).catch((error) => {
    if (error.reason !== "BAD_PAGE_TOKEN") throw error;
    return list({ ...request, page_token: "" });
  });
}

/** A token that names its conversations may not list any, so each of them is fetched. */
async function named({ page_token }, { conversations: ids }, signal) {
  const start = Number(page_token) || 0;
  const end = start + PAGE_SIZE;
  const get = (conversation_id) =>
    call("GetConversation", { conversation_id }, signal).catch((error) => {
      if (error.code !== "NOT_FOUND") throw error;
    });
  const found = await Promise.all(ids.slice(start, end).map(get));
  return { conversations: found.filter(Boolean), total_size: ids.length, next_page_token: end < ids.length && `${end}` };
}

function labelsOf(text) {
  const [, name, value] = text.match(/^([^=]+)=(.+)/) ?? [];
  if (!name) throw new Error("Write a label as name=value, such as customer=42.");
  return { [name.trim()]: value.trim() };
}

/** A day by the reader's own clock. Neither bound is included, so the first is just before it. */
function timesOf(day) {
  const [start, end] = [new Date(`${day}T00:00`), new Date(`${day}T00:00`)];
  if (Number.isNaN(start.getTime())) throw new Error("Write a day as 2026-03-01.");
  end.setDate(end.getDate() + 1);
  const justBefore = new Date(start - 1).toISOString().replace("Z", "999Z");
  return { updated_after: justBefore, updated_before: end.toISOString() };
}
