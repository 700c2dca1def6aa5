// The search box and the filters. They write to the address, which is what the list reads.

import { useLayoutEffect, useState } from "preact/hooks";
import { useLoad } from "../server/hooks.js";
import { allGraphs } from "../server/requests.js";
import { useCaller } from "../shell/caller.js";
import { go, linkHere } from "../tab/address.js";
import { Field, Form, Select } from "../ui/controls.js";
import { html } from "../ui/html.js";
import { Icon } from "../ui/icons.js";
import { plain } from "../ui/words.js";

const NARROWING = ["graph", "status", "label", "day", "awaiting"];
const STATUSES = ["running", "waiting", "paused", "ended"];
const ORDERS = [["", "Last activity"], ["started", "Start"]];

export function Filters({ filters }) {
  const [typed, setTyped] = useState(filters);
  const [isOpen, setOpen] = useState(false);
  useLayoutEffect(() => setTyped(filters), [JSON.stringify(filters)]);

  const show = (wanted) => {
    // The inbox has none that have ended, and few that are running.
    const isBeyondInbox = wanted.status === "ended" || wanted.status === "running";
    const trimmed = Object.entries(wanted).map(([name, value]) => [name, value.trim()]);
    go(linkHere({ ...Object.fromEntries(trimmed), page_token: "", ...(isBeyondInbox && { show: "all" }) }));
  };
  const text = (name) => ({ value: typed[name], onValue: (value) => setTyped({ ...typed, [name]: value }) });
  const choice = (name) => ({ value: typed[name], onValue: (value) => show({ ...typed, [name]: value }) });
  const clear = () => show({ ...typed, q: "", ...Object.fromEntries(NARROWING.map((name) => [name, ""])) });
  const search = ({ target: { value } }) => (value ? text : choice)("q").onValue(value);
  const inUse = NARROWING.filter((name) => filters[name]).length;

  return html`
    <${Form} class="filters" role="search" onSubmit=${() => show(typed)}>
      <div class="search">
        <${Icon} name="search" />
        <input type="search" aria-label="Search" placeholder="Search by words" value=${typed.q} onInput=${search} />
      </div>
      <button type="button" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>
        <${Icon} name="filter" />Filters${inUse > 0 && html`${" "}<b class="count">${inUse}</b>`}
      </button>
      <div class="more" hidden=${!isOpen}>
        ${isOpen && html`<${MoreFilters} text=${text} choice=${choice} />`}
        <div class="row">
          <button type="submit" class="primary">Show</button>
          <button type="button" onClick=${clear}>Clear</button>
        </div>
      </div>
    <//>`;
}

function MoreFilters({ text, choice }) {
  const { searches_as: viewers } = useCaller();
  const { value: graphs = [] } = useLoad(allGraphs, []);
  const names = new Set([...graphs.map((it) => it.name), choice("graph").value].filter(Boolean));
  const statuses = STATUSES.map((it) => [it, plain(`STATUS_${it.toUpperCase()}`)]);
  return html`
    <${Select} label="Graph" options=${[["", "Any"], ...names]} ...${choice("graph")} />
    <${Select} label="Status" options=${[["", "Any"], ...statuses]} ...${choice("status")} />
    <${Field} label="Label" placeholder="name=value" ...${text("label")} />
    <${Field} label="Last active on" type="date" ...${text("day")} />
    <${Field} label="Waiting for" placeholder="Anyone" ...${text("awaiting")} />
    <${Select} label="Order by" options=${ORDERS} ...${choice("order")} />
    ${viewers.length > 1 && html`
      <${Select} label="Search what is heard by" options=${[["", viewers[0]], ...viewers.slice(1)]} ...${choice("as")} />`}`;
}
