"""Records that lie deeper in a JSON document, in a chat, or across an agent's files."""

import json

import pytest

from backmodel.data import ReadOptions, load_corpus
from backmodel.data.io.files import File
from backmodel.data.io.unlabelled import Unlabelled
from backmodel.errors import DataError
from tests.backmodel.data.io.test_exports import saved, warnings_of
from tests.backmodel.data.samples import pairs, write

INTENTS = {"réclamation": ["pay my bill", "billed twice"], "Can\u2019t log in": ["locked out"]}
ROWS = [(text, label) for label, texts in INTENTS.items() for text in texts]
RECORDS = [{"text": text, "intent": label, "entities": []} for text, label in ROWS]


def intents(key, shape=str, name="name", **more):
    return [{name: k, key: list(map(shape, texts)), **more} for k, texts in INTENTS.items()]


def parts(text):
    return [{"text": text[:4]}, {"text": text[4:], "alias": "thing"}]


DOCUMENTS = {
    "luis": {
        "name": "desk",
        "intents": [{"name": name, "features": []} for name in (*INTENTS, "None", "Spare")],
        "patterns": [{"pattern": "pay {thing}", "intent": "réclamation"}],
        "utterances": RECORDS,
    },
    "azure": {"assets": {"intents": [{"category": it} for it in INTENTS], "utterances": RECORDS}},
    "lex": {
        "metadata": {"importType": "LEX"},
        "resource": {
            "description": "A desk",
            "slotTypes": [{"name": "thing", "description": "What it is about"}] * 9,
            "intents": intents("sampleUtterances", description="An intent", slots=[]),
        },
    },
    "alexa": {"interactionModel": {"languageModel": {"intents": intents("samples")}}},
    "watson": {
        "description": "A desk",
        "intents": intents("examples", lambda it: {"text": it}, "intent"),
        "counterexamples": [{"text": "hm"}] * 9,
    },
    "dialogflow's API": {
        "intents": [
            {"name": f"projects/desk/{n}", **it}
            for n, it in enumerate(
                intents("trainingPhrases", lambda it: {"parts": parts(it)}, "displayName")
            )
        ]
    },
    "an API's answer": {"message": "ok", "result": {"page": [1, 2], "items": RECORDS}},
    "a list of labels beside": {"labels": list(INTENTS), "data": RECORDS},
    "counts beside": {"splits": [{"name": "all", "num_examples": 3}] * 9, "data": RECORDS},
    "deeper groups": {k: {"rows": [{"text": it} for it in texts]} for k, texts in INTENTS.items()},
}


@pytest.mark.parametrize("name", DOCUMENTS)
def test_the_records_are_found_at_any_depth(tmp_path, name):
    assert pairs(saved(tmp_path, DOCUMENTS[name])) == ROWS


def test_the_lists_that_were_not_read_are_named(tmp_path):
    said = "read the records under 'utterances', and not 'intents', 'patterns'."
    assert said in warnings_of(saved(tmp_path, DOCUMENTS["luis"]))


def test_a_split_without_labels_is_no_label(tmp_path):
    path = saved(tmp_path, {"train": {"rows": RECORDS}, "test": {"rows": [{"text": "hm"}]}})
    assert pairs(path) == ROWS
    assert load_corpus(path).partitions == ["train"] * 3
    assert Unlabelled.open(File.at(path), ReadOptions()).size == 4


def test_deep_records_with_unusual_keys_are_offered_and_can_be_chosen(tmp_path):
    path = saved(tmp_path, {"result": {"items": [{"msg": t, "queue": y} for t, y in ROWS]}})
    with pytest.raises(DataError, match=r"columns are 'msg', 'queue'.*--text-column"):
        pairs(path)
    assert pairs(path, text_columns=["msg"], label_column="queue") == ROWS


@pytest.mark.parametrize("key", ["text", "body"])
def test_one_record_is_not_taken_for_its_entities(tmp_path, key):
    record = {key: "in Rome", "label": "trip", "spans": [{"text": "Rome", "label": "city"}]}
    assert pairs(saved(tmp_path, [record], "jsonl")) == [("in Rome", "trip")]


def turns(*said):
    return [{"role": role, "content": words} for role, words in said]


CHATS = {
    "messages": lambda t, y: turns(("system", "Name it."), ("user", t), ("assistant", y)),
    "conversations": lambda t, y: [{"from": "human", "value": t}, {"from": "gpt", "value": y}],
    "contents": lambda t, y: [
        {"role": "user", "parts": parts(t)},
        {"role": "model", "parts": [{"text": y}]},
    ],
}


@pytest.mark.parametrize("format", ["json", "jsonl", "parquet"])
@pytest.mark.parametrize("key", CHATS)
def test_lines_for_fine_tuning_a_chat_model(tmp_path, key, format):
    for rows in (ROWS, ROWS[:1]):
        assert pairs(saved(tmp_path, [{key: CHATS[key](*row)} for row in rows], format)) == rows


def test_a_conversation_with_its_own_label_or_none(tmp_path):
    chat = turns(("user", "Hi"), ("assistant", "Yes?"), ("user", "My bill"), ("assistant", "Oh"))
    path = saved(tmp_path, [{"messages": chat, "topic": "billing"}], "jsonl")
    assert pairs(path) == [("Hi\nMy bill", "billing")]
    path = saved(tmp_path, [{"messages": chat[:3]}], "jsonl")
    (((cells, _),),) = Unlabelled.open(File.at(path), ReadOptions()).batches(9)
    assert cells == {"messages": chat[:3], "text": "Hi\nMy bill"}


def test_a_dialogflow_agent(tmp_path):
    write(tmp_path / "agent.json", '{"language": "en"}')
    write(tmp_path / "entities/thing_entries_en.json", '[{"value": "bill", "synonyms": []}]')
    write(tmp_path / "intents/Fallback.json", '{"name": "Fallback"}')
    for number, (name, texts) in enumerate(INTENTS.items()):
        write(tmp_path / f"intents/{number}.json", json.dumps({"name": name}))
        phrases = [{"id": "1", "data": parts(text)} for text in texts]
        write(tmp_path / f"intents/{number}_usersays_pt-br.json", json.dumps(phrases))
    assert pairs(tmp_path) == pairs(tmp_path / "intents") == ROWS
