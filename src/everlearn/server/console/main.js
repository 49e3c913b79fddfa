// The header, the choice of view, and keeping up with the server.

import { bot, namesOf, refresh } from "./bot.js";
import { showChat } from "./chat.js";
import { $, action, fill, h, showError } from "./dom.js";
import { showHistory } from "./history.js";
import { showInbox } from "./inbox.js";
import { showSkills } from "./skills.js";
import { showTrial } from "./trial.js";

const VIEWS = { teach: showTrial, inbox: showInbox, skills: showSkills, history: showHistory, chat: showChat };

function showView() {
  const wanted = location.hash.slice(1);
  const current = Object.hasOwn(VIEWS, wanted) ? wanted : "teach";
  for (const view of Object.keys(VIEWS)) $(view).hidden = view !== current;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${current}` ? "page" : null;
  $("lesson").hidden = !["teach", "inbox"].includes(current);
  if (bot.status) action(VIEWS[current])();
}

function showProblem(text) {
  if ($("problem").textContent !== text) $("problem").textContent = text;
  $("problem").hidden = !text;
}

bot.addEventListener("status", () => {
  const { bot: name, version, problem, inbox } = bot.status;
  document.title = `${name} · everlearn`;
  $("bot-name").textContent = name;
  $("version").textContent = version ? `version ${version}` : "empty";
  $("inbox-count").textContent = inbox.texts || "";
  showProblem(problem ? `The version on disk cannot be loaded: ${problem}` : "");
});

bot.addEventListener("version", () => {
  for (const [list, kind] of [["intent-names", "intents"], ["slot-names", "slots"], ["skill-names", "skill"]]) {
    fill($(list), namesOf(kind).map((value) => h("option", { value })));
  }
  showView();
});

async function keepUp() {
  if (!document.hidden || !bot.status) await refresh().catch((error) => showProblem(error.message));
  setTimeout(keepUp, bot.status?.lesson?.state === "running" ? 200 : 1000);
}

$("error-close").onclick = () => showError(null);
addEventListener("hashchange", () => {
  showError(null);
  showView();
  scrollTo(0, 0);
});
showView();
keepUp();
