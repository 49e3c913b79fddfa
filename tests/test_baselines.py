"""PCLL's baselines and ablations: each as a user's bot, and then the mechanism that defines it."""

import re

import numpy as np
import pytest
import torch

from everlearn import Bot, Example, ModelError, UsageError
from everlearn.method import Material, method_type
from everlearn.pretrained import Pretrained
from everlearn.training.networks import learned_weights
from everlearn.understanding.headed.gates import GatedUnits, Turn, annealed_sharpness, share_taken
from everlearn.understanding.language.anchoring import pull
from everlearn.understanding.language.prompts import Task
from tests.toys import CARDS, ONE_STEP, TRAVEL, contents, marked, save_encoder

QUICK = {"learning_rate": 0.006, "epochs": 100, "precision": "float32"}
# With its random output layer frozen, a tiny model cannot be sure enough of a word to write whole sentences.
WRITING = {"gamma": 3, "train_embeddings": True, "sentence_weight": 2}
HEADED = ["hat", "ctr"]
PROTECTED = {
    "lamol-t": WRITING,
    "l2kd": WRITING,
    "er": {"share": 1},
    "adapter": {"learning_rate": 0.02},
    "multi": {},
    "hat": {"learning_rate": 0.02},
    "ctr": {"learning_rate": 0.02},
}
ALL = [*PROTECTED, "lamol-g", "ewc", "mas"]
INTENTS = [Example(row.text, row.intent) for row in TRAVEL]


@pytest.fixture(scope="module")
def base_of(tiny_gpt, tmp_path_factory):
    encoder = save_encoder(tmp_path_factory.mktemp("bert"), "bert")
    return lambda method: encoder if method in HEADED else tiny_gpt


@pytest.fixture
def made(base_of):
    def make(method, **settings):
        kind = method_type(method)
        return kind(Pretrained.find(str(base_of(method))), kind.settings_type.resolve(settings, {}))

    return make


def weights_of(method):
    return {name: weight.detach().clone() for name, weight in learned_weights(method.network).items()}


@pytest.mark.parametrize("method", PROTECTED)
def test_an_old_skill_survives_a_new_one(tmp_path, base_of, method):
    settings = QUICK | PROTECTED[method]
    Bot(tmp_path).learn(TRAVEL, skill="travel", method=method, model=base_of(method), settings=settings)
    Bot(tmp_path).learn(CARDS, skill="cards", settings=settings)
    travel, cards = (
        Bot(tmp_path).evaluate(rows, skill=s) for s, rows in [("travel", TRAVEL), ("cards", CARDS)]
    )
    assert min(travel.accuracy, travel.slot_f1, cards.accuracy) > 80
    assert Bot(tmp_path).parse("please freeze my card").intent == "freeze"


@pytest.mark.parametrize("method", ALL)
def test_a_bot_reopens_alike_and_its_names_can_change(tmp_path, base_of, method):
    bot, brief = Bot(tmp_path), {"epochs": 2} | ({"gamma": 0.1} if method.startswith("l") else {})
    odd = [Example("sing", out_of_scope=True), marked('a "b": [🎉 c](x;y)'), marked("to [Oslo](city) " * 200)]
    bot.learn(TRAVEL + odd, skill="travel", method=method, model=base_of(method), settings=brief)
    bot.learn(CARDS, skill="cards", settings=brief)
    texts = ["fly to Oslo", "reset my pin", "\u200b"]
    assert Bot(tmp_path).parse_many(texts) == bot.parse_many(texts)
    bot.rename("travel", "trips")
    bot.rename("BookFlight", "fly")
    bot.forget(intent="book_hotel")
    bot.forget(slot="city")
    bot.forget(skill="cards")
    Bot(tmp_path).learn([Example("a cab", "taxi")], skill="trips", settings=brief)
    parse = Bot(tmp_path).parse("a hotel in Oslo")
    assert {(guess.skill, guess.intent) for guess in parse.ranking} == {("trips", "fly"), ("trips", "taxi")}
    assert "city" not in [slot.name for slot in parse.slots]
    stored = b"".join(contents(tmp_path).values())
    assert (b"my card" in stored) == (method in ("er", "multi"))
    bot.purge()
    assert not re.search(b"my card|a hotel in", b"".join(contents(tmp_path).values()))


@pytest.mark.parametrize(
    ("method", "of_sentence"),
    [
        ("ewc", lambda logits, answer: logits.log_softmax(-1)[range(len(answer)), answer].sum()),
        ("mas", lambda logits, answer: logits.norm(dim=-1).square().mean()),
    ],
)
def test_importance_follows_its_formula(made, method, of_sentence):
    learner = made(method, epochs=1)
    learner.learn(Material({"cards": CARDS}))
    weight = learner.model.causal.transformer.h[0].mlp.c_fc.weight
    expected = 0
    for sentence in learner.sentences([(learner.tasks[0], CARDS)]):
        tokens = torch.tensor([sentence.tokens], device=weight.device)
        logits = learner.model.causal(tokens).logits[0, sentence.answer_start - 1 : -1]
        (gradient,) = torch.autograd.grad(
            of_sentence(logits, sentence.tokens[sentence.answer_start :]), weight
        )
        expected = expected + (gradient.square() if method == "ewc" else gradient.abs())
    found = learner.importance["causal.transformer.h.0.mlp.c_fc.weight"]
    torch.testing.assert_close(found / found.mean(), expected / expected.mean(), rtol=1e-2, atol=1e-3)


def test_the_pull_is_strength_times_importance_times_distance():
    weight = torch.tensor([[3.0, -1.0]], requires_grad=True)
    pull({"w": weight}, {"w": torch.tensor([[1.0, 2.0]])}, {"w": torch.tensor([[0.5, 2.0]])}, 10).backward()
    assert weight.grad.tolist() == [[10, -60]]


@pytest.mark.parametrize("method", ["ewc", "mas"])
def test_the_pull_holds_the_important_weights(made, method):
    def drift(strength):
        learner = made(method, epochs=20, learning_rate=0.003, strength=strength)
        learner.learn(Material({"travel": INTENTS}))
        before, importance = weights_of(learner), dict(learner.importance)
        learner.learn(Material({"cards": CARDS}))
        return sum((importance[n] * (w - before[n]).square()).sum() for n, w in weights_of(learner).items())

    assert drift(100) < drift(0) / 20


@pytest.mark.parametrize("one_pass", [True, False])
@pytest.mark.parametrize(("method", "tokens"), [("lamol-g", 1), ("lamol-t", 2)])
def test_lamol_writes_whole_examples_after_its_start_tokens(made, method, tokens, one_pass):
    learner = made(method, **QUICK, **WRITING, one_pass=one_pass)
    learner.learn(Material({"travel": INTENTS, "cards": CARDS}))
    assert len(learner.model.soft.vectors) == tokens
    samples = learner.sample("cards", 20, seed=0)
    assert {sample.intent for sample in samples} == {"freeze", "pin"}
    assert len(set(samples) & set(CARDS)) > 5


@pytest.mark.parametrize(("preset", "readings"), [("fast", 1), ("paper", 2)])
def test_lamols_loss_is_the_answers_and_a_quarter_of_the_writings(made, preset, readings):
    learner = made("lamol-t", preset=preset, negatives=0)
    (sentence,) = learner.sentences(learner.take_in(Material({"cards": CARDS[:1]})))
    model, (start,) = learner.model.eval(), learner.tasks[0].soft["start"]

    def losses(tokens):
        tokens = torch.tensor(tokens, device=model.device)
        logits = model.causal(inputs_embeds=model.embed(tokens[None])).logits[0, :-1]
        return torch.nn.functional.cross_entropy(logits, tokens[1:], reduction="none")

    words = [token for token in sentence.tokens if token != start]
    answer = len(sentence.tokens) - sentence.answer_start
    asked = [start, *words] if readings == 1 else words
    expected = losses(asked)[-answer:].mean() + losses([start, *words]).mean() / 4
    torch.testing.assert_close(learner.lamol_loss(model, [sentence])([sentence], [], 0), expected)
    assert len(model.read(learner.sequences([sentence])[0]).hidden) == readings * len(words) + 1


@pytest.mark.parametrize("example", [marked("to [Oslo](city), [Oslo](city)"), marked("none"), CARDS[0]])
def test_a_written_sentence_is_read_back_only_if_it_is_valid(made, example):
    prompter = made("lamol-g").prompter
    task = Task("a", "intent" if example.intent else "slots", "a")
    task.add_labels(task.labels_in(example))
    tokens = prompter.sentence(task, example).tokens
    assert prompter.example_in(task, tokens) == example
    assert prompter.example_in(task, tokens[1:]) is None
    assert prompter.example_in(task, tokens[:-1]) is None


@pytest.mark.parametrize("one_pass", [True, False])
def test_lamol_t_gives_each_task_its_share_even_if_their_tokens_are_alike(made, one_pass):
    learner = made("lamol-t", **QUICK, **WRITING, one_pass=one_pass)
    learner.learn(Material({"travel": INTENTS, "cards": CARDS}))
    learner.model.soft.vectors.data[0] = learner.model.soft.vectors.data[1]
    pseudo = learner.pseudo_sentences(Material({"new": [Example("new", "new")] * 4}))
    prefixes = [sentence.tokens[: sentence.prefix_end] for sentence in pseudo]
    assert [prefixes.count(learner.prompter.prefix(task)) for task in learner.tasks] == [6, 6]


def test_a_free_answer_is_not_given_up_in_the_middle_of_a_character(made):
    rows = [Example(row.text, {"freeze": "冻结 卡", "pin": "冻 é"}[row.intent]) for row in CARDS]
    learner = made("finetune", **QUICK, train_embeddings=True)
    learner.learn(Material({"cards": rows}))
    answers = learner.decode_freely([row.text for row in rows], "cards")
    assert [answer.intent for answer in answers] == [row.intent for row in rows]


def test_l2kd_learns_only_what_its_teacher_knows(made):
    def accuracy(alpha):
        learner = made("l2kd", **QUICK, alpha=alpha)
        fit = learner.fit
        learner.fit = lambda *given, **named: None if "trained" in named else fit(*given, **named)
        learner.learn(Material({"cards": CARDS}))
        answers = learner.decode_freely([row.text for row in CARDS], "cards")
        return np.mean([answer.intent == row.intent for answer, row in zip(answers, CARDS, strict=True)])

    assert (accuracy(alpha=0), accuracy(alpha=1)) == (1, 0)


def test_er_keeps_one_in_a_hundred_and_by_default_every_label(made):
    rows = [Example(f"card {number}", f"intent {number % 5}") for number in range(200)]

    def kept(**settings):
        learner = made("er", epochs=1, batch_size=200, **settings)
        learner.learn(Material({"cards": rows}))
        return learner.state()["examples.json"][0]

    assert len(kept(share=0.01)) == 2
    assert len({row["intent"] for row in kept()}) == 5 >= len(kept()) - 1


def test_multi_says_that_it_keeps_examples_and_learns_as_if_all_came_at_once(made, caplog):
    in_turn, at_once = made("multi", epochs=2), made("multi", epochs=2)
    in_turn.learn(Material({"travel": INTENTS, "cards": [Example(CARDS[0].text, "pin")]}))
    in_turn.learn(Material({"cards": CARDS}))
    at_once.learn(Material({"travel": INTENTS, "cards": CARDS}))
    assert "stores every example" in caplog.text
    torch.testing.assert_close(weights_of(in_turn), weights_of(at_once))


@pytest.mark.parametrize("method", ["adapter", *HEADED])
def test_a_new_skill_changes_no_old_answer(made, method):
    learner, texts = made(method, epochs=15, learning_rate=0.02), [row.text for row in TRAVEL]
    learner.learn(Material({"travel": TRAVEL}))
    before = learner.parse(texts, "travel")
    learner.learn(Material({"cards": CARDS}))
    assert learner.parse(texts, "travel") == before
    before = learner.parse(texts, "cards")
    learner.learn(Material({"travel": TRAVEL[:5]}))
    assert learner.parse(texts, "cards") == before


def test_gates_block_the_gradients_of_used_units_and_charge_for_free_ones():
    layer = GatedUnits(width=3, units=4)
    torch.nn.init.ones_(layer.up.weight)
    layer.embeddings.extend([torch.tensor([1.0, 1, -1, -1]), torch.tensor([1.0, -1, 1, -1])])
    turn = Turn(1, [0], torch.ones(1, 1), sharpness=400)
    layer(torch.ones(1, 1, 3), turn).sum().backward()
    assert (layer.down.bias.grad != 0).tolist() == (layer.up.weight.grad[0] != 0).tolist() == [0, 0, 1, 0]
    assert share_taken([layer], turn).item() == pytest.approx(0.5)
    assert [round(annealed_sharpness(step, 4)) for step in range(5)] == [100, 200, 300, 400, 100]


def test_ctr_draws_on_earlier_capsules_only_through_its_router(made):
    learner = made("ctr", epochs=10, learning_rate=0.02)
    learner.learn(Material({"travel": TRAVEL, "cards": CARDS}))
    plugin, hidden = learner.plugins[0].cpu(), torch.randn(1, 4, 32)
    turn = Turn(1, [0], torch.ones(1, 4, dtype=torch.bool), None)

    def depends_on_the_first(bias):
        plugin.capsules[1].router.bias.data = torch.tensor([bias, 0.0])
        before = plugin(hidden, turn)
        plugin.capsules[0].features[2].bias.data += torch.randn(32)
        return not torch.equal(plugin(hidden, turn), before)

    assert (depends_on_the_first(1e4), depends_on_the_first(-1e4)) == (True, False)


def test_hat_asks_for_an_encoder(tmp_path, tiny_gpt):
    with pytest.raises(ModelError, match="not an encoder"):
        Bot(tmp_path).learn(CARDS, method="hat", model=tiny_gpt)


@pytest.mark.parametrize(
    "ablation",
    [
        {"latent_size": 0},
        {"alpha": 0},
        {"template": 5},
        {"soft_prefix": 5, "soft_postfix": 2, "preset": "paper"},
    ],
    ids=str,
)
def test_an_ablation_learns_keeps_and_reopens(tmp_path, tiny_gpt, ablation):
    settings = QUICK | WRITING | {"dropout": False} | ablation
    Bot(tmp_path).learn(INTENTS, skill="travel", method="pcll", model=tiny_gpt, settings=settings)
    Bot(tmp_path).learn(CARDS, skill="cards", settings=settings)
    assert Bot(tmp_path).evaluate(INTENTS, skill="travel").accuracy > 80
    assert Bot(tmp_path).evaluate(CARDS, skill="cards").accuracy == 100


@pytest.mark.parametrize("latent_size", [0, 8])
def test_by_label_a_rare_intent_is_written_as_often_as_any(tmp_path, tiny_gpt, latent_size):
    rows = [row for row in CARDS if row.intent == "freeze"] + [Example("reset my pin", "pin")]
    settings = QUICK | WRITING | {"by_label": True, "latent_size": latent_size}
    Bot(tmp_path).learn(rows, skill="cards", method="pcll", model=tiny_gpt, settings=settings)
    bot = Bot(tmp_path)
    written = bot.understander
    written.settings = written.settings.model_copy(update={"deduplicate": False, "balance": False})
    samples = written.sample("cards", 20, seed=0)
    assert (
        sorted((s.intent, "pin" in s.text) for s in samples)
        == [("freeze", False)] * 10 + [("pin", True)] * 10
    )

    bot.learn(INTENTS, skill="travel", settings=QUICK | {"gamma": 3})
    assert Bot(tmp_path).evaluate(rows, skill="cards").accuracy == 100
    assert [task.by_label for task in Bot(tmp_path).understander.tasks] == [True, True]


def test_each_ablation_of_the_prompt_changes_what_the_model_reads(made):
    def prompts(**settings):
        learner = made("pcll", **ONE_STEP, **settings)
        learner.learn(Material({"travel": INTENTS}))
        learner.learn(Material({"cards": CARDS}))
        return learner, [learner.prompter.question(task, "hi").tokens for task in learner.tasks]

    learner, (travel, cards) = prompts(skill_name=False, template=3)
    assert travel == cards
    assert learner.prompter.text_of(travel) == 'Task current utterance " hi" intent'
    _, (travel, cards) = prompts(soft_prefix=3, soft_postfix=1)
    assert [[token for token in own if token < 0] for own in (travel, cards)] == [
        [-1, -2, -3, -4],
        [-5, -6, -7, -8],
    ]


def test_a_setting_that_an_old_bot_did_not_know_is_fixed_at_its_default():
    with pytest.raises(UsageError, match="fixed template=1"):
        method_type("pcll").settings_type.resolve({"template": 2}, {"lora_rank": 0})
