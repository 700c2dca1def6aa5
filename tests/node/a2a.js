// Two turns, a listing and a cancellation through A2A's SDK. Prints what it was told, as JSON.
import { Role, SendMessageRequest, TaskState } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";
import { InMemoryTaskStore, ResultManager, ServerCallContext } from "@a2a-js/sdk/server";

const [url, key] = process.argv.slice(2);
const client = await new ClientFactory().createFromUrl(`${url}/a2a/test/`);
const options = { serviceParameters: { Authorization: `Bearer ${key}` } };

const saying = (text, taskId) =>
  SendMessageRequest.fromJSON({
    message: { messageId: text, taskId, role: Role.ROLE_USER, parts: [{ text }] },
  });
const textOf = ({ parts }) => parts.map((part) => part.content.value).join("");
const summary = (task) => ({
  state: TaskState[task.status.state],
  answer: textOf(task.status.message),
  artifacts: task.artifacts.map((artifact) => [artifact.name, textOf(artifact)]),
});
const failure = (promise) => promise.catch((error) => error.name);

const whole = await client.sendMessage(saying("Hello"), options);
const { id } = whole;

// The client gives bare events. This is how the SDK itself puts them together.
const merged = new ResultManager(new InMemoryTaskStore(), new ServerCallContext());
for await (const { payload } of client.sendMessageStream(saying("Again", id), options)) {
  await merged.processEvent({ kind: payload.$case, data: payload.value });
}

console.log(
  JSON.stringify({
    card: (await client.getAgentCard(options)).name,
    whole: summary(whole),
    streamed: summary(merged.getCurrentTask()),
    fetched: summary(await client.getTask({ id }, options)),
    listed: (await client.listTasks({ status: 0 }, options)).tasks.map((task) => task.id === id),
    canceled: TaskState[(await client.cancelTask({ id }, options)).status.state],
    late: await failure(client.sendMessage(saying("Late", id), options)),
    unknown: await failure(client.getTask({ id: "none" }, options)),
  }),
);
