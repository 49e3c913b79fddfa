// A dialogue over a table. The browser keeps both, and the server neither.

import { call } from "./api.js";
import { bot } from "./bot.js";
import { $, action, counted, fill, h, onFile, table } from "./dom.js";

const ROWS_SHOWN = 50;
const TURNS_SENT = 100;

let kb = [];
let turns = [];
let isWaiting = false;

export function showChat() {
  const replies = bot.skills.some((skill) => skill.dialogue);
  $("no-dialogue").hidden = replies;
  $("chat-panes").hidden = !replies;
}

function restart() {
  turns = [];
  fill($("turns"));
}

function addBubble(bubble) {
  $("turns").append(bubble);
  $("turns").scrollTop = $("turns").scrollHeight;
  return bubble;
}

$("say").onsubmit = action(async () => {
  const user = $("message").value;
  if (isWaiting || !user.trim()) return;
  const dialogue = turns;
  const bubble = addBubble(h("p.user", { dir: "auto" }, user));
  $("message").value = "";
  isWaiting = true;
  try {
    const { reply, skill } = await call("reply", { kb, turns: [...dialogue.slice(-TURNS_SENT), { user }] });
    dialogue.push({ user, system: reply });
    if (dialogue === turns) addBubble(h("p.system", { dir: "auto", title: `Skill: ${skill}` }, reply));
  } catch (error) {
    bubble.remove();
    $("message").value ||= user;
    throw error;
  } finally {
    isWaiting = false;
  }
});

$("chat-restart").onclick = () => {
  restart();
  $("message").focus();
};

onFile($("table-file"), async (file) => {
  const answer = await call(`table?${new URLSearchParams({ name: file.name })}`, file);
  kb = answer.kb;
  const rows = kb.slice(0, ROWS_SHOWN).map((row) => new Map(Object.entries(row)));
  const columns = [...new Set(rows.flatMap((row) => [...row.keys()]))];
  fill($("table"),
    h("p.muted.small", h("bdi", file.name), `: ${counted(kb.length, "row")}`, kb.length > rows.length && `, of which these are the first ${rows.length}`),
    answer.warnings?.map((warning) => h("p.warning", warning)),
    table(columns, rows.map((row) => columns.map((column) => row.get(column)))));
  restart();
});
