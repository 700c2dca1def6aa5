// The list of graphs.

import { useLoad } from "../server/hooks.js";
import { allGraphs } from "../server/requests.js";
import { linkToGraph, useAddress } from "../tab/address.js";
import { Empty, Loading } from "../ui/controls.js";
import { html } from "../ui/html.js";
import { LinkList } from "../ui/link-list.js";

export function GraphList() {
  const opened = useAddress().name;
  const { value: graphs, error } = useLoad(allGraphs, []);
  return html`
    <section class="list-pane" aria-label="Graphs">
      <header><h1>Graphs</h1></header>
      <div class="scrolls">
        ${!graphs && html`<${Loading} error=${error} />`}
        ${graphs?.length === 0 && html`<${Empty}><p>There are no graphs yet.</p><//>`}
        <${LinkList}>
          ${graphs?.map(({ name, description }) => html`
            <li key=${name}>
              <a href=${linkToGraph(name)} aria-current=${name === opened}>
                <strong>${name}</strong>
                <span class="first-words">${description}</span>
              </a>
            </li>`)}
        <//>
      </div>
    </section>`;
}
