// Starting a conversation. What is typed here is kept until it has been started.

import { useLayoutEffect } from "preact/hooks";
import { useAction, useLoad } from "../server/hooks.js";
import { allGraphs, ask, call, newRequestId } from "../server/requests.js";
import { NEEDS_STEER, useCaller } from "../shell/caller.js";
import { go, linkBeside, useAddress } from "../tab/address.js";
import { useStored } from "../tab/storage.js";
import { Button, Checkbox, Empty, Field, Form, Loading, Problem, Select } from "../ui/controls.js";
import { html } from "../ui/html.js";
import { BackToList } from "../ui/link-list.js";
import { SchemaFields, schemaOfVariables, valuesOf } from "../ui/schema-form.js";

const BLANK = { task: "", variables: {}, paused: false, requestId: "" };

export function StartPage() {
  const { may } = useCaller();
  const { value: graphs, error } = useLoad(allGraphs, []);
  const body = () => {
    if (!may.start) return html`<${Empty}><p>${NEEDS_STEER}</p><//>`;
    if (!graphs) return html`<${Loading} error=${error} />`;
    if (!graphs.length) return html`<${Empty}><p>There are no graphs. Serve some with <code>--graphs DIR</code>.</p><//>`;
    return html`<${StartForm} graphs=${graphs} />`;
  };
  return html`
    <section class="start scrolls">
      <div class="card stack">
        <header class="row"><${BackToList} href=${linkBeside("")} /><h2>Start a conversation</h2></header>
        ${body()}
      </div>
    </section>`;
}

function StartForm({ graphs }) {
  const [form, change] = useStored("start", { graph: "", ...BLANK });
  const edit = (fields) => change({ ...fields, requestId: "" });
  const choose = (graph) => graph !== form.graph && edit({ graph, variables: {} });
  const { start } = useAddress().query;
  useLayoutEffect(() => void (start && choose(start)), [start]);

  const graph = graphs.find((it) => it.name === form.graph) ?? graphs[0];
  const { value: defaults, error } = useLoad((signal) => ask("variables", { name: graph.name }, signal), [graph.name]);
  const schema = schemaOfVariables(defaults?.variables ?? {});

  const action = useAction();
  const submit = () => action.run(async () => {
    const request_id = form.requestId || newRequestId();
    change({ requestId: request_id });
    const { task, paused } = form;
    const variables = valuesOf(schema, form.variables);
    const { id } = await call("CreateConversation", { graph: graph.name, task, paused, variables, request_id });
    change(BLANK);
    go(linkBeside("c", id));
  });

  return html`
    <${Form} class="stack" onSubmit=${submit}>
      <${Select} label="Graph" options=${graphs.map((it) => it.name)} value=${graph.name} onValue=${choose}
        hint=${graph.description} />
      <${Field} as="textarea" label="Task" rows="3" value=${form.task} onValue=${(task) => edit({ task })}
        placeholder=${defaults?.task || "Optional"} />
      ${Object.keys(schema.properties).length > 0 && html`
        <fieldset class="fields">
          <legend>Variables</legend>
          <${SchemaFields} schema=${schema} entered=${form.variables} onValue=${(variables) => edit({ variables })} />
        </fieldset>`}
      <${Checkbox} checked=${form.paused} onValue=${(paused) => edit({ paused })}>Start paused, to step through it<//>
      <${Problem} error=${action.error ?? error} />
      <${Button} type="submit" class="primary" isOff=${action.isBusy || !defaults}>Start<//>
    <//>`;
}
