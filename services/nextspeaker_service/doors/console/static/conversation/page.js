// One conversation: what was said, what can be done with it, and its details.

import { useEffect, useRef, useState } from "preact/hooks";
import { useCaller } from "../shell/caller.js";
import { go, linkBeside, linkHere, useAddress } from "../tab/address.js";
import { useStored } from "../tab/storage.js";
import { Empty, Loading } from "../ui/controls.js";
import { classes, html } from "../ui/html.js";
import { Approvals } from "./approvals.js";
import { Composer } from "./composer/composer.js";
import { Details } from "./details.js";
import { HandOff } from "./hand-off.js";
import { Header } from "./header.js";
import { useLog, useSituation } from "./live.js";
import { Transcript } from "./transcript/transcript.js";

const ROOMY = matchMedia("(width >= 75rem)");

export function ConversationPage({ id }) {
  const [lastSeq, setLastSeq] = useState(0);
  const { value: situation, error } = useSituation(id, lastSeq);
  if (situation) return html`<${Conversation} situation=${situation} onSeq=${setLastSeq} />`;
  if (!error) return html`<${Loading} />`;
  return html`
    <${Empty} title="This conversation cannot be shown">
      <${Loading} error=${error} />
      <a href=${linkBeside("")}>Back to the list</a>
    <//>`;
}

function Conversation({ situation, onSeq }) {
  const { conversation, cast } = situation;
  const wanted = useAddress().query.viewer ?? "";
  const viewer = wanted ? cast.viewers.find((it) => it.toLowerCase() === wanted.toLowerCase()) : cast.viewers[0];
  const { log, error } = useLog(conversation.id, viewer, (it) => onSeq(it.lastSeq));
  useRenamedViewer(log, wanted, conversation);
  const [showsDetails, toggleDetails] = useDetailsPane();

  const transcript = () => {
    if (viewer === undefined) return html`<${Unheard} wanted=${wanted} viewers=${cast.viewers} />`;
    if (error) return html`<${Loading} error=${error} />`;
    return html`<${Transcript} key=${viewer} id=${conversation.id} log=${log} viewer=${viewer} cast=${cast} />`;
  };
  return html`
    <div class=${classes("conversation", showsDetails && "with-details")}>
      <${Header} situation=${situation} viewer=${viewer ?? wanted} opening=${log.opening}
        showsDetails=${showsDetails} onDetails=${toggleDetails} />
      <div class="talk">
        ${transcript()}
        <div class="dock">
          <${Approvals} situation=${situation} onlyFor=${wanted && (viewer ?? wanted)} />
          <${HandOff} situation=${situation} />
          <${Composer} situation=${situation} viewer=${wanted && viewer} />
        </div>
      </div>
      ${showsDetails && html`<${Details} situation=${situation} log=${log} />`}
    </div>`;
}

/** Beside the transcript, the details stay as they were left. Where they would cover it, they start shut. */
function useDetailsPane() {
  const [{ isOpen }, change] = useStored("details", { isOpen: true });
  const [isCovering, setCovering] = useState(false);
  return ROOMY.matches ? [isOpen, () => change({ isOpen: !isOpen })] : [isCovering, () => setCovering(!isCovering)];
}

/** If a migration renames the viewer while the page is open, the address follows. */
function useRenamedViewer({ migration }, viewer, { last_seq }) {
  const seen = useRef(Number(last_seq));
  useEffect(() => {
    if (!migration || migration.seq <= seen.current) return;
    seen.current = migration.seq;
    if (migration.renames.has(viewer)) go(linkHere({ viewer: migration.renames.get(viewer) }));
  }, [migration]);
}

function Unheard({ wanted, viewers }) {
  const everything = useCaller().author ? "your seats hear" : "the operator hears";
  if (!viewers.length) {
    return html`
      <${Empty} title="None of your seats is in this conversation">
        <p>A token for staff reads only what its own seats hear.</p>
      <//>`;
  }
  return html`
    <${Empty} title="You are viewing as ${wanted}">
      <p>That speaker has no part in this conversation, or is not one of your seats.</p>
      <a href=${linkHere({ viewer: "" })}>See what ${viewers[0] ? `${viewers[0]} hears` : everything}</a>
    <//>`;
}
