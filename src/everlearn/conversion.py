"""Users' files, or a bot's kept examples, in any format that everlearn writes."""

import logging

from everlearn import keeping
from everlearn.errors import some
from everlearn.formats import Format
from everlearn.formats.columns import USUAL, Columns
from everlearn.formats.gathering import Sources, gather
from everlearn.formats.writers import Converted, write
from everlearn.knowledge import Knowledge
from everlearn.lexicon import Lexicon
from everlearn.method import ROLES
from everlearn.spelling import lookalikes

logger = logging.getLogger(__name__)


def convert(sources: Sources, to: Format = "jsonl", *, columns: Columns = USUAL) -> Converted:
    gathered, lexicon = gather(sources, columns), Lexicon()
    for own in gathered.lexicons.values():
        lexicon.update(own)
    examples = [example for _, example in gathered.examples]
    for warning in lookalikes(examples):
        logger.warning("%s", warning)
    return write([*examples, *(dialogue for _, dialogue in gathered.dialogues)], lexicon, to, gathered.unread)


def exported(knowledge: Knowledge, to: Format, skill: str | None) -> Converted:
    kept, lexicon = knowledge.kept_examples(), Lexicon()
    if incomplete := [repr(name) for name in kept.incomplete if skill in (None, name)]:
        logger.warning("The first lessons of these skills were not kept: %s.", some(incomplete))
    by_skill = (keeping.standing_rows(kept, knowledge.objects, role) for role in ROLES)
    rows = [row for own in by_skill for name in own if skill in (None, name) for row in own[name]]
    for name, own_lexicon in knowledge.lexicons.items():
        if skill in (None, name):
            lexicon.update(own_lexicon)
    return write(rows, lexicon, to)
