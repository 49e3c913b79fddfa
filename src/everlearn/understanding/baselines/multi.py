"""Multi-task learning, the upper bound: every lesson trains the base model on all the examples so far."""

from dataclasses import replace

from everlearn.examples import Example
from everlearn.method import Material
from everlearn.understanding.language.storing import Storing


class Multi(Storing):
    starts_afresh = True

    def practise(self, material: Material[Example]) -> None:
        material.warn("multi stores every example in the bot, and trains on all of them in each lesson.")
        self.model = self.network = self.untaught_model()
        assigned = self.take_in(material)
        self.drop_corrected(assigned)
        for task, rows in assigned:
            self.keep(task, rows)
        by_skill: dict[str, list[Example]] = {}
        for task, rows in self.kept.items():
            by_skill.setdefault(task.skill, []).extend(rows)
        everything = self.sentences(list(self.kept.items()))
        self.fit(self.plain_loss(everything), everything, replace(material, skills=by_skill))
