// The list of conversations, which follows the feed.

import { useLoad } from "../server/hooks.js";
import { changes } from "../server/streams.js";
import { useCaller } from "../shell/caller.js";
import { linkBeside, linkHere, useAddress } from "../tab/address.js";
import { Empty, Loading } from "../ui/controls.js";
import { counted } from "../ui/formats.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { useObserved } from "../ui/observable.js";
import { Filters } from "./filters.js";
import { FILTERS, loadPage } from "./listing.js";
import { Queues } from "./queues.js";
import { Rows } from "./rows.js";

export function Inbox() {
  const caller = useCaller();
  const { query } = useAddress();
  const filters = Object.fromEntries(FILTERS.map((name) => [name, query[name] ?? ""]));
  const load = (signal, earlier) => loadPage(filters, caller, signal, earlier);
  const { value: page, error } = useLoad(load, [filters], useObserved(changes));
  return html`
    <section class="list-pane inbox" aria-label="Conversations">
      <header>
        <div class="row spread">
          <h1>${caller.may.list ? titleOf(filters) : "Your conversations"}</h1>
          ${caller.may.start && html`<a class="button" href=${linkBeside("new")}><${Icon} name="plus" />New</a>`}
        </div>
        ${caller.may.list && html`<${Filters} filters=${filters} /><${Queues} filters=${filters} />`}
      </header>
      <div class="scrolls" key=${JSON.stringify(filters)}>
        ${!page && html`<${Loading} error=${error} />`}
        ${page && (page.rows.length ? html`<${Rows} rows=${page.rows} />` : html`<${Nothing} filters=${filters} />`)}
      </div>
      ${page && html`<${Paging} page=${page} filters=${filters} />`}
    </section>`;
}

function titleOf({ show, awaiting, status }) {
  if (show === "all") return "All conversations";
  return awaiting ? `For ${awaiting}` : status === "paused" ? "Paused" : "Inbox";
}

function Nothing({ filters: { show, awaiting, q, status, graph, label, day } }) {
  const where = show === "all" ? "" : " in this queue";
  if (q || status || graph || label || day) return html`<${Empty}><p>No conversation${where} matches.</p><//>`;
  if (show === "all" && !awaiting) return html`<${Empty}><p>There are no conversations yet.</p><//>`;
  return html`<${Empty}><${Icon} name="check" /><p>Nothing is waiting for ${awaiting || "anyone"}.</p><//>`;
}

const Paging = ({ page, filters }) => html`
  <footer class="row">
    <span class="quiet total">${counted(page.total, "conversation")}</span>
    ${filters.q && filters.show !== "all" && html`
      <a href=${linkHere({ show: "all", awaiting: "", status: "", page_token: "" })}>Search all</a>`}
    ${filters.page_token && html`<a href=${linkHere({ page_token: "" })}>Newest</a>`}
    ${page.older && html`<a href=${linkHere({ page_token: page.older })}>Older</a>`}
  </footer>`;
