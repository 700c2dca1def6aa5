// An agent on the JavaScript SDK's own request handler. It asks once, and then books.
// Its argument is "streamed" or "polled". It prints its port.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from "@a2a-js/sdk";
import {
  AgentEvent,
  DefaultRequestHandler,
  InMemoryTaskStore,
  JsonRpcTransportHandler,
  ServerCallContext,
} from "@a2a-js/sdk/server";

const card = {
  name: "Travel",
  supportedInterfaces: [{ url: "/", protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: process.argv[2] === "streamed" },
};

async function execute({ task, taskId, contextId, userMessage }, bus) {
  const submitted = { id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } };
  bus.publish(AgentEvent.task(task ?? Task.fromJSON(submitted)));
  await setTimeout(50); // so that a poll finds the old question still there
  const heard = userMessage.parts[0].content.value;
  const artifact = { artifactId: randomUUID(), parts: [{ text: `Heard: ${heard}` }] };
  bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact })));
  const [state, words] = task ? ["TASK_STATE_COMPLETED", "Booked."] : ["TASK_STATE_INPUT_REQUIRED", "Where?"];
  const status = { state, message: { messageId: randomUUID(), role: "ROLE_AGENT", parts: [{ text: words }] } };
  bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })));
  bus.finished();
}

const handler = new DefaultRequestHandler(AgentCard.fromJSON(card), new InMemoryTaskStore(), { execute });
const rpc = new JsonRpcTransportHandler(handler);

const server = createServer(async (request, response) => {
  if (request.method === "GET") return response.end(JSON.stringify(card));
  const context = new ServerCallContext({ requestedVersion: request.headers["a2a-version"] });
  const answer = await rpc.handle(await text(request), context);
  if (!answer[Symbol.asyncIterator]) return response.end(JSON.stringify(answer));
  response.setHeader("content-type", "text/event-stream");
  for await (const event of answer) response.write(`data: ${JSON.stringify(event)}\n\n`);
  response.end();
});
server.listen(0, "127.0.0.1", () => console.log(server.address().port));
