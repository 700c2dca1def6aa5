// Two turns and a retry through OpenAI's SDK. Prints what it was told, as JSON.
import OpenAI from "openai";

const client = new OpenAI({ baseURL: `${process.argv[2]}/v1`, apiKey: "none" });
const { completions } = client.chat;
const summary = (answer) => [answer.choices[0].message.content, answer.usage.total_tokens];

const request = { model: "test", messages: [{ role: "user", content: "Hello" }] };
const { data: whole, response } = await completions.create(request).withResponse();
const options = { headers: { "X-Conversation-Id": response.headers.get("x-conversation-id") } };

request.messages.push(whole.choices[0].message, { role: "user", content: "Again" });
const stream = completions.stream({ ...request, stream_options: { include_usage: true } }, options);
const streamed = await stream.finalChatCompletion();
const repeated = await completions.create(request, options);
const error = await completions.create({ ...request, model: "none" }).catch((error) => error);

console.log(
  JSON.stringify({
    models: (await client.models.list()).data.map((model) => model.id),
    whole: summary(whole),
    streamed: summary(streamed),
    repeated: summary(repeated)[0],
    unknown: [error.constructor.name, error.code, error.param],
  }),
);
