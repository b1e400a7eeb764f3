"""A Dialogflow ES agent, whose intents' phrases are in files apart from their names."""

import re

from backmodel.data.io.cells import words_in
from backmodel.data.io.columns import ReadOptions
from backmodel.data.io.files import File
from backmodel.data.io.formats.json_records import load_json
from backmodel.data.io.table import Table
from backmodel.errors import DataError

_PHRASES = re.compile(r"(.+)_usersays_[\w-]+\.json")


def is_phrases(file: File) -> bool:
    return _PHRASES.fullmatch(file.location.name) is not None


def read_phrases(file: File, options: ReadOptions) -> Table:
    """The file's own name has the intent's, less the characters that a path cannot hold."""
    name = _PHRASES.sub(r"\1", file.location.name)
    if (intent := file.beside(f"{name}.json")).exists():
        match load_json(intent, options.encoding):
            case {"name": str(name)}:
                pass
    if not isinstance(phrases := load_json(file, options.encoding), list):
        raise DataError(f"{file.name} is not a list of phrases. Export the agent again.")
    rows = [{"text": words_in(phrase), "intent": name} for phrase in phrases]
    return Table(file.name, ["text", "intent"], lambda: enumerate(rows, 1), "phrase")
