// Refused and unsure utterances from live traffic, to label or dismiss.

import { call } from "./api.js";
import { bot, refresh } from "./bot.js";
import { $, action, counted, fill, h, name, percent } from "./dom.js";
import { addCorrections, corrections } from "./lesson.js";

let cards = [];

export async function showInbox() {
  const { size } = bot.status.inbox;
  $("inbox-refresh").hidden = !size;
  if (!size) {
    return fill($("groups"), h("p.card.empty", "The inbox is off, so no one’s words are kept. To keep some in memory, serve with ", name("--inbox 500"), "."));
  }
  if (!cards.length) fill($("groups"), h("p.card.empty", "Looking…"));
  cards = (await call("inbox")).groups.map(cardFor);
  fill($("groups"), cards.map((card) => card.element), h("p.card.empty", "Nothing is waiting."));
  hideHandled();
}

/** Rows are hidden, not drawn again, so that what was typed and ticked in other groups stays. */
function hideHandled() {
  const labelled = new Set(corrections().map((row) => row.text));
  for (const { element, rows, title } of cards) {
    for (const row of rows) row.element.hidden = row.isDismissed || labelled.has(row.text);
    const left = rows.filter((row) => !row.element.hidden).length;
    title.textContent = counted(left, "utterance");
    element.hidden = !left;
  }
  if (cards.length) $("groups").lastElementChild.hidden = cards.some((card) => !card.element.hidden);
}

function cardFor(group) {
  const rows = group.map(({ text, count, intent, confidence }) => {
    const box = h("input", { type: "checkbox", checked: true });
    const element = h("li",
      h("label.check", box, h("bdi", text), count > 1 && h("span.count", `×${count}`)),
      intent ? h("span.muted.small", name(intent), ` ${percent(confidence)}`) : h("span.refused.small", "refused"));
    return { text, box, element, isDismissed: false };
  });
  const intent = h("input", { ariaLabel: "Intent", placeholder: "Intent", required: true, pattern: ".*\\S.*", value: group[0].intent ?? "" });
  intent.setAttribute("list", "intent-names");

  const withTicked = (use) => action(async () => {
    await use(rows.filter((row) => row.box.checked && !row.element.hidden));
    hideHandled();
    const remaining = cards.slice(cards.indexOf(card)).find(({ element }) => !element.hidden);
    (remaining?.rows.find((row) => !row.element.hidden).box ?? $("inbox-refresh")).focus();
  });
  const label = (meaning) => withTicked((ticked) =>
    addCorrections(ticked.map(({ text }) => ({ text, ...meaning() })), group[0].ranking[0]?.skill));
  const dismiss = withTicked(async (ticked) => {
    await call("inbox/dismiss", { texts: ticked.map((row) => row.text) });
    for (const row of ticked) row.isDismissed = true;
    await refresh();
  });

  const title = h("h3");
  const element = h("form.card", { onsubmit: label(() => ({ intent: intent.value.trim() })) },
    title,
    h("ul.rows", rows.map((row) => row.element)),
    h("div.row",
      intent,
      h("button.primary", "Label"),
      h("button", { type: "button", onclick: label(() => ({ out_of_scope: true })) }, "Out of scope"),
      h("button", { type: "button", onclick: dismiss }, "Dismiss")));
  const card = { element, rows, title };
  return card;
}

$("inbox-refresh").onclick = action(showInbox);
bot.addEventListener("corrections", hideHandled);
