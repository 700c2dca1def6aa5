// The inbox, recent conversations, and starting one.

import { call, linkTo, pause, standing, word } from "./api.js";
import { counted, errorBox, field, fill, h, option } from "./dom.js";

const REFRESH_MS = 2000;

export async function showHome(page, signal) {
  document.title = "nextspeaker";
  const { graphs = [] } = await call("ListGraphs", { page_size: 1000 });
  const [inbox, recent, errors] = [h("div"), h("div"), errorBox()];
  fill(page, h("div.home", {},
    h("div.stack", {},
      errors,
      h("section.card.inbox", {}, h("h2", {}, "Inbox"), inbox),
      h("section.card", {}, h("h2", {}, "Recent conversations"), recent)),
    starter(graphs)));

  let drawn = "";
  const refresh = async () => {
    const requests = [{ status: "STATUS_WAITING" }, { page_size: 30 }];
    const [waiting, newest] = await Promise.all(requests.map((it) => call("ListConversations", it)));
    if (drawn === (drawn = JSON.stringify([waiting, newest]))) return; // or it would take the focus
    const own = (waiting.conversations ?? []).filter((it) => !it.waiting.child_id);
    const bySeat = Map.groupBy(own, (it) => it.waiting.speaker);
    fill(inbox,
      [...bySeat].flatMap(([seat, all]) => [h("h3", {}, `${seat} · ${all.length}`), list(all)]),
      !own.length && h("p.empty", {}, "Nothing is waiting for anyone."),
      waiting.next_page_token && h("p.quiet", {}, "These are the newest. More are waiting."));
    fill(recent, newest.conversations ? list(newest.conversations) : h("p.empty", {}, "None yet. Start one."));
  };
  for (; !signal.aborted; await pause(REFRESH_MS)) await errors.attempt(refresh);
}

function list(conversations) {
  const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return h("ul.list", {}, conversations.map((it) => h("li", {},
    h("a", { href: linkTo(it.id) },
      h("span.what", {}, h("strong", {}, it.graph), h("code", {}, it.id)),
      h(`span.badge.${word(it.status)}`, {}, standing(it)),
      h("span.quiet", {}, `${counted(it.turns ?? 0, "turn")} · ${when(it.update_time)}`)))));
}

function starter(graphs) {
  const title = h("h2", {}, "Start a conversation");
  if (!graphs.length) {
    return h("section.card", {}, title, h("p.empty", {}, "There are no graphs. Serve some with --graphs DIR."));
  }
  const about = h("p.quiet", {}, graphs[0].description);
  const onchange = () => fill(about, graphs[graph.selectedIndex].description);
  const graph = h("select", { onchange }, graphs.map((it) => option(it.name)));
  const task = h("textarea", { rows: 3, placeholder: "The graph's own, if left empty" });
  const variables = h("input", { placeholder: '{"name": "value"}', spellcheck: false });
  const [paused, errors] = [h("input", { type: "checkbox" }), errorBox()];
  const onsubmit = (event) => {
    event.preventDefault();
    errors.attempt(async () => {
      const request = { graph: graph.value, task: task.value, paused: paused.checked };
      const { id } = await call("CreateConversation", { ...request, variables: parsed(variables.value) });
      location.hash = linkTo(id);
    });
  };
  return h("form.card", { onsubmit }, title,
    field("Graph", graph), about, field("Task", task), field("Variables", variables),
    h("label.row", {}, paused, "Start paused, to step through it"),
    errors, h("button.primary", {}, "Start"));
}

function parsed(text) {
  try {
    return JSON.parse(text.trim() || "{}");
  } catch (error) {
    throw new Error(`The variables are not JSON: ${error.message}`);
  }
}
