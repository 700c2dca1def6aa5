// One conversation: its graph, its transcript, and what can be done with it.

import { call, follow, graphOf, linkTo, pause, standing, tokensOf, word } from "./api.js";
import { Composer } from "./composer.js";
import { counted, errorBox, field, fill, h, option } from "./dom.js";
import { Drawing } from "./drawing.js";
import { Transcript } from "./transcript.js";

const REFRESH_MS = 100;

export async function showConversation(page, id, viewer, signal) {
  const which = { conversation_id: id };
  const [first, graph] = await Promise.all([call("GetConversation", which), graphOf(id)]);
  document.title = `${first.graph} · nextspeaker`;
  const speakers = graph.nodes.filter((it) => !["start", "end"].includes(it.kind));
  const [errors, status, offline] = [errorBox(), h("div.row", { role: "status" }), h("p.error")];

  const fork = (after_seq) => errors.attempt(async () => {
    location.hash = linkTo((await call("ForkConversation", { ...which, after_seq })).id);
  });
  const drawing = new Drawing(graph);
  const transcript = new Transcript(speakers, fork);
  const composer = new Composer(id, speakers);
  const controls = buttons((method, more) => errors.attempt(() => call(method, { ...which, ...more })));
  const onchange = () => (location.hash = linkTo(id, viewAs.value));
  const viewAs = h("select", { onchange }, option("", "Operator"), speakers.map((it) => option(it.name)));
  viewAs.value = viewer;

  fill(page, h("div.conversation", {},
    h("div.bar", {},
      h("div.what", {}, h("h1", {}, first.graph), h("code", {}, id),
        first.parent_id && h("a", { href: linkTo(first.parent_id) }, "Parent")),
      status,
      h("div.row.controls", {}, field("View as", viewAs), Object.values(controls))),
    h("div.errors", {}, errors, offline),
    drawing.element,
    h("section.card.talk", {}, transcript.element, composer.element)));

  const update = (conversation) => {
    const { paused, end_reason, turns = 0, usage } = conversation;
    fill(status,
      h(`span.badge.${word(conversation.status)}`, {}, standing(conversation)),
      h("span.quiet", {}, `${counted(turns, "turn")} · ${counted(tokensOf(usage), "token")}`));
    for (const button of Object.values(controls)) button.hidden = Boolean(end_reason);
    controls.pause.hidden ||= Boolean(paused);
    controls.resume.hidden ||= !paused;
    controls.step.disabled = !paused;
    drawing.light(conversation);
    transcript.keepingPlace(() => composer.update(conversation));
  };
  update(first);

  // Events say that something changed; the server says where that leaves things.
  let stale = false;
  (async () => {
    for (; !signal.aborted; await pause(REFRESH_MS)) {
      if (!stale) continue;
      stale = false;
      await call("GetConversation", which).then(update, () => pause(1000).then(() => (stale = true)));
    }
  })();
  await follow(id, viewer, signal, {
    onEvent(event) {
      stale ||= Boolean(event.seq);
      transcript.add(event);
      drawing.add(event);
    },
    onConnection(connected) {
      fill(offline, !connected && "The connection broke. Reconnecting…");
      if (connected) transcript.dropPreview();
    },
  });
}

function buttons(send) {
  const cancel = () => confirm("End this conversation for good?") && send("CancelConversation");
  return {
    pause: h("button", { onclick: () => send("PauseConversation") }, "Pause"),
    resume: h("button", { onclick: () => send("ResumeConversation") }, "Resume"),
    step: h("button", { onclick: () => send("ResumeConversation", { turns: 1 }) }, "Step"),
    cancel: h("button.danger", { onclick: cancel }, "Cancel"),
  };
}
