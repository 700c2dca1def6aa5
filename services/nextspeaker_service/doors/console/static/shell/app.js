// The whole page: the sign-in form until the server takes the token, and then the workspace.

import { useEffect, useState } from "preact/hooks";
import { ConversationPage } from "../conversation/page.js";
import { GraphList } from "../graphs/list.js";
import { GraphPage } from "../graphs/page.js";
import { Inbox } from "../inbox/inbox.js";
import { StartPage } from "../inbox/start.js";
import { useLoad, useTask } from "../server/hooks.js";
import { ask, isReachable, tokenRefusal } from "../server/requests.js";
import { followChanges, pollForChanges } from "../server/streams.js";
import { useAddress } from "../tab/address.js";
import { claimFor, keepToken } from "../tab/storage.js";
import { Empty, Loading } from "../ui/controls.js";
import { classes, html } from "../ui/html.js";
import { useObserved } from "../ui/observable.js";
import { Caller, useCaller } from "./caller.js";
import { SignIn } from "./sign-in.js";
import { TopBar } from "./top-bar.js";

export function App() {
  const [attempt, setAttempt] = useState(0);
  const { value: caller, error } = useLoad(identify, [attempt]);
  const refusal = useObserved(tokenRefusal) ?? error;
  const signIn = (token) => {
    keepToken(token);
    tokenRefusal.value = null;
    setAttempt(attempt + 1);
  };
  const page = refusal
    ? html`<${SignIn} refusal=${refusal} onToken=${signIn} />`
    : caller
      ? html`<${Caller.Provider} value=${caller}><${Workspace} /><//>`
      : html`<main><${Loading} /></main>`;
  return html`<${OutageNotice} />${page}`;
}

async function identify(signal) {
  const caller = await ask("caller", {}, signal);
  claimFor(caller);
  return caller;
}

const OutageNotice = () => html`
  <div class="outage" aria-live="polite">
    ${!useObserved(isReachable) && html`<p>The server cannot be reached. Trying again…</p>`}
  </div>`;

/** A list, and beside it whatever has been opened. A narrow screen shows one of the two. */
function Workspace() {
  const { may } = useCaller();
  const { page, name } = useAddress();
  useTask((signal) => {
    // Only a refused token ends either of these, and the sign-in form then says so.
    (may.list ? followChanges : pollForChanges)(signal).catch(() => {});
  }, []);
  useEffect(() => void (document.title = [name, "nextspeaker"].filter(Boolean).join(" · ")), [name]);
  return html`
    <${TopBar} />
    <main class=${classes("workspace", (name || page === "new") && "is-open")}>
      ${page === "graphs" ? html`<${GraphList} />` : html`<${Inbox} />`}
      <div class="opened" id="opened" tabindex="-1"><${Opened} page=${page} name=${name} /></div>
    </main>`;
}

function Opened({ page, name }) {
  const { may } = useCaller();
  if (page === "c" && name) return html`<${ConversationPage} key=${name} id=${name} />`;
  if (page === "graphs" && name) return html`<${GraphPage} key=${name} name=${name} />`;
  if (page === "graphs") return html`<${Empty} title="Choose a graph"><p>Its drawing and its traffic appear here.</p><//>`;
  if (page === "new" || may.start) return html`<${StartPage} />`;
  return html`<${Empty} title="Choose a conversation"><p>The inbox has those that wait for someone.</p><//>`;
}
