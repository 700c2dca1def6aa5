// The top of a conversation: where it stands, whose view is shown, and the ways to steer it.

import { useState } from "preact/hooks";
import { useAction } from "../server/hooks.js";
import { call } from "../server/requests.js";
import { useCaller } from "../shell/caller.js";
import { go, linkBeside, linkHere, linkToRelative } from "../tab/address.js";
import { Button, Dialog, IconButton, Problem, Select, Standing } from "../ui/controls.js";
import { counted } from "../ui/formats.js";
import { classes, html } from "../ui/html.js";
import { BackToList } from "../ui/link-list.js";
import { TakeOver } from "./take-over.js";

export function Header({ situation, viewer, opening, showsDetails, onDetails }) {
  const { conversation, cast } = situation;
  const caller = useCaller();
  const [showsControls, setShowsControls] = useState(false); // on a narrow screen, which has no room for them
  const action = useAction();
  const steer = (method, more) => {
    const send = (request_id) => call(method, { conversation_id: conversation.id, request_id, ...more });
    return action.run(send, JSON.stringify([method, more]));
  };
  const viewers = [...new Set([...cast.viewers, viewer])].map((it) => [it, it || (caller.author ? "All my seats" : "Operator")]);
  return html`
    <header class="conversation-header">
      <div class="row title">
        <${BackToList} href=${linkBeside("")} />
        <h2 dir="auto">${opening || conversation.graph}</h2>
        <${IconButton} icon="panel" label="Details" aria-expanded=${showsDetails} onClick=${onDetails} />
      </div>
      <div class="row" role="status">
        <${Standing} conversation=${conversation} caller=${caller} />
        <span class="quiet">${counted(conversation.turns, "turn")}</span>
      </div>
      <button class="subtle narrow-only" aria-expanded=${showsControls} onClick=${() => setShowsControls(!showsControls)}>
        Actions
      </button>
      <div class=${classes("row controls", showsControls && "is-shown")}>
        ${cast.viewers.length > 0 && html`
          <${Select} label="View as" options=${viewers} value=${viewer} onValue=${(it) => go(linkHere({ viewer: it }))} />`}
        ${!conversation.end_reason && html`
          <${TakeOver} situation=${situation} onHandBack=${() => steer("HandBack")} />
          ${caller.may.steer && html`<${Steering} conversation=${conversation} steer=${steer} />`}`}
      </div>
      <${Problem} error=${action.error} />
    </header>`;
}

/** One button pauses and resumes, so that it keeps the focus. */
function Steering({ conversation, steer }) {
  const [isCancelling, setCancelling] = useState(false);
  const isPaused = Boolean(conversation.paused);
  const cancel = () => {
    setCancelling(false);
    steer("CancelConversation");
  };
  return html`
    <${Button} class=${isPaused ? "primary" : ""} onClick=${() => steer(isPaused ? "ResumeConversation" : "PauseConversation")}>
      ${isPaused ? "Resume" : "Pause"}
    <//>
    <${Button} isOff=${!isPaused} title="While it is paused, let one turn be taken"
      onClick=${() => steer("ResumeConversation", { turns: 1 })}>Step<//>
    <${Button} class="danger" onClick=${() => setCancelling(true)}>Cancel<//>
    ${isCancelling && html`
      <${Cancelling} conversation=${conversation} onCancel=${cancel} onClose=${() => setCancelling(false)} />`}`;
}

function Cancelling({ conversation: { id, parent_id }, onCancel, onClose }) {
  const [outermost] = id.split("/");
  return html`
    <${Dialog} title="Cancel this conversation?" onClose=${onClose}>
      <p>It ends for good. What has been said is kept.</p>
      ${parent_id && html`
        <p class="warning">
          It is part of <a href=${linkToRelative(outermost)}>${outermost}</a>, which ends too, with all its other parts.
        </p>`}
      <footer class="row">
        <${Button} onClick=${onClose}>Keep it<//>
        <${Button} class="danger" onClick=${onCancel}>${parent_id ? "End both" : "End it"}<//>
      </footer>
    <//>`;
}
