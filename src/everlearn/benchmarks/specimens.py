"""What a run keeps for the analyses, because its bot is deleted when it ends."""

from collections.abc import Sequence
from typing import Any

from everlearn.benchmarks.streams import Stage, drawn
from everlearn.understanding import Sampler, Understander
from everlearn.understanding.language.attention import attention_to_prompt
from everlearn.understanding.language.solver import Solver
from everlearn.understanding.pcll.method import Pcll

_ROWS_OF_A_SKILL = 100


def written_for(method: Understander, stage: Stage, seed: int) -> list[dict[str, Any]]:
    written = method.sample(stage.skill, _ROWS_OF_A_SKILL, seed) if isinstance(method, Sampler) else []
    return [example.to_json() for example in written]


def specimens_of(
    method: Understander, stages: Sequence[Stage], seed: int, first_skill: list[Any]
) -> dict[str, Any]:
    """`first_skill` is what was written for it after each lesson."""
    first, *later = stages
    specimens: dict[str, Any] = {
        "real": {s.skill: [row.to_json() for row in drawn(s.train, _ROWS_OF_A_SKILL)] for s in stages},
        "written": {first.skill: first_skill[-1]} | {s.skill: written_for(method, s, seed) for s in later},
        "first_skill": first_skill,
    }
    if isinstance(method, Solver):
        specimens["attention"] = attention_to_prompt(method, first.train[0], first.skill)
    if isinstance(method, Pcll) and method.network.has_latent:
        texts = {stage.skill: [row.text for row in drawn(stage.test, _ROWS_OF_A_SKILL)] for stage in stages}
        specimens["latents"] = {
            skill: method.latents(own, skill, seed + number).astype(float).round(3).tolist()
            for number, (skill, own) in enumerate(texts.items())
        }
    return specimens
