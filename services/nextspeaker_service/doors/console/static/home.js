// The inbox, recent conversations, and starting one.

import { call, linkTo, parsedVariables, pause, seatsOf, standing, word } from "./api.js";
import { counted, errorBox, field, fill, h, option } from "./dom.js";

const REFRESH_MS = 2000;
const PAGE = 30;

const inboxOf = (filter) => `#/?${new URLSearchParams(filter)}`;

export async function showHome(page, query, signal) {
  document.title = "nextspeaker";
  const [awaiting, page_token] = ["awaiting", "page_token"].map((name) => query.get(name) ?? "");
  const [{ graphs = [] }, { conversations: [last] = [] }] = await Promise.all([
    call("ListGraphs", { page_size: 1000 }),
    call("ListConversations", { page_size: 1 }),
  ]);
  const [inbox, recent, errors] = [h("div"), h("div"), errorBox()];
  const seat = h("input", { type: "search", value: awaiting, placeholder: "Any seat" });
  const onsubmit = (event) => (event.preventDefault(), (location.hash = inboxOf({ awaiting: seat.value.trim() })));
  const filter = h("form.row", { onsubmit }, field("Waiting for", seat), h("button", {}, "Show"));
  fill(page, h("div.home", {},
    h("div.stack", {},
      errors,
      h("section.card.inbox", {}, h("div.row.heading", {}, h("h2", {}, "Inbox"), filter), inbox),
      h("section.card", {}, h("h2", {}, "Recent conversations"), recent)),
    starter(graphs, last?.graph)));

  let drawn = "";
  const refresh = async () => {
    // A group may await a seat while it is still running.
    const due = awaiting ? { awaiting } : { status: "STATUS_WAITING" };
    const requests = [{ ...due, page_token, page_size: PAGE }, { page_size: PAGE }];
    const [waiting, newest] = await Promise.all(requests.map((it) => call("ListConversations", it)));
    if (drawn === (drawn = JSON.stringify([waiting, newest]))) return; // or it would take the focus
    fill(inbox, groups(waiting, awaiting));
    fill(recent, newest.conversations ? list(newest.conversations) : h("p.empty", {}, "None yet. Start one."));
  };
  for (; !signal.aborted; await pause(REFRESH_MS)) await errors.attempt(refresh);
}

function groups({ conversations = [], next_page_token: page_token }, awaiting) {
  // A child is listed itself. But a group may wait for seats of its own as well as for a child.
  const own = conversations.filter(({ child_id, waiting }) => !child_id && (!waiting.child_id || seatsOf(waiting).length > 1));
  const bySeat = new Map();
  for (const conversation of own) {
    const seats = seatsOf(conversation.waiting);
    const sought = seats.find((it) => it.toLowerCase() === awaiting.toLowerCase());
    for (const seat of sought ? [sought] : seats.length ? seats : ["A handoff"]) {
      bySeat.set(seat, [...(bySeat.get(seat) ?? []), conversation]);
    }
  }
  return [
    ...[...bySeat].flatMap(([seat, all]) => [h("h3", {}, `${seat} · ${all.length}`), list(all)]),
    !conversations.length && h("p.empty", {}, `Nothing is waiting for ${awaiting || "anyone"}.`),
    page_token && h("p.empty", {}, h("a", { href: inboxOf({ awaiting, page_token }) }, "Older")),
  ];
}

function list(conversations) {
  const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return h("ul.list", {}, conversations.map((it) => h("li", {},
    h("a", { href: linkTo(it.id) },
      h("span.what", {}, h("strong", {}, it.graph), h("code", {}, it.id)),
      h(`span.badge.${word(it.status)}`, {}, standing(it)),
      h("span.quiet", {}, `${counted(it.turns ?? 0, "turn")} · ${when(it.update_time)}`)))));
}

function starter(graphs, lastUsed) {
  const title = h("h2", {}, "Start a conversation");
  if (!graphs.length) {
    return h("section.card", {}, title, h("p.empty", {}, "There are no graphs. Serve some with --graphs DIR."));
  }
  const about = h("p.quiet");
  const onchange = () => fill(about, graphs[graph.selectedIndex].description);
  const graph = h("select", { onchange }, graphs.map((it) => option(it.name)));
  graph.selectedIndex = Math.max(graphs.findIndex((it) => it.name === lastUsed), 0);
  onchange();
  const task = h("textarea", { rows: 3, placeholder: "The graph's own, if left empty" });
  const variables = h("input", { placeholder: '{"name": "value"}', spellcheck: false });
  const [paused, errors] = [h("input", { type: "checkbox" }), errorBox()];
  const onsubmit = (event) => {
    event.preventDefault();
    errors.attempt(async () => {
      const request = { graph: graph.value, task: task.value, paused: paused.checked };
      const { id } = await call("CreateConversation", { ...request, variables: parsedVariables(variables.value) });
      location.hash = linkTo(id);
    });
  };
  return h("form.card", { onsubmit }, title,
    field("Graph", graph), about, field("Task", task), field("Variables", variables),
    h("label.row", {}, paused, "Start paused, to step through it"),
    errors, h("button.primary", {}, "Start"));
}
