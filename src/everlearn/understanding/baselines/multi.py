"""Multi-task learning, the upper bound: every lesson trains the base model on all the examples so far."""

from everlearn.examples import Example
from everlearn.method import Material
from everlearn.understanding.language.storing import Storing


class Multi(Storing):
    starts_afresh = True

    def practise(self, material: Material[Example]) -> None:
        material.warn("multi stores every example in the bot, and trains on all of them in each lesson.")
        if self.tasks:
            self.model = self.network = self.untaught_model()
        assigned = self.take_in(material)
        self.drop_corrected(assigned)
        for task, rows in assigned:
            self.keep(task, rows)
        everything = self.sentences(list(self.kept.items()))
        self.fit(self.plain_loss(everything), everything, material)
