// Drives AG-UI's own HttpAgent. Each line of input is one run of one agent, as JSON.
// Prints each event as it comes, and then what the agent is left with.
import { createInterface } from "node:readline";
import { HttpAgent } from "@ag-ui/client";

const agents = new Map();
const warnings = [];
console.warn = (...words) => warnings.push(words.join(" "));
console.error = () => {}; // whatever the client logs there, it also throws

async function run({ name, config, messages, add, parameters, abortAt }) {
  if (!agents.has(name)) agents.set(name, new HttpAgent(config));
  const agent = agents.get(name);
  const print = (line) => console.log(JSON.stringify({ name, ...line }));
  Object.assign(agent, config);
  if (messages) agent.setMessages(messages);
  agent.addMessages(add);

  const subscriber = {
    onEvent: ({ event }) => print({ event }),
    onMessagesChanged: ({ messages }) => {
      if (abortAt && messages.at(-1)?.content === abortAt) agent.abortRun();
    },
  };
  const thrown = await agent.runAgent(parameters, subscriber).then(
    () => null,
    ({ message, status, payload }) => ({ message, status, payload }),
  );
  const { pendingInterrupts: interrupts } = agent;
  print({ thrown, messages: agent.messages, interrupts, warnings: warnings.splice(0) });
}

for await (const line of createInterface({ input: process.stdin })) run(JSON.parse(line));
process.exit();
