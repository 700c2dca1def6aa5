// The bar above every page: where to go, and who is signed in.

import { useAddress } from "../tab/address.js";
import { signOut, token } from "../tab/storage.js";
import { html } from "../ui/html.js";
import { useAuthor, useCaller } from "./caller.js";

export function TopBar() {
  const isOnGraphs = useAddress().page === "graphs";
  return html`
    <header class="top-bar">
      <button class="skip" onClick=${() => document.getElementById("opened").focus()}>Skip the list</button>
      <a class="brand" href="#/" aria-label="nextspeaker"><img src="console/icon.svg" alt="" /><span>nextspeaker</span></a>
      <nav aria-label="Pages">
        <a href="#/" aria-current=${isOnGraphs ? null : "page"}>Conversations</a>
        <a href="#/graphs" aria-current=${isOnGraphs ? "page" : null}>Graphs</a>
      </nav>
      <${Name} />
      ${token() && html`<button class="subtle" onClick=${signOut}>Sign out</button>`}
    </header>`;
}

function Name() {
  const { tenant } = useCaller();
  const { author, isFixed, typed, setTyped } = useAuthor();
  const input = html`
    <input aria-label="Your name" placeholder="Your name" maxlength="128" autocomplete="off" value=${typed}
      onInput=${(event) => setTyped(event.target.value)} />`;
  return html`
    <div class="who">
      ${token() && html`<span class="quiet tenant">${tenant}</span>`}
      ${isFixed ? html`<strong>${author}</strong>` : input}
    </div>`;
}
