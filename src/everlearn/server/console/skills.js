// What the bot knows, and which of its intents look alike.

import { call } from "./api.js";
import { bot } from "./bot.js";
import { $, counted, fill, h, name } from "./dom.js";
import { collisionTable } from "./report.js";
import { tint } from "./slots.js";

let collisionsOfVersion = null;

export async function showSkills() {
  showList();
  const { version } = bot.status;
  if (collisionsOfVersion === version) return;
  fill($("collisions"), h("p.muted", "Looking…"));
  const { collisions } = await call("collisions");
  collisionsOfVersion = version;
  fill($("collisions"), collisions?.length
    ? [h("p.muted", "These are hard to tell apart. Merge them, or teach examples that part them."), collisionTable(collisions)]
    : h("p.muted", collisions ? "No two intents look alike." : "This bot’s method cannot find collisions."));
}

function showList() {
  const matches = (text) => text.toLowerCase().includes($("skill-filter").value.trim().toLowerCase());
  const cards = bot.skills.map(({ skill, intents, slots, dialogue }) => {
    const [someIntents, someSlots] = [intents, slots].map((names) => names.filter((text) => matches(skill) || matches(text)));
    return (matches(skill) || someIntents.length + someSlots.length > 0) && h("section.card",
      h("div.heading", h("h2", h("bdi", skill)), dialogue && h("span.pill", "dialogue")),
      someIntents.length > 0 && [h("h3", counted(intents.length, "intent")), h("ul.chips", someIntents.map((text) => h("li", name(text))))],
      someSlots.length > 0 && [h("h3", counted(slots.length, "slot")), h("ul.chips", someSlots.map((text) => h(`li.${tint(text)}`, name(text))))],
      dialogue && h("p.muted", "It replies from a table. ", h("a", { href: "#chat" }, "Chat with it")));
  }).filter(Boolean);
  fill($("skill-list"), cards.length ? cards : h("p.card.empty", bot.skills.length ? "No name matches." : "This bot has learned nothing yet."));
}

$("skill-filter").oninput = showList;
