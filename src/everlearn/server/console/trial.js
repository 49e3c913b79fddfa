// Try an utterance, and correct what the bot made of it.

import { call } from "./api.js";
import { bot } from "./bot.js";
import { $, action, fill, h, intentName, name, percent, removeButton, showError } from "./dom.js";
import { addCorrections } from "./lesson.js";
import { marked, selectedIn, spanOf, spanned, tint } from "./slots.js";

const GUESSES_SHOWN = 5;
const PAUSE_IN_TYPING_MS = 150;

const input = $("utterance");
let parse = null;
/** Null says nothing about slots, whereas an empty list would teach that there are none. */
let slots = null;
let selection = null;
let isCorrected = false;
let lastAsked = 0;
let typing;

const understands = () => bot.skills.some((skill) => skill.intents.length || skill.slots.length);

export async function showTrial() {
  $("try-hint").textContent = understands()
    ? "You will see its intent, the ranking and its slots, and can correct them."
    : "This bot knows no intents yet. Label a few utterances here, or drop in a file.";
  if (!isCorrected) await ask();
}

async function ask() {
  clearTimeout(typing);
  const text = input.value.toWellFormed();
  const asked = ++lastAsked;
  const unknown = { text, skill: null, intent: null, ranking: [], slots: [] };
  const answer = text.trim() && understands() ? await call("parse", { text, live: false }) : unknown;
  if (asked !== lastAsked) return;
  parse = text.trim() ? answer : null;
  $("result").hidden = $("correct").hidden = !parse;
  $("try-hint").hidden = Boolean(parse);
  if (!parse) return;
  $("intent").value = parse.intent ?? "";
  $("intent").disabled = $("out-of-scope").checked = isCorrected = false;
  showVerdict();
  setSlots(parse.slots.length ? parse.slots.map(({ value, ...slot }) => slot) : null);
  select(selectedInInput());
}

function showVerdict() {
  const { skill, intent, confidence, ranking, warnings = [] } = parse;
  const refusal = skill ? h("strong.muted", "No intent") : h("strong.refused", "Out of scope");
  fill($("verdict"),
    intent ? h("strong", name(intent)) : refusal,
    skill && h("span.muted", "in ", h("bdi", skill)),
    intent && h("span.pill", `${percent(confidence)} sure`),
    warnings.map((warning) => h("p.warning", warning)));
  fill($("ranking"), ranking.slice(0, GUESSES_SHOWN).map((guess) =>
    h("li", h("button", { title: "Use this intent", onclick: () => choose(guess.intent) },
      intentName(guess.skill, guess.intent),
      h("progress", { value: guess.confidence, ariaHidden: "true" }),
      h("span.figure", percent(guess.confidence))))));
}

function choose(intent) {
  $("intent").value = intent;
  $("intent").disabled = $("out-of-scope").checked = false;
  isCorrected = true;
  $("intent").focus();
}

function setSlots(chosen) {
  slots = chosen?.toSorted((a, b) => a.start - b.start) ?? null;
  fill($("marked"), marked(parse.text, slots ?? []));
  fill($("marks"), (slots ?? []).map((slot) => {
    const value = spanned(parse.text, slot.start, slot.end);
    const remove = () => {
      isCorrected = true;
      setSlots(slots.filter((other) => other !== slot));
      $("slot-name").focus();
    };
    return h(`li.${tint(slot.name)}`, name(slot.name), h("bdi", value), removeButton(`Remove ${slot.name} ${value}`, remove));
  }));
}

const selectedInInput = () => spanOf(parse.text, input.selectionStart, input.selectionEnd);

function select(span) {
  selection = span;
  $("mark-button").disabled = !span;
  $("selected").textContent = span ? `for “${spanned(parse.text, span.start, span.end)}”` : "(select its words above)";
}

document.addEventListener("selectionchange", () => {
  if (!parse) return;
  // Moving on to the slot's name clears the browser's selection, and must not clear ours.
  const span = document.activeElement === input ? selectedInInput() : selectedIn($("marked"));
  if (span) select(span);
});

$("try").onsubmit = action(ask);

input.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(action(ask), PAUSE_IN_TYPING_MS);
};

$("mark").onsubmit = action(() => {
  const apart = (slots ?? []).filter(({ start, end }) => end <= selection.start || start >= selection.end);
  setSlots([...apart, { name: $("slot-name").value.trim(), ...selection }]);
  $("slot-name").value = "";
  select(null);
  isCorrected = true;
  $("slot-name").focus();
});

$("label").oninput = () => {
  $("intent").disabled = $("out-of-scope").checked;
  isCorrected = true;
};

$("label").onsubmit = action(async () => {
  const intent = $("intent").value.trim();
  const meaning = $("out-of-scope").checked ? { out_of_scope: true } : { ...(intent && { intent }), ...(slots && { slots }) };
  if (!Object.keys(meaning).length) return showError(new Error("Name an intent, mark a slot, or tick “Out of scope”."));
  addCorrections([{ text: parse.text, ...meaning }], parse.ranking[0]?.skill);
  input.value = "";
  input.focus();
  await ask();
});
