// One version of a graph: its drawing, warnings, rules and traffic, and its other versions.

import { useLoad } from "../server/hooks.js";
import { ask } from "../server/requests.js";
import { useCaller } from "../shell/caller.js";
import { linkTo, linkToGraph, useAddress } from "../tab/address.js";
import { Loading } from "../ui/controls.js";
import { capitalised, counted, number, shortVersion, Time } from "../ui/formats.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { BackToList } from "../ui/link-list.js";
import { plain } from "../ui/words.js";
import { Drawing } from "./drawing.js";

export function GraphPage({ name }) {
  const { may } = useCaller();
  const which = { name, version: useAddress().query.version ?? "" };
  const { value: graph, error } = useLoad((signal) => ask("graph", which, signal), [which]);
  const drawing = useLoad((signal) => ask("graph-drawing", which, signal), [which]);
  return html`
    <div class="graph-page scrolls">
      <header class="row">
        <${BackToList} href="#/graphs" />
        <h2>${name}</h2>
        ${may.list && html`<a class="button" href=${linkTo({ query: { show: "all", graph: name } })}>Its conversations</a>`}
        ${may.start && html`<a class="button primary" href=${linkTo({ page: "new", query: { start: name } })}>Start one</a>`}
      </header>
      ${graph ? html`<${Sections} graph=${graph} drawing=${drawing} />` : html`<${Loading} error=${error} />`}
    </div>`;
}

function Sections({ graph, drawing }) {
  const { is_current } = graph.versions.find((it) => it.version === graph.version);
  return html`
    ${graph.description && html`<p class="whole-width">${graph.description}</p>`}
    ${!is_current && html`
      <p class="warning whole-width">
        This is the earlier version ${shortVersion(graph.version)}. New conversations start
        on <a href=${linkToGraph(graph.name)}>the current one</a>.
      </p>`}
    <${Drawing} loaded=${drawing} />
    <${Card} title="Warnings"><${Warnings} warnings=${graph.warnings} /><//>
    <${Card} title="Rules"><${Rules} rules=${graph.rules} /><//>
    <${Card} title="Traffic"><${Traffic} graph=${graph} /><//>
    <${Card} title="Speakers"><${Speakers} speakers=${graph.speakers} /><//>
    <${Card} title="Versions"><${Versions} graph=${graph} /><//>
    ${graph.yaml && html`
      <${Card} title="Source"><details><summary>Show the YAML</summary><pre>${graph.yaml}</pre></details><//>`}`;
}

const Card = ({ title, children }) =>
  html`<section class="card stack" aria-label=${title}><h3>${title}</h3>${children}</section>`;

const Table = ({ headings, children }) => html`
  <table>
    <thead><tr>${headings.map((it) => html`<th scope="col">${it}</th>`)}</tr></thead>
    <tbody>${children}</tbody>
  </table>`;

function Warnings({ warnings }) {
  if (!warnings.length) return html`<p class="quiet">It has none.</p>`;
  return html`
    <ul class="findings warnings">
      ${warnings.map(({ line, message, suggestion }) => html`
        <li>
          <${Icon} name="warning" />
          <span>${line > 0 && `Line ${line}: `}${capitalised(message)}${suggestion && `; ${suggestion}`}.</span>
        </li>`)}
    </ul>`;
}

function Rules({ rules }) {
  if (!rules.length) return html`<p class="quiet">It has none.</p>`;
  return html`
    <ul class="findings">
      ${rules.map(({ from, to, through }) => html`
        <li>
          <${Icon} name="check" />
          <span>Every way ${from && html`from <b>${from}</b> `}to <b>${to}</b> goes through <b>${through}</b>.</span>
        </li>`)}
    </ul>
    <p class="quiet">Each was proved when the graph was loaded.</p>`;
}

function conditionOf(ways) {
  const each = ways.map(({ when, max }) => [when && `if ${when}`, max && `at most ${counted(max, "time")}`].filter(Boolean));
  return each.every((it) => it.length) ? each.map((it) => it.join(", ")).join("; or ") : "";
}

function Traffic({ graph: { edges, more_edges, counted: latest } }) {
  const busiest = Math.max(edges[0]?.count ?? 0, 1);
  return html`
    <${Table} headings=${["From", "To", ...(latest ? ["Times taken"] : [])]}>
      ${edges.map(({ from, to, count, conditions }) => html`
        <tr>
          <td>${from}</td>
          <td>${to}<div class="quiet">${conditionOf(conditions)}</div></td>
          ${latest > 0 && html`
            <td class="times"><span class="bar" style=${{ "--share": `${(100 * count) / busiest}%` }} />${number(count)}</td>`}
        </tr>`)}
    <//>
    ${more_edges > 0 && html`<p class="quiet">It has ${counted(more_edges, "quieter edge")} as well.</p>`}
    <p class="quiet">
      ${latest
        ? `Counted on this version, among the graph's latest ${number(latest)} conversations. Forks are left out.`
        : "Only a token for all conversations is shown how often each edge is taken."}
    </p>`;
}

const Speakers = ({ speakers }) => html`
  <${Table} headings=${["Name", "Kind"]}>
    ${speakers.map(({ name, kind, description }) => html`
      <tr>
        <td>${name}<div class="quiet">${description}</div></td>
        <td><span class="badge is-${kind}">${plain(kind)}</span></td>
      </tr>`)}
  <//>`;

const Versions = ({ graph }) => html`
  <${Table} headings=${["Version", ...(graph.counted ? ["Conversations", "Still open", "Last started"] : [])]}>
    ${graph.versions.map(({ version, is_current, conversations, open, last_started }) => html`
      <tr>
        <td>
          <a href=${linkToGraph(graph.name, is_current ? "" : version)} aria-current=${version === graph.version}>
            <code>${shortVersion(version)}</code>
          </a>
          ${is_current && html`${" "}<span class="badge waiting">current</span>`}
        </td>
        ${graph.counted > 0 && html`
          <td>${number(conversations)}</td>
          <td>${number(open)}</td>
          <td>${last_started ? html`<${Time} value=${last_started} />` : "Never"}</td>`}
      </tr>`)}
  <//>`;
