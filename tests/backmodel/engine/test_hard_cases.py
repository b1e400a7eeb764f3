"""Small tasks of the kinds that an encoder alone gets wrong."""

import pytest

from tests.backmodel.engine.test_real_labels import EXAMPLES

pytestmark = pytest.mark.filterwarnings("ignore::backmodel.errors.BackmodelWarning")


def labels(model, texts, *task, **options):
    return [prediction.label for prediction in model.classify(texts, *task, **options)]


@pytest.mark.parametrize("name", ["Windows {}", "windows_{}", "Windows{}"])
def test_a_number_in_a_name_outweighs_the_rest_of_an_example(base, name):
    examples = {
        name.format(10): ["Printer is not found on Windows 10", "Windows 10 has no sound"],
        name.format(11): ["Windows 11 will not start", "Taskbar is gone in Windows 11"],
    }
    texts = ["My printer is not found on Windows 11", "windows10 will not start"]
    assert labels(base, texts, examples) == [name.format(11), name.format(10)]


def test_a_short_number_counts_only_beside_its_word(base):
    examples = {"priority 1": ["Everything is down"], "priority 2": ["A typo on the help page"]}
    assert labels(base, ["Everything has been down for 2 hours"], examples) == ["priority 1"]


def test_the_order_of_a_name_tells_a_direction(base):
    there, back = "savings to checking", "checking to savings"
    examples = {there: ["move 50 from savings to checking"], back: ["put my pay in savings"]}
    texts = ["move 50 from checking to savings", "send it to checking from savings"]
    assert labels(base, texts, examples) == [back, there]


def test_a_typo_in_a_single_word_is_mended(base):
    examples = {"upgrade": ["upgrade"], "payment": ["receipt", "payment"], "bye": ["goodbye"]}
    texts = ["upgarde", "Reciept", "goodby", "paymnet"]
    assert labels(base, texts, examples) == ["upgrade", "payment", "bye", "payment"]


def test_a_real_word_is_not_mended(base):
    (found,) = base.classify(["my cart"], {"bank": ["my card"], "shop": ["basket"]}, explain=True)
    assert found.evidence[0].query_words == ["my", "cart"]


def test_a_new_example_does_not_take_the_texts_that_share_its_greeting(base):
    form = "Good morning, I hope this finds you well. {}. Kind regards, and many thanks"
    examples = [*EXAMPLES, (form.format("Could I interview your founder"), "press")]
    subjects = ["I was billed twice", "I forgot my password", "I would like an interview"]
    assert labels(base, map(form.format, subjects), examples) == ["billing", "login", "press"]


def test_copies_that_disagree_go_by_the_majority_and_the_odd_one_is_a_suspect(base):
    text = "My payment page is locked"
    task = base.prepare([*EXAMPLES, *[(text, "login")] * 5, (text, "billing")])
    assert task.classify([text], multi_label=True)[0].labels == ["login"]
    odd = {"text": text, "label": "billing", "suggested": "login", "score": 5 / 6}
    assert odd in task.report()["suspects"]


def test_one_label_refuses_what_is_about_something_else(base):
    examples = {
        "cancel": ["cancel my plan", "end my subscription", "I want to cancel", "stop my plan"]
    }
    texts = ["please cancel the subscription", "what are your hours", "I want to upgrade my phone"]
    assert labels(base, texts, examples, abstain=True) == ["cancel", None, None]


@pytest.mark.parametrize(
    "name", ["Default Fallback Intent", "nlu_fallback", "AMAZON.FallbackIntent"]
)
def test_the_fallback_of_a_bot_builder_is_a_catch_all(base, name):
    texts = ["Who won the match?", "I was billed twice"]
    assert labels(base, texts, EXAMPLES, [name]) == [name, "billing"]


def test_other_leaves_broad_names_their_texts(base):
    names = ["Technical support", "Sales", "Human resources", "other"]
    texts = ["The app crashes when I open it", "Can I get a quote for 50 seats?"]
    assert "other" not in labels(base, texts, [], names)


def test_a_script_that_the_encoder_lacks_is_read_by_its_characters(base):
    examples = {"a": ["ขอคืนเงิน", "คืนเงินได้ไหม"], "b": ["พัสดุอยู่ที่ไหน", "พัสดุยังไม่มา"]}
    found = base.classify(["อยากได้คืนเงิน", "พัสดุหาย"], examples)
    assert [(it.label, it.unreadable) for it in found] == [("a", True), ("b", True)]
    assert base.classify(["ᚠᚢᚦᚨ"], examples)[0].label is None


def test_a_long_link_does_not_make_a_text_unreadable(base):
    text = "I cannot sign in https://example.com/r?t=" + "qzxw" * 50
    (found,) = base.classify([text], labels=["login problem", "billing", "shipping"])
    assert (found.label, found.unreadable) == ("login problem", False)


def test_a_word_that_the_encoder_reads_in_pieces_is_not_mended_to_another(base):
    examples = {"family": ["add my wife to the account"], "outage": ["the internet is down"]}
    assert labels(base, ["no wifi"], examples) == ["outage"]


def test_a_request_that_an_example_shares_word_for_word_is_not_taken_for_a_greeting(base):
    examples = {"lost card": ["Hello, I lost my card, please help"], "luggage": ["My bag is gone"]}
    text = "Hello, I lost my card, it was at the airport with my suitcase"
    assert labels(base, [text], examples) == ["lost card"]


def test_copies_in_another_case_vote_too(base):
    examples = [*EXAMPLES, *[("refund please", "billing")] * 5, ("Refund  please", "shipping")]
    assert labels(base, ["Refund please"], examples) == ["billing"]
