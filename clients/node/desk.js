// A refund desk's own logic: an order lookup (an HTTP tool), a payment speaker (gRPC) and a webhook
// receiver. The graph is desk.yaml, and desk.config.yaml tells the stock server where this is.
//
//   export DESK_KEY=$(openssl rand -hex 16) DESK_WEBHOOK_SECRET=whsec_$(openssl rand -base64 24)
//   npm install && node desk.js [HTTP_PORT] [GRPC_PORT] [PROTOS_FOLDER] &
//   nextspeaker serve --graphs desk.yaml --config desk.config.yaml

import { createHash, randomUUID, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import grpc from "@grpc/grpc-js";
import protoLoader from "@grpc/proto-loader";
import { Webhook } from "standardwebhooks";

const inThisRepository = fileURLToPath(new URL("../../protos", import.meta.url));
const [httpPort = 9000, grpcPort = 9001, protos = inThisRepository] = process.argv.slice(2);
const { DESK_KEY, DESK_WEBHOOK_SECRET } = process.env;
if (!DESK_KEY || !DESK_WEBHOOK_SECRET) {
  console.error("set DESK_KEY and DESK_WEBHOOK_SECRET, as the top of desk.js shows");
  process.exit(1);
}

// A real shop keeps these in its database.
const orders = new Map([
  ["77", { item: "Espresso machine", euros: 129 }],
  ["78", { item: "Milk jug", euros: 14.5 }],
]);
const refunds = new Map(); // by order number
const delivered = new Set(); // the ids of webhooks

const log = (event, fields) => console.log(JSON.stringify({ event, ...fields }));
const digest = (value) => createHash("sha256").update(value).digest();
const hasKey = (authorization = "") => timingSafeEqual(digest(authorization), digest(`Bearer ${DESK_KEY}`));

// The tool. The model reads the body, and is told that a 4xx is an error.
function findOrder(request, number) {
  if (!hasKey(request.headers.authorization)) return [401, { error: "wrong key" }];
  if (!orders.has(number)) return [404, { error: `there is no order ${number}` }];
  return [200, { number, ...orders.get(number), refunded: refunds.has(number) }];
}

// The speaker. After an outage or a crash it is asked again with the same key, and must not pay twice.
async function takeTurn(call) {
  if (!hasKey(call.metadata.get("authorization")[0])) {
    return call.emit("error", { code: grpc.status.UNAUTHENTICATED, details: "wrong key" });
  }
  const { variables, idempotency_key: key } = call.request;
  const number = variables?.fields.order?.stringValue;
  if (!orders.has(number)) {
    call.write({ reply: { text: `There is no order ${number}.` } });
  } else if (refunds.has(number) && refunds.get(number).key !== key) {
    call.write({ reply: { text: `Order ${number} has already been refunded.` } });
  } else {
    call.write({ delta: `Refunding ${orders.get(number).euros} euros for order ${number}.` });
    if (!refunds.has(number)) refunds.set(number, { key, receipt: pay(number) });
    call.write({ delta: ` Done: your receipt is ${await refunds.get(number).receipt}.` });
  }
  call.end();
}

async function pay(number) {
  await sleep(100); // a payment provider takes a moment
  log("paid", { order: number, euros: orders.get(number).euros });
  return randomUUID().slice(0, 8);
}

// The receiver. A webhook comes at least once, and holds no text: fetch the conversation for that.
const webhook = new Webhook(DESK_WEBHOOK_SECRET);

async function receiveWebhook(request) {
  const { type, data } = webhook.verify(await text(request), request.headers);
  const id = request.headers["webhook-id"];
  if (!delivered.has(id)) log(type, { conversation: data.conversation_id, seq: data.seq });
  delivered.add(id);
  return [200, {}];
}

async function route(request) {
  const [, number] = request.url.match(/^\/orders\/([^/?]+)$/) ?? [];
  if (request.method === "GET" && number) return findOrder(request, decodeURIComponent(number));
  if (request.method === "POST" && request.url === "/webhooks") return receiveWebhook(request);
  return [404, { error: "no such route" }];
}

const httpServer = createServer(async (request, response) => {
  const [status, body] = await route(request).catch((error) => [400, { error: error.message }]);
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
});
await once(httpServer.listen(Number(httpPort), "127.0.0.1"), "listening");

const definitions = protoLoader.loadSync("nextspeaker_protos/v1/speakers.proto", {
  includeDirs: [protos],
  keepCase: true,
});
const grpcServer = new grpc.Server();
grpcServer.addService(definitions["nextspeaker.v1.SpeakerService"], { TakeTurn: takeTurn });
const bind = promisify(grpcServer.bindAsync.bind(grpcServer));
const boundPort = await bind(`127.0.0.1:${grpcPort}`, grpc.ServerCredentials.createInsecure());

log("listening", { http: httpServer.address().port, grpc: boundPort });
