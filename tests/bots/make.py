"""Make the small bots of a released format, and record their answers. Run it once, at the release:

    PYTHONPATH=RELEASE/src:. python tests/bots/make.py FORMAT

They must open for ever, so never make them again with later code.
"""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

from everlearn import Bot, Example, Slot
from everlearn.pretrained import Pretrained
from everlearn.understanding.feature_replay import classifier, slot_rehearsal

TRAVEL = [
    Example(f"{phrase} {city}", intent, [Slot("city", len(phrase) + 1, len(f"{phrase} {city}"))])
    for phrase, intent in [("fly to", "fly"), ("a hotel in", "stay")]
    for city in ["Oslo", "Rome", "Lima"]
]
CARDS = [Example(f"{verb} my card", "freeze") for verb in ["freeze", "block", "lock"]]
LEXICON = """
nlu:
- synonym: Rome
  examples: |
    - Roma
- lookup: city
  examples: |
    - Roma
responses:
  utter_fly:
  - text: When?
"""
PROBES = ["fly to Rome", "a hotel in Roma", "from Lima to Rome", "please block my card", "who is the king"]
MENU = [{"dish": dish, "price": price} for price, dish in enumerate(["Pho", "Pad Thai", "Dal"], start=7)]
MEALS = [
    {"kb": MENU, "turns": [{"user": user.format(**row), "system": system.format(**row)}]}
    for user, system in [
        ("How much is {dish}?", "It is ${price}."),
        ("I'll have {dish}", "One {dish}, coming up."),
    ]
    for row in MENU
]
QUESTIONS = [
    {"kb": [{"dish": "Ramen", "price": 12}, {"dish": "Laksa", "price": 11}], "turns": [{"user": user}]}
    for user in ["how much is laksa", "I'll have Ramen"]
]


def save_gpt(folder):
    import torch
    import transformers
    from tokenizers import ByteLevelBPETokenizer

    bpe = ByteLevelBPETokenizer()
    texts = [" " + row.text for row in TRAVEL + CARDS] + [
        "For an utterance from the task has following intent"
    ]
    bpe.train_from_iterator(texts, 400, 1, special_tokens=["<|endoftext|>"], show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer, eos_token="<|endoftext|>"
    )
    tokenizer.save_pretrained(folder)
    shape = {"n_embd": 24, "n_layer": 1, "n_head": 2, "n_positions": 256, "initializer_range": 0.1}
    config = transformers.GPT2Config(vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=0, **shape)
    torch.manual_seed(0)
    transformers.GPT2LMHeadModel(config).save_pretrained(folder)


def first_format(folder):
    Bot(folder / "feature-replay").learn(TRAVEL, skill="travel")
    Bot(folder / "feature-replay").learn(CARDS, skill="cards")
    save_gpt("gpt")
    for method in ("pcll", "finetune"):
        settings = {"learning_rate": 0.01, "epochs": 200}
        Bot(folder / method).learn(
            TRAVEL + CARDS, skill="travel", method=method, model="gpt", settings=settings
        )


def second_format(folder):
    routes = [
        Example(f"from {a} to {b}", "fly", [Slot("city", 5, 9, "from"), Slot("city", 13, 17, "to")])
        for a, b in [("Oslo", "Rome"), ("Lima", "Oslo"), ("Rome", "Lima")]
    ]
    lexicon = Path("lexicon.yml")
    lexicon.write_text(LEXICON)
    Bot(folder / "feature-replay").learn([*TRAVEL, *routes, lexicon], skill="travel", keep_examples=True)
    lexicon.unlink()
    Bot(folder / "experts").learn(MEALS, skill="meals")
    for method in ("tcdr", "ucl", "co2l", "tpem-cil", "joint"):
        settings = {"width": 12, "hops": 1, "epochs": 200, "learning_rate": 0.02, "precision": "float32"}
        Bot(folder / method).learn(MEALS, skill="meals", method=method, settings=settings)
    second_format_baselines(folder)


def second_format_baselines(folder):
    """One of each kind of stored state."""
    from tests.toys import save_encoder

    save_encoder("bert", "bert")
    models = {"ewc": "gpt", "lamol-t": "gpt", "er": "gpt", "adapter": "gpt", "hat": "bert", "ctr": "bert"}
    for method, model in models.items():
        units = {"units": 8} if method in ("adapter", "hat", "ctr") else {}
        settings = {"learning_rate": 0.01, "epochs": 150, **units}
        Bot(folder / method).learn(
            TRAVEL + CARDS, skill="travel", method=method, model=model, settings=settings
        )


def record(path):
    bot = Bot(path)
    bot.purge()
    (path / ".everlearn.lock").unlink(missing_ok=True)
    replies = bot.skills()[0].dialogue
    answers = bot.reply_many(QUESTIONS) if replies else bot.parse_many(PROBES)
    lines = "".join(json.dumps(answer.to_json()) + "\n" for answer in answers)
    path.with_suffix(".replies.jsonl" if replies else ".answers.jsonl").write_text(lines)


if __name__ == "__main__":
    os.chdir(Path(__file__).parent)
    classifier._HIDDEN_UNITS = slot_rehearsal._HIDDEN_UNITS = 12  # A bot's files give its networks' sizes.
    find = Pretrained.find
    # A folder's path stays relative, so that it holds in any clone.
    Pretrained.find = lambda name: replace(find(name), id=name)
    folder = Path(f"format-{sys.argv[1]}")
    {"1": first_format, "2": second_format}[sys.argv[1]](folder)
    for path in sorted(folder.iterdir()):
        record(path)
