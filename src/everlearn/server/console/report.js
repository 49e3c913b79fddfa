// A lesson's progress, and then its report.

import { $, counted, fill, h, intentName, percent, table } from "./dom.js";

const NOTABLE_LOSS = 5;
const MOST_SHOWN = 8;

let shown;

export function showLesson(lesson) {
  if (shown === (shown = JSON.stringify(lesson))) return;
  $("report").hidden = !lesson;
  $("report").ariaBusy = String(lesson?.state === "running");
  if (lesson) fill($("report"), { running, failed, done }[lesson.state](lesson));
}

const running = ({ activity, done, total }) => [
  h("h2", "Learning"),
  h("progress", { ariaLabel: activity, ...(total && { value: done / total }) }),
  h("p.muted", activity, total ? `: ${percent(done / total)}` : "…"),
];

const failed = ({ message }) => [h("h2", "The lesson failed"), h("p.warning", message)];

function done({ report: { version, skills, examples, seconds, warnings, estimates } }) {
  return [
    h("h2", `Learned version ${version}`),
    h("p.muted", `${counted(examples, "row")} in ${seconds.toFixed(1)} s, for `, h("bdi", Object.keys(skills).join(", ")), "."),
    estimates && estimated(estimates),
    warnings.map((warning) => h("p.warning", warning)),
  ];
}

function estimated({ accuracy, slot_f1, effects, collisions }) {
  const harmed = effects.filter((effect) => effect.change <= -NOTABLE_LOSS);
  const mean = effects.reduce((sum, effect) => sum + effect.change, 0) / effects.length;
  const figures = [
    accuracy !== null && ["Accuracy", accuracy.toFixed(0)],
    slot_f1 !== null && ["Slot F1", slot_f1.toFixed(0)],
    effects.length > 0 && ["Old intents", mean.toLocaleString("en", { signDisplay: "exceptZero", minimumFractionDigits: 1, maximumFractionDigits: 1 })],
    effects.length > 0 && ["Harmed", `${harmed.length} of ${effects.length}`],
  ].filter(Boolean);
  return [
    figures.length > 0 && [
      h("dl.figures", figures.map(([label, figure]) => h("div", h("dt", label), h("dd", figure)))),
      h("p.muted.small", `Estimates in points, made with no test set. A harmed intent loses ${NOTABLE_LOSS} or more.`),
    ],
    harmed.length > 0 && table(["Harmed", "Points", "Mostly to"], harmed.slice(0, MOST_SHOWN).map((effect) => [
      intentName(effect.skill, effect.intent),
      effect.change.toFixed(0),
      effect.lost_to_intent ? intentName(effect.lost_to_skill, effect.lost_to_intent) : "out of scope",
    ])),
    collisions.length > 0 && collisionTable(collisions.slice(0, MOST_SHOWN)),
  ];
}

export const collisionTable = (collisions) =>
  table(["Intent", "Collides with", "Overlap"], collisions.map((pair) => [
    intentName(pair.skill, pair.intent),
    intentName(pair.other_skill, pair.other_intent),
    percent(pair.overlap),
  ]));
