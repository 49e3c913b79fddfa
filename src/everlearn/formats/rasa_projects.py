"""A Rasa project or its `data` folder: which files count, and what of its configuration we do not replace."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from everlearn.errors import DataError, located
from everlearn.formats.columns import USUAL
from everlearn.formats.contents import Contents
from everlearn.formats.json_files import read_json
from everlearn.formats.rasa_json import RASA_KEY
from everlearn.formats.rasa_yaml import read_rasa_yaml
from everlearn.formats.text import read_text
from everlearn.formats.yaml_nodes import Document
from everlearn.limits import MAX_FILES_IN_A_FOLDER, check_limit

_NLU_KEY = re.compile(r"^[ \t]*(nlu|responses):", re.MULTILINE)
_OTHER_EXPORT = re.compile(r'"(luis_schema_version|supportedLanguages|userSays|isTemplate)"')
_RASA_SUFFIXES = (".yml", ".yaml", ".json")
_OTHERS = (".csv", ".tsv", ".xlsx", ".jsonl")
_DOMAINS = ("domain.yml", "domain.yaml", "domain")
_CONFIGS = ("config.yml", "config.yaml")
_REPLACED = re.compile(
    r"(Whitespace|Jieba|Mitie|Spacy|ConveRT|LanguageModel)Tokenizer|(Spacy|Mitie|HFTransformers)NLP"
    r"|(Mitie|Spacy|ConveRT|LanguageModel|Regex|CountVectors|LexicalSyntactic)Featurizer"
    r"|(DIET|LogisticRegression|Fallback|(Mitie|Sklearn|Keyword)Intent)Classifier"
    r"|(CRF|Mitie|Regex)EntityExtractor|EntitySynonymMapper|ResponseSelector"
)


def read_rasa_folder(folder: Path, contents: Contents) -> None:
    """Of a whole project, only `data` and the domain are read, so its tests stay tests."""
    roots = [folder]
    if (folder / "data").is_dir() and any((folder / name).exists() for name in _DOMAINS + _CONFIGS):
        roots = [folder / name for name in ("data", *_DOMAINS) if (folder / name).exists()]
    for root in roots:
        with located(root):
            paths = sorted(_files(root), key=str) if root.is_dir() else [root]
        for path in paths:
            if path.suffix not in _RASA_SUFFIXES:
                contents.doubt("A folder gives only Rasa's files; give these by name", path)
                continue
            text = read_text(path)
            if path.suffix != ".json":
                if _NLU_KEY.search(text):
                    read_rasa_yaml(path, text, contents)
            elif f'"{RASA_KEY}"' in text:
                read_json(path, text, contents, USUAL)
            elif _OTHER_EXPORT.search(text):
                contents.doubt(
                    "LUIS and Dialogflow exports are not read; `rasa data convert nlu` makes YAML", path
                )
    for path in (folder / name for name in _CONFIGS):
        if path.is_file():
            _review_config(path, contents)


def _files(folder: Path) -> Iterator[Path]:
    def unreadable(error: OSError) -> None:
        raise DataError(f"Cannot read {error.filename}: {error.strerror}.")

    seen, count = set(), 0
    for parent, folders, names in os.walk(folder, onerror=unreadable, followlinks=True):
        count += 1 + len(names)
        check_limit(count, MAX_FILES_IN_A_FOLDER, "files in a folder", "Give the folder that has the data.")
        folders.sort()
        if (real := Path(parent).resolve()) in seen:  # Links can lead in a circle.
            folders.clear()
            continue
        seen.add(real)
        # macOS leaves a binary "._nlu.yml" beside each file that it copies to another system.
        paths = (Path(parent, name) for name in names if not name.startswith("._"))
        yield from (path for path in paths if path.suffix in _RASA_SUFFIXES + _OTHERS and path.is_file())


def _review_config(path: Path, contents: Contents) -> None:
    document = Document(path, read_text(path))

    def names(key: str) -> list[str]:
        listed = document.data(top.get(key))
        steps = listed if isinstance(listed, list) else []
        return [str(step.get("name")) for step in steps if isinstance(step, dict)]

    for top in document.tops:
        if kept := [name for name in names("pipeline") if not _REPLACED.fullmatch(name)]:
            contents.doubt(
                "Pipeline components that everlearn does not replace", f"{', '.join(kept)} in {path}"
            )
        if "policies" in top:
            policies = ", ".join(dict.fromkeys(names("policies"))) or "the defaults"
            contents.doubt("Policies, with their stories and rules, stay with Rasa", f"{policies} in {path}")
        if "FallbackClassifier" in names("pipeline"):
            contents.doubt(
                "FallbackClassifier's thresholds are not used; the setting `refusal` does its job", path
            )
        if not (language := str(document.data(top.get("language")) or "en")).lower().startswith("en"):
            contents.doubt(
                "The default encoder reads English; choose a multilingual --model",
                f"language {language!r} in {path}",
            )
