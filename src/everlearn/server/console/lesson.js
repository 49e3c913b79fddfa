// The next lesson: corrections or a file. Corrections stay in the browser until they are taught.

import { call } from "./api.js";
import { bot, namesOf, refresh } from "./bot.js";
import { $, action, counted, fill, h, name, onFile, removeButton } from "./dom.js";
import { showLesson } from "./report.js";
import { marked } from "./slots.js";

let file = null;
let isSending = false;

const storageKey = () => `corrections of ${bot.status.bot}`;

export const corrections = () => (bot.status && JSON.parse(localStorage.getItem(storageKey()))) ?? [];

function setCorrections(rows) {
  localStorage.setItem(storageKey(), JSON.stringify(rows));
  show();
  bot.dispatchEvent(new Event("corrections"));
}

/** A text's newest correction replaces any before it. */
export function addCorrections(rows, likelySkill) {
  $("lesson-skill").value ||= likelySkill ?? "";
  setCorrections([...rows, ...corrections().filter((old) => !rows.some((row) => row.text === old.text))]);
}

function removeCorrections(rows) {
  const gone = new Set(rows.map((row) => JSON.stringify(row)));
  setCorrections(corrections().filter((row) => !gone.has(JSON.stringify(row))));
}

function chooseFile(chosen) {
  file = chosen;
  $("lesson-skill").value = file?.name.replace(/\.[^.]*$/, "") ?? "";
  fill($("chosen-file"), file && h("li", h("bdi", file.name), removeButton("Remove the file", () => chooseFile(null))));
  showButton();
}

function show() {
  const rows = corrections();
  const known = namesOf("intents");
  fill($("corrections"), rows.map((row) =>
    h("li",
      h("div",
        h("p.marked", { dir: "auto" }, marked(row.text, row.slots)),
        row.intent ? name(row.intent) : h("span.muted", row.out_of_scope ? "out of scope" : "slots only"),
        row.intent && !known.includes(row.intent) && [" ", h("span.pill", "new")]),
      removeButton(`Remove ${row.text}`, () => {
        removeCorrections([row]);
        $("corrections").focus();
      }))));
  $("no-corrections").hidden = rows.length > 0;
  $("download").disabled = !rows.length;
  showButton();
}

function showButton() {
  const count = corrections().length;
  $("learn-button").textContent = file ? "Teach the file" : count ? `Teach ${counted(count, "correction")}` : "Teach";
  $("learn-button").disabled = isSending || bot.status?.lesson?.state === "running" || !(file || count);
}

async function teach() {
  const skill = $("lesson-skill").value.trim() || "default";
  const isForAll = $("whole-lesson").checked;
  if (file) {
    // Rows with no known intent go to the skill that the file is named for.
    const query = isForAll ? { name: file.name, skill } : { name: skill + (file.name.match(/\.[^.]*$/) ?? "") };
    await call(`learn-file?${new URLSearchParams(query)}`, file);
    chooseFile(null);
  } else {
    const examples = corrections();
    const known = namesOf("intents");
    const needsSkill = examples.some((row) => !known.includes(row.intent));
    await call("learn", { examples, ...(isForAll ? { skill } : needsSkill && { default_skill: skill }) });
    removeCorrections(examples);
  }
  $("learn").reset();
}

$("learn").onsubmit = action(async () => {
  isSending = true;
  showButton();
  showLesson({ state: "running", activity: "Starting" });
  $("report").scrollIntoView({ block: "nearest" });
  try {
    await teach().finally(() => {
      isSending = false;
      return refresh();
    });
  } catch (error) {
    if (error.message !== bot.status.lesson?.message) throw error; // Otherwise the report shows it.
  } finally {
    showButton();
    $("report").scrollIntoView({ block: "nearest" });
  }
});

$("download").onclick = () => {
  const lines = corrections().map((row) => `${JSON.stringify(row)}\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  h("a", { href, download: "corrections.jsonl" }).click();
  URL.revokeObjectURL(href);
};

onFile($("lesson-file"), chooseFile);
addEventListener("storage", show);
bot.addEventListener("version", show);
bot.addEventListener("status", () => {
  showButton();
  if (!isSending || bot.status.lesson?.state === "running") showLesson(bot.status.lesson);
});
showButton();
