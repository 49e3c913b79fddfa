"""Where the solver looks as it answers."""

from typing import Any

import torch

from everlearn.examples import Example
from everlearn.understanding.language.solver import Solver


def attention_to_prompt(solver: Solver, example: Example, skill: str) -> dict[str, Any] | None:
    """For each token of the right answer, the mean over layers and heads as it is predicted.

    The prompt's first token is left out, because a causal model parks its idle attention there.
    """
    task = solver.task_of(skill, "intent" if example.gives_intent else "slots")
    if task is None:
        return None
    model, sentence = solver.model_for(task), solver.prompter.sentence(task, example)
    with solver.answering(fast=False):
        inputs = model.embed(torch.tensor([sentence.tokens[:-1]], device=model.device))
        output = model.causal.base_model(inputs_embeds=inputs, output_attentions=True, use_cache=False)
    if not (layers := output.get("attentions")):
        return None
    weights = torch.cat(layers).mean((0, 1))[sentence.answer_start - 1 :, 1 : sentence.answer_start]
    words = [(solver.prompter.text_of([token]) or "·") if token >= 0 else "soft" for token in sentence.tokens]
    return {
        "prompt": words[1 : sentence.answer_start],
        "answer": words[sentence.answer_start :],
        "weights": (weights / weights.sum(1, keepdim=True)).double().round(decimals=4).tolist(),
    }
