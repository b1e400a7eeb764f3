"""Turning a label into the texts that stand for it."""

import re
from enum import IntEnum

from backmodel.records import Label, Text

PROMPT = "This text is about {}."

_BREAKS = re.compile(
    r"""[_/|\\]+ | (?<=\w)[-.:]+(?=[^\W\d])    # card_arrival, lists/remove, top-up
      | (?<=[a-z]{2})(?=[A-Z][a-z])            # CardArrival, but not iPhone
      | (?<=[A-Z]{2})(?=[A-Z][a-z]{2})         # ATMSupport, but not ATMs
      | (?<=[a-z]{2})(?=[A-Z]{2})              # changePIN
    """,
    re.VERBOSE,
)
_FILLER = re.compile("class|label|category|cat|group|type|topic|intent|cluster|tag|id|code|option")
_CODE = re.compile(rf"[a-z]|[\d_]+|(?:[a-z]{{1,3}}|{_FILLER.pattern})\d+|\d+[a-z]")
# Words that are spelt like codes. One letter and a number is mostly a code, so those are listed.
_TERM = re.compile(
    rf"""(?!(?:{_FILLER.pattern}|cls?|lbl|grp)\d)[a-z]{{2,3}}\d    # EC2, MP3, but not cat1
      | \d+[dgkpx] | \d{{3}}[a-z]                                 # 5G, 3D, 401k, but not 2b
      | s3 | w[249] | i9 | [bk]12 | h26[45] | x(?:64|86) | (?:ios|win)\d\d
    """,
    re.VERBOSE,
)
_CATCH_ALL = re.compile(
    r"others?|none of (the above|these)|(some|any|every)thing else|misc(ellaneous)?"
    r"|out of (scope|domain)|oos|off topic|irrelevant|uncategori[sz]ed|unclassified"
    # Dialogflow, Lex, Rasa, LUIS, Haptik and Bot Framework each have their own name for it.
    r"|(default |amazon |nlu |global )?fallback( intent)?|none|no nodes detected"
    r"|(sys )?no (match|intent)( default)?|unknown intent"
)


class Kind(IntEnum):
    """What a support is. `PROMPT` is the name set in a sentence."""

    EXAMPLE = 0
    NAME = 1
    PROMPT = 2
    DESCRIPTION = 3
    RELATED = 4


def as_words(name: str) -> str:
    """`card_arrival`, `CardArrival` and `CARD-ARRIVAL` all give "card arrival"."""
    return " ".join(_BREAKS.sub(" ", name).lower().split()) or name


def means_something(name: str) -> bool:
    """False for names such as `7`, `P177` and `class_b`."""
    words = re.findall(r"\w+[+#]*", as_words(name))
    if any(map(_TERM.fullmatch, [*words, "".join(words)])):  # Joined, for 401(k) and W-2.
        return True
    return not all(_CODE.fullmatch(w) or (len(words) > 1 and _FILLER.fullmatch(w)) for w in words)


def is_catch_all(label: Label) -> bool:
    """Whether the label takes what fits no other: as it says, or else as its name suggests."""
    if label.catch_all is not None:
        return label.catch_all
    return _CATCH_ALL.fullmatch(as_words(label.name)) is not None


def label_texts(
    label: Label, *, has_examples: bool, prompts: bool = True
) -> list[tuple[Text, Kind]]:
    """The supports that a label brings to its class.

    A name that means nothing would only add noise, so it is used only if there is nothing else.
    A catch-all's name says nothing of its texts.
    """
    frame = PROMPT if prompts else "{}"
    related = sorted(set(map(as_words, label.related)))
    texts = [(frame.format(words), Kind.RELATED) for words in related]
    if label.description:
        texts.append((label.description, Kind.DESCRIPTION))
    if not is_catch_all(label) and (means_something(label.name) or not (texts or has_examples)):
        words = as_words(label.name)
        texts += [(words, Kind.NAME)] + [(PROMPT.format(words), Kind.PROMPT)] * prompts
    return [(Text(text), kind) for text, kind in texts]
