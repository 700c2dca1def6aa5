// The pane beside a conversation: its graph, its cost, its labels and variables, and its relatives.

import { Drawing } from "../graphs/drawing.js";
import { useLoad } from "../server/hooks.js";
import { allGraphs, ask, call } from "../server/requests.js";
import { changes } from "../server/streams.js";
import { NEEDS_STEER, useCaller } from "../shell/caller.js";
import { linkHere, linkToGraph, linkToRelative } from "../tab/address.js";
import { Facts } from "../ui/controls.js";
import { costOf, counted, number, shortVersion, Time, tokensOf } from "../ui/formats.js";
import { html } from "../ui/html.js";
import { useObserved } from "../ui/observable.js";
import { Values } from "../ui/values.js";

const MOST_RELATIVES = 20; // of each kind

const Section = ({ title, children }) => html`<section><h3>${title}</h3>${children}</section>`;

export function Details({ situation: { conversation, unanswered }, log }) {
  const { id, graph_version, labels, variables, speaker, end_reason } = conversation;
  const { may } = useCaller();
  const drawing = useLoad((signal) => ask("drawing", { conversation_id: id }, signal), [graph_version]);
  const progress = { path: log.path, floor: end_reason ? log.path.end : speaker, members: unanswered };
  return html`
    <aside class="details scrolls" aria-label="Details">
      <${Drawing} loaded=${drawing} progress=${progress} />
      ${labels && html`<${Section} title="Labels"><${Labels} labels=${labels} /><//>`}
      ${variables && html`<${Section} title="Variables"><${Values} values=${variables} /><//>`}
      <${Section} title="About"><${About} conversation=${conversation} /><//>
      <${Section} title="Usage"><${Usage} usage=${conversation.usage ?? {}} /><//>
      <${Relatives} conversation=${conversation} log=${log} />
      ${!may.see_prompts && html`
        <${Section} title="Your access">
          ${!may.steer && html`<p class="quiet">${NEEDS_STEER}</p>`}
          <p class="quiet">A turn's exact prompt needs an admin key.</p>
        <//>`}
    </aside>`;
}

function About({ conversation: { id, graph, graph_version, create_time, update_time, taken_over = {} } }) {
  // A child's graph may be written inside its parent's, and then it has no page.
  const hasPage = useLoad(allGraphs, []).value?.some((it) => it.name === graph);
  const standIns = Object.entries(taken_over).map(([model, author]) => `${author} for ${model}`);
  const pairs = [
    ["Graph", hasPage ? html`<a href=${linkToGraph(graph)}>${graph}</a>` : graph],
    ["Version", html`<code>${shortVersion(graph_version)}</code>`],
    ["Id", html`<code>${id}</code>`],
    ["Started", html`<${Time} value=${create_time} />`],
    ["Last active", html`<${Time} value=${update_time} />`],
    ["Taken over", standIns.sort().join(", ")],
  ];
  return html`<${Facts} pairs=${pairs} />`;
}

function Usage({ usage }) {
  if (!usage.model_calls) return html`<p class="quiet">No model has been called.</p>`;
  const pairs = [
    ["Cost", usage.cost ? costOf(usage) : "The graph gives no prices"],
    ["Tokens", `${usage.estimated ? "about " : ""}${number(tokensOf(usage))}`],
    ["Model calls", number(usage.model_calls)],
  ];
  return html`<${Facts} pairs=${pairs} />`;
}

function Labels({ labels }) {
  const { may } = useCaller();
  const shown = (name, value) => {
    const filter = { show: "all", label: `${name}=${value}`, awaiting: "", status: "", page_token: "" };
    return may.list ? html`<a href=${linkHere(filter)} title="List all with this label">${value}</a>` : value;
  };
  return html`<${Facts} pairs=${Object.keys(labels).sort().map((name) => [name, shown(name, labels[name])])} />`;
}

function Relatives({ conversation: { id, parent_id }, log }) {
  const { may } = useCaller();
  const request = { forked_from: id, page_size: MOST_RELATIVES, with_total_size: true };
  const loadForks = async (signal) => (may.list ? call("ListConversations", request, signal) : {});
  const { conversations: forks = [], total_size = 0 } = useLoad(loadForks, [], useObserved(changes)).value ?? {};
  const links = (ids, total = ids.length) => total > 0 && html`
    <ul>
      ${ids.map((it) => html`<li key=${it}><a href=${linkToRelative(it)}>${it}</a></li>`)}
      ${total > ids.length && html`<li class="quiet">and ${counted(total - ids.length, "earlier one")}</li>`}
    </ul>`;
  const pairs = [
    ["Parent", parent_id && links([parent_id])],
    ["Children", links(log.children.slice(-MOST_RELATIVES), log.children.length)],
    ["Forked from", log.forkedFrom && links([log.forkedFrom])],
    ["Forks", links(forks.map((it) => it.id), total_size)],
  ];
  return pairs.some(([, shown]) => shown) && html`<${Section} title="Related"><${Facts} pairs=${pairs} /><//>`;
}
