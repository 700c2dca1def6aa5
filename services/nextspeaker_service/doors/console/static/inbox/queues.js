// The parts of the inbox, each with how many conversations it has on all its pages.

import { useLoad } from "../server/hooks.js";
import { ask } from "../server/requests.js";
import { changes } from "../server/streams.js";
import { linkHere } from "../tab/address.js";
import { number } from "../ui/formats.js";
import { html } from "../ui/html.js";
import { useObserved } from "../ui/observable.js";

const WHOLE_INBOX = { show: "", awaiting: "", status: "" };

export function Queues({ filters }) {
  const { value: counts } = useLoad((signal) => ask("counts", {}, signal), [], useObserved(changes));
  const queues = [
    { label: "Inbox", count: counts?.needs_person, only: {} },
    ...(counts?.seats ?? []).map(({ name, count }) => ({ label: `For ${name}`, count, only: { awaiting: name } })),
    { label: "Paused", count: counts?.paused, only: { status: "paused" } },
    { label: "All", only: { show: "all" } },
  ];
  return html`
    <nav class="queues" aria-label="Queues">
      ${queues.map(({ label, count, only }) => {
        const wanted = { ...WHOLE_INBOX, ...only };
        const isShown = Object.keys(wanted).every((it) => wanted[it].toLowerCase() === filters[it].toLowerCase());
        return html`
          <a key=${label} href=${linkHere({ ...wanted, page_token: "" })} aria-current=${isShown}>
            ${label}${count !== undefined && html`${" "}<b>${number(count)}</b>`}
          </a>`;
      })}
    </nav>`;
}
