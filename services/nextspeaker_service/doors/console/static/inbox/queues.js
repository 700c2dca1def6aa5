// The parts of the inbox, each with how many conversations it has on all its pages.

import { useEffect } from "preact/hooks";
import { useLoad } from "../server/hooks.js";
import { ask } from "../server/requests.js";
import { changes } from "../server/streams.js";
import { useCaller } from "../shell/caller.js";
import { linkHere } from "../tab/address.js";
import { useStored } from "../tab/storage.js";
import { number } from "../ui/formats.js";
import { html } from "../ui/html.js";
import { useObserved } from "../ui/observable.js";

const WHOLE_INBOX = { show: "", awaiting: "", status: "" };

export function Queues({ filters }) {
  const { value: counts } = useLoad((signal) => ask("counts", {}, signal), [], useObserved(changes));
  const { seats } = useCaller();
  const withWork = counts?.seats.filter((it) => it.count > 0 && seats.includes(it.name)).map((it) => it.name);
  useOwnQueueAtFirst(filters, withWork);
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
          <a key=${label} href=${linkHere({ ...wanted, page_token: "" })} aria-current=${isShown}
            class=${withWork?.includes(only.awaiting) && !isShown ? "has-work" : ""}>
            ${label}${count !== undefined && html`${" "}<b>${number(count)}</b>`}
          </a>`;
      })}
    </nav>`;
}

/** Most of a desk's inbox waits for customers, so staff who sign in are taken to what waits for them. */
function useOwnQueueAtFirst(filters, withWork) {
  const [{ isDone }, change] = useStored("first queue", { isDone: false });
  useEffect(() => {
    if (isDone || !withWork) return;
    change({ isDone: true });
    if (withWork.length && !Object.values(filters).some(Boolean)) location.replace(linkHere({ awaiting: withWork[0] }));
  }, [isDone, withWork]);
}
