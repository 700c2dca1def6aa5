// One conversation: its graph, its transcript, and what can be done with it.

import { AUTHOR, call, follow, linkTo, ofGraph, pause, standing, tokenNamesAuthor, tokensOf, word } from "./api.js";
import { ApprovalBox } from "./approval.js";
import { Composer } from "./composer.js";
import { counted, errorBox, field, fill, h, option } from "./dom.js";
import { Drawing } from "./drawing.js";
import { Group } from "./group.js";
import { Transcript } from "./transcript.js";

const REFRESH_MS = 100;
let changedViewer = false; // which builds the page anew, and must not cost the focus

export async function showConversation(page, id, viewer, signal) {
  const which = { conversation_id: id };
  const [first, speakers] = await Promise.all([call("GetConversation", which), ofGraph("speakers", id, signal)]);
  document.title = `${first.graph} · nextspeaker`;
  const [errors, status, offline] = [errorBox(), h("div.row", { role: "status" }), h("p.error")];

  const fork = (after_seq) => errors.attempt(async () => {
    location.hash = linkTo((await call("ForkConversation", { ...which, after_seq })).id);
  });
  const drawing = new Drawing(ofGraph("drawing", id, signal));
  const transcript = new Transcript(speakers, viewer, fork);
  const composer = new Composer(id, speakers);
  const approval = new ApprovalBox(id, viewer);
  const group = new Group();
  const send = (method, more) => errors.attempt(() => call(method, { ...which, ...more }));
  const takeOver = () => {
    const author = tokenNamesAuthor() ? "" : prompt("Your name", localStorage.getItem(AUTHOR) ?? "")?.trim();
    if (author === undefined) return;
    if (author) localStorage.setItem(AUTHOR, author);
    composer.signAs(author);
    send("TakeOver", { author });
  };
  const controls = new Controls(send, speakers.some((it) => it.has_model) && takeOver);
  const onchange = () => ((changedViewer = true), (location.hash = linkTo(id, viewAs.value)));
  const viewAs = h("select", { onchange }, option("", "Operator"), speakers.map((it) => option(it.name)));
  viewAs.value = viewer;

  fill(page, h("div.conversation", {},
    h("div.bar", {},
      h("div.what", {}, h("h1", {}, first.graph), h("code", {}, id),
        first.parent_id && h("a", { href: linkTo(first.parent_id) }, "Parent")),
      status,
      h("div.row.controls", {}, field("View as", viewAs), controls.element)),
    h("div.errors", {}, errors, offline),
    drawing.element,
    h("section.card.talk", {}, transcript.element, approval.element, composer.element)));
  if (changedViewer) viewAs.focus();
  changedViewer = false;

  const update = (conversation) => {
    const { turns = 0, usage } = conversation;
    fill(status,
      h(`span.badge.${word(conversation.status)}`, {}, standing(conversation)),
      h("span.quiet", {}, `${counted(turns, "turn")} · ${counted(tokensOf(usage), "token")}`));
    controls.update(conversation);
    drawing.light(conversation, group.unansweredIn(conversation));
    const questions = group.questionsIn(conversation);
    transcript.keepingPlace(() => (approval.update(questions), composer.update(conversation, questions)));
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
      if (event.graph_changed && Number(event.seq) > Number(first.last_seq)) return showAnew(id, viewer, event.graph_changed);
      stale ||= Boolean(event.seq);
      group.add(event);
      transcript.add(event);
      drawing.add(event);
    },
    onConnection(connected) {
      fill(offline, !connected && "The connection broke. Reconnecting…");
      if (connected) transcript.dropPreview();
    },
  });
}

/** The drawing and the lists of speakers are those of the version that the page was built on. */
function showAnew(id, viewer, { renames = {} }) {
  if (Object.hasOwn(renames, viewer)) location.hash = linkTo(id, renames[viewer]);
  else dispatchEvent(new HashChangeEvent("hashchange"));
}

/** No button is disabled or swapped while it may have the focus. */
class Controls {
  #paused = false;
  #isTakenOver = false;

  constructor(send, takeOver) {
    const swap = (click) => click.detail < 2 && (this.#isTakenOver ? send("HandBack") : takeOver());
    const toggle = () => send(this.#paused ? "ResumeConversation" : "PauseConversation");
    const step = () => this.#paused && send("ResumeConversation", { turns: 1 });
    const cancel = () => confirm("End this conversation for good?") && send("CancelConversation");
    this.element = h("div.row", {},
      h("button", { onclick: swap, hidden: !takeOver }),
      h("button", { onclick: toggle }),
      h("button", { onclick: step, title: "While paused, let one turn be taken" }, "Step"),
      h("button.danger", { onclick: cancel }, "Cancel"));
  }

  update({ paused, end_reason, taken_over }) {
    const [swap, toggle, step] = this.element.children;
    this.#isTakenOver = Boolean(taken_over);
    swap.textContent = taken_over ? "Hand back" : "Take over";
    this.#paused = Boolean(paused);
    this.element.hidden = Boolean(end_reason);
    toggle.textContent = paused ? "Resume" : "Pause";
    toggle.classList.toggle("primary", this.#paused);
    step.ariaDisabled = !paused;
  }
}
