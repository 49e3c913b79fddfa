"""The tuned path against the plain formulas."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.plain_pcll import plain_loss
from everlearn.pretrained import Pretrained
from everlearn.progress import Progress
from everlearn.understanding.language.decoding import continue_prompts, greedy
from everlearn.understanding.language.loss import Vocabulary
from everlearn.understanding.language.packing import pack
from everlearn.understanding.language.prompts import Task
from everlearn.understanding.pcll.cvae import Gaussian, light_copy
from everlearn.understanding.pcll.method import Pcll
from everlearn.understanding.pcll.objective import Objective, annealed_beta
from everlearn.understanding.pcll.settings import PcllSettings
from tests.toys import CARDS, TRAVEL, save_causal_model


def pcll(folder, **settings):
    return Pcll(Pretrained.find(str(folder)), PcllSettings.resolve(settings, {}))


def sentences(method, kind, examples):
    task = Task("skill", kind, "skill", by_label=method.settings.by_label and kind == "intent")
    task.add_labels(label for example in examples for label in task.labels_in(example))
    return [method.prompter.sentence(task, example) for example in examples]


@pytest.mark.parametrize("family", ["gpt2", "llama", "bloom"])
@pytest.mark.parametrize("settings", [{}, {"by_label": True}, {"preset": "paper"}], ids=str)
def test_packing_gives_the_plain_loss_and_gradients(tmp_path, family, settings):
    method = pcll(save_causal_model(tmp_path, family), **settings, dropout=False, alpha=0.3, kl_weight=0.5)
    student = method.network
    teacher = light_copy(student)
    weights = [weight for weight in student.parameters() if weight.requires_grad]
    for weight in weights:
        weight.data += 0.02 * torch.randn_like(weight)
    real = sentences(method, "intent", CARDS + TRAVEL[:3])
    pseudo = sentences(method, "intent", TRAVEL) + sentences(method, "slots", TRAVEL)
    whole = Vocabulary(student.solver.head.out_features, [s.tokens for s in real], negatives=0)

    torch.manual_seed(1)
    tuned = Objective(student, teacher, whole, method.settings)(real, pseudo, beta=0.7)
    torch.manual_seed(1)
    plain = plain_loss(student, teacher, real, pseudo, 0.7, method.settings)

    assert student.solver.packs == (family != "bloom")
    torch.testing.assert_close(tuned, plain)
    gradients = (torch.autograd.grad(loss, weights, materialize_grads=True) for loss in (tuned, plain))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-3)


def test_the_sampled_softmax_estimates_the_full_one(tiny_gpt):
    model = pcll(tiny_gpt).model
    hidden = model.read([[5, 6, 7]]).hidden
    torch.manual_seed(0)
    draws = [Vocabulary(model.head.out_features, [[5, 9]], 64).draw(model)[0] for _ in range(200)]
    estimate = torch.stack([draw.log_probabilities(hidden)[:, draw.columns[9]] for draw in draws]).mean(0)
    assert len(draws[0].weight) == 66
    torch.testing.assert_close(estimate, model.head(hidden).log_softmax(-1)[:, 9], rtol=0, atol=0.05)


@given(
    st.lists(st.tuples(st.lists(st.integers(1, 3), min_size=1, max_size=40), st.integers(0, 40)), min_size=1)
)
def test_each_packed_token_sees_exactly_its_own_history(rows):
    sequences, shareable = zip(*rows, strict=True)
    packing = pack(sequences, shareable, one_per_row=False)
    width, visible = packing.tokens.shape[1], packing.visibility()
    for sequence, path in zip(sequences, packing.paths, strict=True):
        assert packing.tokens.ravel()[path].tolist() == sequence
        assert packing.positions.ravel()[path].tolist() == list(range(len(sequence)))
        for depth, node in enumerate(path):
            seen = visible[node // width, 0, node % width].nonzero()[0]
            assert seen.tolist() == (path[: depth + 1] % width).tolist()


@pytest.mark.parametrize("family", ["gpt2", "llama", "bloom"])
def test_cached_batched_decoding_matches_transformers(tmp_path, family):
    model = pcll(save_causal_model(tmp_path, family)).model
    prompts = [[5, 6, 7], [5, 6, 8, 9, 10, 11], [5, 6, 12, 13]]
    with torch.no_grad():
        written = continue_prompts(model, prompts, greedy(model), stop=0, max_new=6, max_total=10)
    for prompt, continuation in zip(prompts, written, strict=True):
        tokens = torch.tensor([prompt], device=model.device)
        expected = model.causal.generate(tokens, max_length=min(10, len(prompt) + 6))
        assert continuation == expected[0, len(prompt) :].tolist()


def test_the_latent_changes_what_is_written(two_skills):
    method = two_skills.understander
    prefix, network = method.prompter.prefix(method.tasks[0]), method.network

    def distinct_utterances(latents):
        offsets = network.offsets(latents, [len(prefix)] * len(latents))
        limits = {"stop": method.prompter.quote[0], "max_new": 8, "max_total": 64}
        prompts = [prefix] * len(latents)
        return len(
            set(
                map(
                    tuple,
                    continue_prompts(method.model, prompts, greedy(method.model), offsets=offsets, **limits),
                )
            )
        )

    torch.manual_seed(0)
    with torch.no_grad():
        latents = network.draw_from_prior(prefix, 30)
        assert distinct_utterances(latents[:1].expand(30, -1)) == 1
        assert distinct_utterances(latents) > 2


def test_divergence_has_its_worked_value():
    posterior = Gaussian(torch.tensor([[1.0, 0.0]]), torch.tensor([[1.0, 4.0]]).log())
    prior = Gaussian(torch.zeros(1, 2), torch.zeros(1, 2))
    assert posterior.divergence_from(prior).item() == pytest.approx(0.5 + 0.80685, abs=1e-4)


def test_beta_cycles_four_times_an_epoch():
    assert [annealed_beta(step, 16) for step in range(16)] == [0.25, 0.75, 1, 1] * 4


def test_a_gamma_that_is_set_is_exact_and_a_small_lesson_otherwise_gets_enough():
    assert PcllSettings(gamma=0.2).pseudo_counts(35, [5, 5]) == [4, 3]
    assert PcllSettings(gamma=0).pseudo_counts(35, [5, 5]) == [0, 0]
    assert min(PcllSettings().pseudo_counts(30, [5, 5])) >= 200


def test_by_label_half_of_the_pseudo_examples_follow_the_labels():
    settings = PcllSettings(gamma=0.5, by_label=True)
    assert settings.pseudo_counts(200, [90, 10]) == [25 + 45, 25 + 5]
    assert sum(settings.pseudo_counts(202, [7, 3, 3])) == 101
    assert settings.pseudo_counts(200, [0]) == [100]


def test_epochs_and_batch_size_are_used_exactly(bot):
    class Steps(Progress):
        count = 0

        def stepped(self):
            self.count += 1

    steps = Steps()
    bot.learn(CARDS, settings={"epochs": 2, "batch_size": 5, "gamma": 1}, progress=steps)
    assert steps.count == 2 * 3
