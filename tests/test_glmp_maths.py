import math

import pytest
import torch

from benchmarks.plain_glmp import PlainGlmp, padded_cells
from everlearn import Dialogue, Turn
from everlearn.dialogue.baselines.co2l import asymmetric_contrastive_loss, relation_distillation_loss
from everlearn.dialogue.baselines.tpem import expanded, smaller_half
from everlearn.dialogue.baselines.ucl import Anchor
from everlearn.dialogue.glmp.batch import Batch
from everlearn.dialogue.glmp.distillation import distillation_loss
from everlearn.dialogue.glmp.memory import samples_of
from everlearn.dialogue.glmp.network import glmp_loss, run
from everlearn.dialogue.glmp.vocabulary import PAD, UNK, Vocabulary
from everlearn.dialogue.glmp.weights import copied, laid_over, new_weights, table_names
from everlearn.dialogue.tcdr import contrastive_loss, momentum_update, similarity_loss

CPU = torch.device("cpu")
CHEVRON = Dialogue(
    [Turn("how far is chevron", "chevron is 5_miles away", {"chevron": "poi", "5_miles": "distance"})],
    facts=[["chevron", "distance", "5_miles"], ["chevron", "address", "783_arcadia_pl"]],
)
DINNER = Dialogue(
    [
        Turn("remind me of dinner", "when is it ?", {}),
        Turn(
            "monday at 7pm please",
            "dinner is set for monday at 7pm , enjoy",
            {"monday": "date", "7pm": "time"},
        ),
        Turn("thanks", "welcome", {}),
    ],
    facts=[],
)


@pytest.fixture
def network():
    torch.manual_seed(0)
    vocabulary, samples = Vocabulary(), [*samples_of(DINNER), *samples_of(CHEVRON)]
    vocabulary.grow(samples)
    return new_weights(len(vocabulary), 8, 3), [vocabulary.encode(sample) for sample in samples]


def test_memory_and_labels_have_the_worked_values():
    (sample,) = samples_of(CHEVRON)
    heads = ["783_arcadia_pl", "5_miles", "how", "far", "is", "chevron", "$$$$"]
    assert [cell.tokens[0] for cell in sample.cells] == heads
    assert sample.cells[3].tokens == ("far", "$u", "turn1", "word1")
    assert sample.sketch == ["@poi", "is", "@distance", "away"]
    assert sample.relevant() == [0, 1, 0, 0, 1, 1, 1]
    assert sample.pointers() == [5, 6, 1, 6, 6]


@pytest.mark.parametrize("forced", [True, False])
def test_loss_and_gradients_equal_the_plain_version(network, forced):
    weights, samples = network
    plain = PlainGlmp(weights, 0, 0)
    expected = plain(samples, [padded_cells(sample, 4) for sample in samples], forced=forced)
    expected.backward()

    batch = Batch.of(samples, CPU)
    weights = {name: weight.requires_grad_() for name, weight in weights.items()}
    loss = glmp_loss(run(weights, batch, batch.forced_inputs() if forced else None), batch)
    loss.backward()

    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    assert plain.by_name().keys() == weights.keys()
    for name, parameters in plain.by_name().items():
        gradient = torch.cat([parameter.grad.flatten() for parameter in parameters])
        torch.testing.assert_close(weights[name].grad.flatten(), gradient, rtol=1e-4, atol=1e-6)


def test_a_sample_gives_the_same_output_alone_and_in_a_batch(network):
    weights, samples = network
    together, alone = Batch.of(samples, CPU), Batch.of(samples[:1], CPU)
    many, one = (run(weights, batch, None, with_last_query=True) for batch in (together, alone))
    own, cells = together.reply.rows == 0, len(samples[0].widths)
    torch.testing.assert_close(many.sketch_logits[own], one.sketch_logits)
    torch.testing.assert_close(many.pointer_logits[own, :cells], one.pointer_logits)
    torch.testing.assert_close(many.last_query[own], one.last_query)


def test_word_dropout_takes_heads_only(network):
    batch = Batch.of(network[1], CPU)
    changed = (batch.with_word_dropout(1.0).tokens == UNK).nonzero().flatten()
    assert changed.tolist() == batch.offsets[batch.is_cell.flatten()].tolist()


def test_growing_in_words_and_width_keeps_what_each_weight_means(network):
    weights, samples = network
    words, batch = len(weights["words"]), Batch.of(samples, CPU)
    blank = {name: torch.zeros_like(weight) for name, weight in new_weights(words + 5, 11, 3).items()}
    grown = laid_over(weights, blank, 8, 11)
    before, after = (run(side, batch, batch.forced_inputs()) for side in (weights, grown))
    torch.testing.assert_close(after.sketch_logits[:, :words], before.sketch_logits)
    torch.testing.assert_close(after.pointer_logits, before.pointer_logits)
    assert all(not weights[name][PAD].any() for name in table_names(weights))


def test_tcdr_losses_have_the_worked_values(network):
    student, teacher = torch.tensor([[0.0, 2]]), torch.tensor([[2.0, 0]])
    assert distillation_loss(student, teacher, 2).item() == pytest.approx(1.0443, abs=1e-4)
    anchor, negatives = torch.tensor([[1.0, 0]]), torch.tensor([[0.0, 1], [-1, 0]])
    assert contrastive_loss(anchor, anchor, negatives, 1).item() == pytest.approx(0.4076, abs=1e-4)
    assert similarity_loss(negatives, anchor.expand(2, 2), samples=1).item() == pytest.approx(1 + 2)
    weights, batch = network[0], Batch.of(network[1], CPU)
    own, taught = (
        run(side, batch, None, with_last_query=True).last_query for side in (weights, copied(weights))
    )
    assert similarity_loss(own, taught, len(batch)).item() == pytest.approx(0, abs=1e-5)


def test_momentum_moves_only_the_new_rows_of_every_table(network):
    student = {name: weight + 1 for name, weight in network[0].items()}
    teacher = copied(network[0])
    momentum_update(teacher, student, old_words=10, momentum=0.75)
    for name, before in network[0].items():
        expected = torch.zeros_like(before)
        expected[10:] = 0.75 if name in table_names(student) else 0
        torch.testing.assert_close(teacher[name] - before, expected)


def test_co2l_losses_have_worked_values():
    views = torch.tensor([[1.0, 0], [1, 0], [0, 1], [0, 1]])
    one_view = -math.log(math.exp(2) / (math.exp(2) + 2))
    assert asymmetric_contrastive_loss(views, replayed=0).item() == pytest.approx(one_view)
    assert asymmetric_contrastive_loss(views, replayed=2).item() == pytest.approx(one_view / 2)
    to_its_twin = -math.log(math.exp(5) / (math.exp(5) + 2))
    assert relation_distillation_loss(views, views).item() == pytest.approx(to_its_twin, rel=1e-4)


def test_ucl_holds_sure_and_old_units_hardest():
    mean, deviation, is_old = torch.tensor([[2.0]]), torch.tensor([[0.05]]), torch.tensor([[True]])
    old, new = (Anchor(mean, deviation, 0.1, flag) for flag in (is_old, ~is_old))
    assert old.mean_penalty(mean + 0.5).item() == pytest.approx(4 * 0.25 / 2 + 0.01 * 40**2 * 0.5)
    assert new.mean_penalty(mean + 0.5).item() == pytest.approx(0.01 * 4 * 0.25 / 2)
    expected = 0.015 * (4 - math.log(4) + 0.01 - math.log(0.01))
    assert old.deviation_penalty(2 * deviation).item() == pytest.approx(expected)


def test_tpem_widens_as_worked_out_for_the_seven_tasks():
    widths, free = [128], 1.0
    for turns in (2624, 2148, 5234, 2804, 491, 1620):
        width, free = expanded(widths[-1], free, math.ceil(turns / 32))
        widths.append(width)
    assert widths == [128, 128, 134, 150, 162, 165, 174]


def test_tpem_prunes_the_smaller_half_of_its_own_weights():
    weight = torch.tensor([[0.0, -1, 2, 3], [9, 8, -7, 6]])
    mine = torch.tensor([[False, True, True, False], [True] * 4])
    assert smaller_half(weight, mine, by_row=True).tolist() == [[0, 1, 0, 0], [0, 0, 1, 1]]
    assert smaller_half(weight, mine, by_row=False).tolist() == [[0, 1, 1, 0], [0, 0, 0, 1]]
