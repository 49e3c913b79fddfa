// The bot's versions, newest first, and rolling back to one.

import { call } from "./api.js";
import { refresh } from "./bot.js";
import { $, action, fill, h } from "./dom.js";

export async function showHistory() {
  const { versions } = await call("history");
  fill($("versions"), versions.length ? versions.toReversed().map(rowFor) : h("li.muted", "The first lesson makes version 1."));
}

function rowFor({ version, parent, current, created, summary }) {
  const when = new Date(created).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  const rollBack = action(async ({ target }) => {
    target.disabled = true;
    await call("rollback", { version }).finally(() => (target.disabled = false));
    await refresh();
    await showHistory();
    $("versions").focus();
  });
  return h("li", { ariaCurrent: String(current) },
    h("span.number", version),
    h("div", h("p", h("bdi", summary)), h("p.muted.small", when, parent && ` · from version ${parent}`)),
    current ? h("span.pill", "current") : h("button", { ariaLabel: `Make current: version ${version}`, onclick: rollBack }, "Make current"));
}
