// Starts a conversation and reads it, with the types that were generated from /openapi.json.
import createClient from "openapi-fetch";
import type { components, paths } from "./nextspeaker.js";

declare const process: { argv: string[] };
type Event = components["schemas"]["Event"];

const [baseUrl, token] = process.argv.slice(2);
const api = createClient<paths>({ baseUrl, headers: { authorization: `Bearer ${token}` } });
const service = "/nextspeaker.v1.ConversationService";

const created = await api.POST(`${service}/CreateConversation`, {
  body: { graph: "starter", conversation_id: "50% off?", labels: { shop: "a&b" } },
});
if (created.error) throw new Error(created.error.message);
const conversation_id = created.data.id!;

const stream = await api.GET("/v1/conversations/{conversation_id}/events", {
  params: { path: { conversation_id }, query: { follow: true, skip_deltas: true } },
  parseAs: "text",
});
const events: Event[] = stream.data!.match(/(?<=^data: ).*/gm)!.map((it) => JSON.parse(it));
const listed = await api.POST(`${service}/ListMessages`, { body: { conversation_id } });
const missing = await api.POST(`${service}/GetConversation`, { body: { conversation_id: "x" } });

async function isInFeed(shop: string): Promise<boolean> {
  const feed = await api.GET("/v1/feed", { params: { query: { labels: { shop } } }, parseAs: "text" });
  return feed.data?.includes(conversation_id) ?? false;
}

console.log(
  JSON.stringify({
    streamed: events.flatMap((it) => it.message?.text ?? []),
    listed: listed.data?.messages?.map((it) => it.text),
    ended: events.at(-1)?.ended?.reason,
    missing: missing.error?.code,
    inFeed: [await isInFeed("a&b"), await isInFeed("a")],
  }),
);

// Never called. Each line fails the type check if the types are looser than they should be.
export function mistakes(event: Event) {
  // @ts-expect-error: `graph` is required
  api.POST(`${service}/CreateConversation`, { body: {} });
  // @ts-expect-error: there is no such status
  api.POST(`${service}/ListConversations`, { body: { status: "DONE" } });
  // @ts-expect-error: a streaming call has no route
  api.POST(`${service}/RunConversation`, { body: { graph: "starter" } });
  // @ts-expect-error: a 64-bit number is a string
  event.seq satisfies number | undefined;
}
