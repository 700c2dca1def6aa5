// A form made from a JSON Schema. `entered` holds each field's text, and `valuesOf` reads that.

import { Field, Select } from "./controls.js";
import { html } from "./html.js";

const TYPES = { string: "string", number: "number", boolean: "boolean" };

/** The schema of a graph's variables, each of which has the type of its default. */
export function schemaOfVariables(defaults) {
  const fields = Object.entries(defaults).map(([name, it]) => [name, { type: TYPES[typeof it], default: it }]);
  return { type: "object", properties: Object.fromEntries(fields) };
}

export function withoutFields(schema, names) {
  const kept = Object.entries(schema.properties).filter(([name]) => !names.includes(name));
  return { ...schema, properties: Object.fromEntries(kept) };
}

export function SchemaFields({ schema, entered, onValue, isRequired = true }) {
  return fieldsOf(schema).map((field) => html`
    <${SchemaField} key=${field.name} field=${field} isRequired=${isRequired && field.isRequired}
      entered=${own(entered, field.name)} onValue=${(value) => onValue({ ...entered, [field.name]: value })} />`);
}

/** A field that is left empty is left out, unless it is a list that must be there. */
export function valuesOf(schema, entered) {
  const values = fieldsOf(schema).map((field) => [field.name, valueOf(field, own(entered, field.name))]);
  return Object.fromEntries(values.filter(([, value]) => value !== undefined));
}

const own = (entered, name) => (Object.hasOwn(entered, name) ? entered[name] : undefined);

function fieldsOf({ properties = {}, required = [] }) {
  return Object.entries(properties).map(([name, written]) => {
    const schema = withoutNull(written);
    return { name, schema, control: controlFor(schema), isRequired: required.includes(name) };
  });
}

/** An optional field is often written as "this, or null". */
function withoutNull(schema) {
  const others = schema.anyOf?.filter((it) => it.type !== "null");
  if (others?.length === 1) return { ...schema, ...others[0] };
  const types = [schema.type].flat().filter((it) => it !== "null");
  return { ...schema, type: types.length === 1 ? types[0] : undefined };
}

function controlFor({ type, enum: choices, items, properties = {} }) {
  if (choices || type === "boolean") return "choice";
  if (type === "integer" || type === "number") return "number";
  if (type === "string") return "text";
  if (type === "array" && items?.type === "string") return "lines";
  return type === "object" && Object.keys(properties).length ? "fields" : "json";
}

const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

const asChoice = (value) => (typeof value === "boolean" ? (value ? "Yes" : "No") : asText(value));

function SchemaField({ field: { name, schema, control }, entered, onValue, isRequired }) {
  const common = { label: name, hint: schema.description, value: entered ?? "", onValue, required: isRequired };
  const hasDefault = schema.default !== undefined && schema.default !== null;
  const placeholder = hasDefault ? asText(schema.default) : "";
  switch (control) {
    case "choice": {
      const choices = (schema.enum ?? [true, false]).map((it) => [JSON.stringify(it), asChoice(it)]);
      const none = ["", hasDefault ? `Default: ${asChoice(schema.default)}` : "Choose…"];
      return html`<${Select} ...${common} options=${[none, ...choices]} />`;
    }
    case "number":
      return html`<${Field} ...${common} type="number" step=${schema.type === "integer" ? 1 : "any"}
        min=${schema.minimum} max=${schema.maximum} placeholder=${placeholder} />`;
    case "text":
      return html`<${Field} ...${common} placeholder=${placeholder} />`;
    case "lines":
      return html`<${Field} ...${common} as="textarea" rows="2" required=${false} placeholder="One on each line" />`;
    case "fields":
      return html`
        <fieldset class="fields">
          <legend>${name}</legend>
          <${SchemaFields} schema=${schema} entered=${entered ?? {}} onValue=${onValue} isRequired=${isRequired} />
        </fieldset>`;
    default:
      return html`<${Field} ...${common} label="${name}, as JSON" spellcheck=${false} placeholder=${placeholder} />`;
  }
}

function valueOf({ name, schema, control, isRequired }, entered) {
  if (!entered && !isRequired) return undefined;
  if (control === "fields") return valuesOf(schema, entered ?? {});
  if (control === "lines") return (entered ?? "").split("\n").map((it) => it.trim()).filter(Boolean);
  if (control === "text" || !entered) return entered;
  if (control === "number") return Number(entered);
  try {
    return JSON.parse(entered);
  } catch (error) {
    throw new Error(`The field ${name} is not JSON: ${error.message}`);
  }
}
