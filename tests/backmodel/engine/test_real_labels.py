"""What real label sets hold, on the real default encoder."""

import warnings

import pytest

from backmodel import Classifier
from backmodel.errors import BackmodelWarning

EXAMPLES = [
    ("I was charged twice this month", "billing"),
    ("Why is my invoice higher than usual?", "billing"),
    ("Please refund the last payment", "billing"),
    ("My parcel is late", "shipping"),
    ("The courier cannot find my box", "shipping"),
    ("When will the package be delivered?", "shipping"),
    ("I cannot sign in", "login"),
    ("My account is locked after three tries", "login"),
    ("The link to reset my login does not work", "login"),
]
LABELS = ["billing", "shipping", "login"]
VOLCANO, THAI = "The volcano erupted in 1883", "สวัสดีครับ พัสดุของฉันอยู่ที่ไหน"
FOOTER = (
    "\n\nThis message and any invoice attached are confidential. Accounts Receivable, 2026."
    "\nIf you are not the addressee, delete it and tell our finance department at once."
)
REPLY = (
    "\n\nOn Mon, 3 Aug 2026 at 10:02, Accounts <accounts@example.com> wrote:\n"
    "> Your invoice for July is overdue.\n> Please pay the bill, or we will charge your card."
)
STYLED = (
    "<html><head><style>" + "p { font-family: Arial, sans-serif; margin: 0 0 12px } " * 8
    + "</style></head><body><table><tr><td><p>{}</p></td></tr></table></body></html>"
)  # fmt: skip


def label(model, text, *task, **options):
    return model.classify([text], *task, **options)[0].label


@pytest.mark.parametrize("examples", [[], EXAMPLES], ids=["names", "examples"])
@pytest.mark.parametrize(
    "other", ["other", "None of the above", {"name": "rest", "catch_all": True}]
)
def test_a_catch_all_takes_what_fits_nothing(base, examples, other):
    texts = [VOLCANO, "I was billed twice", "I forgot my password"]
    stray, *ordinary = base.classify(texts, examples, [*LABELS, other], explain=True)
    assert stray.label not in [*LABELS, None]
    assert stray.evidence == []
    assert [it.label for it in ordinary] == ["billing", "login"]
    assert sum(stray.scores.values()) == pytest.approx(1)


def test_a_label_named_other_can_be_an_ordinary_one(base):
    ordinary = {"name": "other", "catch_all": False}
    assert base.classify([VOLCANO], EXAMPLES, [ordinary], explain=True)[0].evidence
    assert not base.prepare(EXAMPLES, [ordinary]).catch_all.any()


def test_examples_of_broad_topics_lower_the_bar_of_a_catch_all(base):
    examples = [
        ("Carmaker recalls 40,000 vans over brake fault", "business"),
        ("Oil giant to cut jobs after weak quarter", "business"),
        ("Airline merger wins approval", "business"),
        ("Measles cases double in a year", "health"),
        ("New test finds tumours sooner", "health"),
        ("Salt linked to strokes in teenagers", "health"),
    ]
    assert (
        label(base, "Retailer's shares slide on profit warning", examples, ["other"]) == "business"
    )


def test_a_text_with_two_subjects_gets_those_two(base):
    examples = [
        ("The parcel should have arrived on Friday", "late delivery"),
        ("My order is a week overdue", "late delivery"),
        ("Tracking says delivered but it is not here", "lost parcel"),
        ("The courier cannot find my box", "lost parcel"),
        *EXAMPLES[:2],
    ]
    texts = ["My parcel is a week late and I was charged twice", "What is the capital of France"]
    both, neither = base.classify(texts, examples, ["damaged item"], multi_label=True)
    assert (sorted(both.labels), neither.labels) == (["billing", "late delivery"], [])
    both, neither = base.classify(texts, examples, ["other"], multi_label=True)
    assert (sorted(both.labels), neither.labels) == (["billing", "late delivery"], ["other"])


@pytest.mark.parametrize(
    "dress",
    [
        lambda text, _: STYLED.replace("{}", text),
        lambda text, label: text + FOOTER * (label != "login" and label != "shipping"),
        lambda text, label: text + REPLY * (label is None),
    ],
    ids=["html", "footer", "reply"],
)
def test_clean_reads_mail_as_the_bare_text(base, dress):
    text, examples = "I forgot my password", [(dress(*row), row[1]) for row in EXAMPLES]
    (bare,) = base.classify([text], EXAMPLES)
    cleaned, raw = (
        base.classify([dress(text, None)], examples, clean=it)[0] for it in (True, False)
    )
    assert cleaned.scores == pytest.approx(bare.scores, abs=1e-3)
    assert raw.scores["login"] < bare.scores["login"] > 0.6


def test_emoji_are_read_by_their_names(base):
    examples = [("👍", "affirm"), ("👎", "deny"), ("👋", "greet")]
    predictions = base.classify(["👍🏽", "👎👎", "👋!"], examples, explain=True)
    assert [(it.label, it.unreadable) for it in predictions] == [
        (name, False) for _, name in examples
    ]
    assert predictions[2].evidence[0].words == ["waving", "hand", "sign"]


def test_a_text_that_cannot_be_read_is_marked_refused_and_warned_of_once():
    task = Classifier.load("base").prepare(EXAMPLES)
    texts = [THAI, f"{THAI} 12345!", "\u200b", f"My parcel to {THAI[:6]} is late"]
    with pytest.warns(BackmodelWarning, match="multilingual-MiniLM"):
        predictions = task.classify(texts, abstain=True, abstain_threshold=0)
    assert [it.unreadable for it in predictions] == [True, True, True, False]
    assert [it.label for it in predictions] == [None, None, None, "shipping"]
    with warnings.catch_warnings(action="error"):
        assert task.classify([THAI])[0].label is None


@pytest.mark.filterwarnings("ignore::backmodel.errors.BackmodelWarning")
def test_a_correction_of_an_unreadable_text_sticks(base):
    assert label(base, THAI, [*EXAMPLES, (THAI, "shipping")], ["other"], abstain=True) == "shipping"
