// Runs a conversation from Node.js, with nothing but the .proto files.
//
//   npm install && node client.js [HOST:PORT] [GRAPH] [PROTOS_FOLDER]

import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";

const inThisRepository = fileURLToPath(new URL("../../protos", import.meta.url));
const [address = "127.0.0.1:50051", graph = "starter", protos = inThisRepository] = process.argv.slice(2);

const definitions = protoLoader.loadSync("nextspeaker_protos/v1/conversations.proto", {
  includeDirs: [protos],
  keepCase: true,
  longs: Number,
  enums: String,
  defaults: true,
  oneofs: true,
});
const { ConversationService } = grpc.loadPackageDefinition(definitions).nextspeaker.v1;
const client = new ConversationService(address, grpc.credentials.createInsecure());

// As JSON, so that nothing a speaker says can drive the terminal.
const show = (...words) => console.log(...words.map((it) => JSON.stringify(it).slice(1, -1)));

try {
  let last;
  for await (const event of client.RunConversation({ graph, skip_deltas: true })) {
    const body = event[event.kind];
    if (event.kind === "message") show(`${body.speaker}${body.interrupted ? " (interrupted)" : ""}:`, body.text);
    if (event.kind === "member_failed") show("failed:", body.speaker, body.detail);
    if (event.kind === "handoff_rejected") show("refused:", body.speaker, "->", body.wanted);
    if (event.kind === "paused") show("paused:", body.detail);
    if (event.kind === "ended") show("ended:", body.reason);
    last = event;
  }
  // A group says whom it waits for while its models still speak, and may go on without them.
  if (last?.kind === "waiting") {
    const { speaker, speakers } = last.waiting;
    show("waiting for", speakers.join(", ") || speaker, "in", last.conversation_id);
  }
} catch (error) {
  console.error(error.details ?? error.message);
  process.exitCode = 1;
} finally {
  client.close();
}
