"""YAML as nodes that know their lines, with every scalar left as it was written."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from everlearn.errors import DataError, located
from everlearn.formats.text import at_line
from everlearn.limits import MAX_DEPTH, MAX_FILE_BYTES, MAX_YAML_VALUES, check_depth, check_limit

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER = re.compile(r"0|-?[1-9]\d{0,17}|-?(0|[1-9]\d{0,8})\.\d{0,5}[1-9]", re.ASCII)


class Document:
    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        try:
            with located(path):
                _check_size(text)
            roots = list(yaml.compose_all(text, _LOADER))
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            cause = getattr(error, "problem", None) or getattr(error, "reason", "")
            cure = 'Indent with spaces, and put a "|" after "examples:".'
            if ":\xa0" in text or "\n\xa0" in text:
                cure = "The file has no-break spaces, as text copied from a web page does. Retype them."
            with located(at_line(path, mark.line + 1) if mark else path):
                check_depth(MAX_DEPTH + 1 if "nesting" in cause else 0)  # Newer libyaml looks ahead for it.
                raise DataError(f"not valid YAML ({cause}). {cure}") from None
        self.tops = [self.mapping(root) for root in roots if isinstance(root, yaml.MappingNode)]
        """The keys of each document in the file."""

    def place(self, node: yaml.Node, lines_on: int = 0) -> str:
        return at_line(self.path, node.start_mark.line + 1 + lines_on)

    def text(self, node: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise DataError(f"{self.place(node)}: expected a text. Put it in quotes.")
        return str(node.value)

    def items(self, node: yaml.Node | None) -> list[yaml.Node]:
        if node is None or _is_null(node):
            return []
        if not isinstance(node, yaml.SequenceNode):
            raise DataError(f'{self.place(node)}: expected a list. Begin each item with "- ".')
        return list(node.value)

    def mapping(self, node: yaml.Node | None) -> dict[str, yaml.Node]:
        if node is None or _is_null(node):
            return {}
        if not isinstance(node, yaml.MappingNode):
            raise DataError(f'{self.place(node)}: expected keys and values, like "intent: greet".')
        own: dict[str, yaml.Node] = {}
        for key, value in node.value:
            if (name := self.text(key).strip()) in own:
                raise DataError(f'{self.place(key)}: {name!r} is given twice. Begin each block with "- ".')
            own[name] = value
        if merged := own.pop("<<", None):
            for other in merged.value if isinstance(merged, yaml.SequenceNode) else [merged]:
                own = self.mapping(other) | own
        return own

    def data(self, node: yaml.Node | None) -> Any:
        """As JSON data. An unquoted number is one only if it would be written back the same."""
        if isinstance(node, yaml.MappingNode):
            return {key: self.data(value) for key, value in self.mapping(node).items()}
        if isinstance(node, yaml.SequenceNode):
            return list(map(self.data, node.value))
        if node is None or getattr(node, "style", None):
            return node and node.value
        if _NUMBER.fullmatch(node.value):
            return json.loads(node.value)
        return _WORDS.get(node.value.lower(), node.value)


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and node.value in ("", "~", "null")


def _check_size(text: str) -> None:
    """Measure the document as it would be with every alias written out, before anything is built."""
    values = characters = 0
    opened: list[tuple[str | None, int, int]] = []
    depths = [0]
    anchors: dict[str | None, tuple[int, int, int]] = {}
    for event in yaml.parse(text, _LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            anchors.pop(event.anchor, None)
            opened.append((event.anchor, values, characters))
            depths.append(0)
            size = (1, 0, 0)
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before, characters_before = opened.pop()
            anchors[anchor] = (values - values_before, characters - characters_before, depths.pop() + 1)
            size = (0, 0, anchors[anchor][2])
        elif isinstance(event, yaml.ScalarEvent):
            size = anchors[event.anchor] = (1 + event.value.count("\n") // 2, len(event.value), 0)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise DataError(
                    f'The alias *{event.anchor} names nothing complete before it. Quote a leading "*".'
                )
            size = anchors[event.anchor]
        else:
            continue
        values, characters, depths[-1] = values + size[0], characters + size[1], max(depths[-1], size[2])
        check_depth(len(opened) + size[2])
        cure = "Aliases count as often as they are used: use fewer, or split the file."
        check_limit(values, MAX_YAML_VALUES, "YAML values", cure)
        check_limit(characters, MAX_FILE_BYTES, "characters", cure)
