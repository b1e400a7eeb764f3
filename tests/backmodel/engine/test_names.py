import pytest

from backmodel.engine.names import as_words, means_something


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("card_arrival", "card arrival"),
        ("CardArrival", "card arrival"),
        ("CARD-ARRIVAL", "card arrival"),
        ("lists/remove", "lists remove"),
        ("ATMSupport", "atm support"),
        ("changePIN", "change pin"),
        ("iPhone ATMs", "iphone atms"),
        ("style & beauty", "style & beauty"),
        ("___", "___"),
    ],
)
def test_a_name_counts_as_its_words(name, words):
    assert as_words(name) == words


@pytest.mark.parametrize(
    "name",
    [
        "7",
        "007",
        "1.10",
        "B",
        "class_b",
        "LABEL_0",
        "P177",
        "topic12",
        "?",
        "P6",
        "L1",
        "2b",
        "cat1",
        "cls3",
        "ERR42",
    ],
)
def test_codes_mean_nothing(name):
    assert not means_something(name)


@pytest.mark.parametrize("name", ["tax", "first class", "error 404", "C++", "猫", "возврат", "cat"])
def test_words_mean_something(name):
    assert means_something(name)


@pytest.mark.parametrize("name", ["401k", "401(k)", "403b", "5G", "3D", "EC2", "mp3", "S3", "W-2"])
def test_terms_that_are_spelt_like_codes_mean_something(name):
    assert means_something(name)
