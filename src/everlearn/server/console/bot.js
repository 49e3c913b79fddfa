// What the server last said about the bot. It fires "status" at every look, and "version" at a change.

import { call } from "./api.js";

export const bot = Object.assign(new EventTarget(), { status: null, skills: [] });

let looking = Promise.resolve();

/** Looks take turns, so that a slow answer cannot overwrite a newer one. */
export const refresh = () => (looking = looking.then(look, look));

async function look() {
  const status = await call("status");
  const isNew = status.version !== bot.status?.version;
  if (isNew) bot.skills = (await call("skills")).skills;
  bot.status = status;
  bot.dispatchEvent(new Event("status"));
  if (isNew) bot.dispatchEvent(new Event("version"));
}

export const namesOf = (kind) => [...new Set(bot.skills.flatMap((skill) => skill[kind]))];
