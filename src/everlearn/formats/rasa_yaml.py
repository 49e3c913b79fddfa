"""Rasa's YAML training data."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from everlearn.errors import DataError, located
from everlearn.examples import check_text
from everlearn.formats.contents import Contents
from everlearn.formats.markup import unmarked
from everlearn.formats.rasa_json import add_entry, rasa_example
from everlearn.formats.yaml_nodes import Document
from everlearn.limits import check_rows

_KINDS = ("intent", "synonym", "regex", "lookup")
_NEWEST_VERSION = (3, 1)
_EDGES = "\n\r "
_ESCAPE = re.compile(r"\\\\|\\u([0-9a-fA-F]{4})|\\U(000[0-9a-fA-F]{5})")


def read_rasa_yaml(path: Path, text: str, contents: Contents) -> None:
    contents.is_rasa = True
    document = Document(path, _unescaped(text) if text.isascii() else text)
    for top in document.tops:
        version = document.text(top["version"]) if "version" in top else ""
        if tuple(map(int, re.findall(r"[0-9]{1,9}", version)[:2])) > _NEWEST_VERSION:
            contents.doubt('Files of a version after "3.1" were skipped, as Rasa skips them', path)
            continue
        contents.unread |= top.keys() - {"version", "nlu", "responses"}
        is_endpoint = isinstance(top.get("nlu"), yaml.MappingNode) and "url" in document.mapping(top["nlu"])
        blocks = [] if is_endpoint else document.items(top.get("nlu"))
        with located(path):
            check_rows(sum(_size(document.mapping(block)) for block in blocks))
        for block in blocks:
            _read_block(document, block, contents)
        for name, variations in document.mapping(top.get("responses")).items():
            contents.lexicon.responses[name] = [
                _response(document, node) for node in document.items(variations)
            ]


def _unescaped(text: str) -> str:
    """In a file that is all ASCII, Rasa takes `\\u00e9` for the character, even where YAML would not."""
    if "\\u" not in text.lower():
        return text
    text = _ESCAPE.sub(
        lambda match: chr(int(match[1] or match[2], 16)) if match.lastindex else match[0], text
    )
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _size(block: dict[str, yaml.Node]) -> int:
    examples = block["examples"].value if block.keys() >= {"intent", "examples"} else ""
    return examples.count("\n-") if isinstance(examples, str) else len(examples)


def _response(document: Document, node: yaml.Node) -> dict[str, Any]:
    fields = document.mapping(node)
    return {
        key: document.text(value) if key == "text" else document.data(value) for key, value in fields.items()
    }


def _read_block(document: Document, node: yaml.Node, contents: Contents) -> None:
    block = document.mapping(node)
    kind = next((kind for kind in _KINDS if kind in block), None)
    if kind is None:
        raise DataError(f"{document.place(node)}: a block needs one of these keys: {', '.join(_KINDS)}.")
    name, shared = document.text(block[kind]).strip(), document.data(block.get("metadata"))
    entries = list(_entries(document, block.get("examples"), contents))
    if not entries:
        contents.doubt('Blocks with no "examples" were skipped', document.place(node))
    for place, entry, own in entries:
        with located(place):
            if kind == "intent":
                check_text(entry, "The text")
                text, slots = unmarked(entry, as_rasa=True)
                metadata = {
                    key: data for key, data in (("intent", shared), ("example", own)) if data is not None
                }
                contents.add(rasa_example(text, name, slots, metadata))
            else:
                add_entry(contents, kind, name, entry)


def _entries(
    document: Document, node: yaml.Node | None, contents: Contents
) -> Iterator[tuple[str, str, Any]]:
    """The place, text and metadata of each."""
    if isinstance(node, yaml.ScalarNode):
        for number, line in enumerate(node.value.splitlines(), start=1):
            place = document.place(node, number if node.style == "|" else 0)
            if line.startswith("-") and line[1:].strip():
                yield place, line[1:].strip(_EDGES), None
            elif line.strip():
                contents.doubt('Lines that are not "- " and a text were skipped, as Rasa skips them', place)
        return
    for item in document.items(node):
        fields = {"text": item} if isinstance(item, yaml.ScalarNode) else document.mapping(item)
        if "text" not in fields:
            raise DataError(
                f'{document.place(item)}: expected "- text: ...". Or put a "|" after "examples:".'
            )
        text = document.text(fields["text"]).strip(_EDGES)
        yield document.place(item), text, document.data(fields.get("metadata"))
