// The server's OpenAPI document, as a page.

import { $, fill, h, name, table } from "./dom.js";

const api = await (await fetch("openapi.json")).json();

const prose = (text = "") => text.split("`").map((part, place) => (place % 2 ? name(part) : part));

const sample = (title, value) => value && h("div", h("h3", title), h("pre", { tabIndex: 0 }, JSON.stringify(value, null, 2)));

const typeOf = (schema) => schema.type ?? schema.anyOf.map(typeOf).join(" or ");

const field = (key, schema, isRequired) =>
  [name(key), typeOf(schema), isRequired ? "required" : JSON.stringify(schema.default ?? null), prose(schema.description)];

function route(path, method, { description, parameters = [], requestBody, responses }) {
  const body = requestBody?.content["application/json"];
  const { properties = {}, required = [] } = api.components.schemas[body?.schema.$ref?.split("/").pop()] ?? {};
  const entries = Object.entries(properties);
  const fields = [
    ...parameters.map((parameter) => field(`?${parameter.name}`, parameter.schema, parameter.required)),
    ...entries.map(([key, schema]) => field(key, schema, required.includes(key))),
  ];
  const fromFields = Object.fromEntries(entries.filter(([, schema]) => schema.examples).map(([key, schema]) => [key, schema.examples[0]]));
  return h("details.card",
    h("summary", h("span.pill", method.toUpperCase()), name(path), h("span.muted", prose(description))),
    fields.length > 0 && table(["Field", "Type", "Default", "Meaning"], fields),
    h("div.panes",
      body && sample("Body", body.example ?? fromFields),
      sample("Reply", responses[200].content["application/json"]?.example) ?? h("p.muted", "The reply is plain text.")));
}

const routes = Object.entries(api.paths).flatMap(([path, methods]) => Object.entries(methods).map((entry) => [path, ...entry]));
const failure = routes[0][2].responses["4XX"].content["application/json"].example;
fill($("routes"),
  [...Map.groupBy(routes, ([, , { tags }]) => tags[0])].map(([tag, own]) => [h("h2", tag), own.map((entry) => route(...entry))]),
  h("h2", "Failures"),
  h("div.card", api.security && h("p", prose("Send the token as `Authorization: Bearer TOKEN`.")), sample("Every route fails in this shape", failure)));
