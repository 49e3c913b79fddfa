"""Small lessons, and models small enough to learn them from nothing in seconds."""

import json
import re

from everlearn import Example, Slot
from everlearn.formats.files import read_path

QUICK = {"learning_rate": 0.006, "epochs": 160, "gamma": 4}
ONE_STEP = {"epochs": 1, "gamma": 0.2}


def marked(text, intent=None):
    """An example from text with slots written as [Oslo](city)."""
    plain, slots = "", []
    for before, value, name in re.findall(r"(.*?)(?:\[(.*?)\]\((.*?)\)|$)", text):
        plain += before + value
        if name:
            slots.append(Slot(name, len(plain) - len(value), len(plain)))
    return Example(plain, intent, slots)


CITIES = ["Oslo", "Rome", "Lima", "New York"]
TRAVEL = [
    marked(f"{phrase} [{city}](city)", intent)
    for phrase, intent in [
        ("fly to", "BookFlight"),
        ("a plane to", "BookFlight"),
        ("a hotel in", "book_hotel"),
    ]
    for city in CITIES
]
CARDS = [
    Example(f"{start}{phrase}", intent)
    for phrase, intent in [("freeze my card", "freeze"), ("block my card", "freeze"), ("reset my pin", "pin")]
    for start in ["", "please ", "can you ", "help me "]
]


def write_jsonl(path, examples):
    path.write_text("".join(json.dumps(example.to_json()) + "\n" for example in examples))
    return path


def read_examples(path):
    return read_path(path).rows


def contents(folder):
    """Everything in a bot's folder but its lock."""
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def save_causal_model(folder, family):
    import torch
    import transformers
    from tokenizers import ByteLevelBPETokenizer

    prompts = [
        'For an utterance from the travel cards task, " has the following intent book flight hotel',
        "In the task, if there are any slots and values, what are they in this sentence: Answer: No city",
    ]
    bpe = ByteLevelBPETokenizer()
    texts = prompts + [" " + example.text for example in TRAVEL + CARDS]
    bpe.train_from_iterator(
        texts, 600, min_frequency=1, special_tokens=["<|endoftext|>"], show_progress=False
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer, eos_token="<|endoftext|>"
    )
    tokenizer.save_pretrained(folder)
    shape = {"hidden_size": 48, "num_hidden_layers": 2, "bos_token_id": 0, "eos_token_id": 0}
    particulars = {
        "gpt2": {"n_head": 4, "initializer_range": 0.1},
        "llama": {"num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 64},
        "bloom": {"n_head": 4},
        "mamba": {"state_size": 4},
    }
    config = transformers.AutoConfig.for_model(
        family, vocab_size=len(tokenizer), **shape, **particulars[family]
    )
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder


def save_encoder(folder, family):
    import torch
    import transformers
    from tokenizers import BertWordPieceTokenizer, processors

    pieces = BertWordPieceTokenizer()
    pieces.train_from_iterator([example.text for example in TRAVEL + CARDS], 200, 1, show_progress=False)
    pieces._tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    transformers.PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer).save_pretrained(folder)
    inner = "hidden_dim" if family == "distilbert" else "intermediate_size"
    shape = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, inner: 64}
    config = transformers.AutoConfig.for_model(family, vocab_size=pieces.get_vocab_size(), **shape)
    torch.manual_seed(0)
    model = transformers.AutoModelForMaskedLM.from_config(config)
    for name, weight in model.named_parameters():  # So that no bias or norm can be left out unseen.
        weight.data += torch.randn_like(weight) * (2 if "relative" in name else 0.1)
    model.save_pretrained(folder)
    return folder
