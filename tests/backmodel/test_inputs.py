"""A label's name is tidied by one rule, whichever way it comes in."""

import pytest

from backmodel.errors import InputError
from backmodel.inputs import as_examples, as_labels
from backmodel.records import Label
from tests.backmodel.data.samples import pairs, save

NAME = "réclamation"
SPELLINGS = [NAME, f"{NAME} ", f"\t{NAME}\xa0", f"\ufeff{NAME}\u200b", "re\u0301clamation"]


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_name_is_what_a_file_would_give(tmp_path, name):
    assert pairs(save(tmp_path / "a.csv", [("text", "label"), ("a", name)])) == [("a", NAME)]
    given = [("a", name), ("a", [name]), {"text": "a", "label": name}]
    assert [label for _, label in as_examples(given)] == [NAME] * 3
    assert as_labels([NAME, name, {"name": name}, Label(name)]) == [Label(NAME)]


def test_a_name_that_cannot_be_seen_is_blank():
    with pytest.raises(InputError, match=r"labels\[0\]: it is blank"):
        as_labels(["\u200b"])
