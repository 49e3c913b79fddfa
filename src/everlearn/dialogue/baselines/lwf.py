"""Learning without Forgetting (Li and Hoiem, 2018): distil a frozen teacher on the new turns alone."""

from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor

from everlearn.dialogue.glmp.batch import known_ids
from everlearn.dialogue.glmp.distillation import distillation_loss
from everlearn.dialogue.glmp.method import Glmp
from everlearn.dialogue.glmp.network import glmp_loss, run
from everlearn.dialogue.glmp.settings import GlmpSettings
from everlearn.dialogue.glmp.task import Drawn, Task
from everlearn.dialogue.glmp.weights import copied


class LwfSettings(GlmpSettings):
    alpha: NonNegativeFloat = 1.0
    tau: PositiveFloat = 2.0


class Lwf(Glmp):
    settings_type = LwfSettings

    def train(self, task: Task) -> None:
        teacher, old = copied(self.weights), task.old_words

        def loss(drawn: Drawn) -> Tensor:
            own = task.forward(self.weights, drawn.batch)
            taught = run(teacher, drawn.batch.within(old), known_ids(own.inputs, old))
            kept = distillation_loss(
                own.sketch_logits[:, :old], taught.sketch_logits[:, :old], self.settings.tau
            )
            return glmp_loss(own, drawn.batch) + self.settings.alpha * kept

        if old:
            task.fit(self.objective(loss))
        else:
            super().train(task)
