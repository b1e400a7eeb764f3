"""The decision APIs, through their makers' own clients."""

import io

import openai
import pyarrow as pa
import pytest
import typesafe_sdk as ts
from PIL import Image
from typesafe_sdk._core.compression import COMPRESSORS

from tests.serving.server import EXAMPLES, KEY, LABELS, TEXTS, refusal

LEVELS = ["low", "middle", "high"]
TASKS = {
    "team": [*EXAMPLES, {"text": "musics and musicer", "label": "music"}],
    # As a spreadsheet saves them.
    "about_money": [{**it, "label": str(it["label"] == "billing").upper()} for it in EXAMPLES],
    "urgency": [
        {"text": f"{it}s", "label": level}
        for it, level in zip(["music", *LABELS], LEVELS, strict=True)
    ],
    "stars": [{"text": f"{it}s", "label": str(level)} for level, it in enumerate(LABELS)],
}


@pytest.fixture(autouse=True)
def tasks(server):
    for name, examples in TASKS.items():
        server.admin.put(f"/v1/tasks/{name}", json={"examples": examples}).raise_for_status()
    yield
    for name in TASKS:
        server.admin.delete(f"/v1/tasks/{name}")


@pytest.fixture
def decide(server):
    def decide(*questions, input=TEXTS[0], key=KEY):
        with openai.OpenAI(
            base_url=f"{server.url}/v1",
            api_key=key,
            max_retries=0,
            _strict_response_validation=True,
        ) as client:
            asked = [{"instructions": "Which?", **question} for question in questions]
            return client.decisions.create(model="any", input=input, questions=asked).answers

    return decide


@pytest.fixture
def system_one(server):
    def system_one(state=TEXTS[0], key=KEY, **questions):
        with ts.TypeSafeClient(base_url=server.url, api_key=key, timeout=120) as client:
            return client.system_one(state=state, questions=questions).answers

    return system_one


def choice(name, *values):
    return {"type": "choice", "name": name, "choices": [{"value": value} for value in values]}


def score(name, *labels):
    return {"type": "score", "name": name, "levels": [{"label": label} for label in labels]}


def native(server, text=TEXTS[0], **request):
    return server.predictions("/v1/episodic", texts=[text], **request)[0]["scores"]


def test_openais_questions_are_answered_by_the_tasks_of_their_names(server, decide):
    team, money, urgency, truth = decide(
        choice("team", "shipping", "billing"),
        {"type": "predicate", "name": "about_money"},
        score("urgency", *LEVELS),
        choice("about_money", False, True),
    )
    expected = native(server, task="team", labels=LABELS)
    assert (team.name, team.choice, team.task) == (
        "team",
        "billing",
        {"name": "team", "revision": 1},
    )
    assert [it.value for it in team.probabilities] == ["shipping", "billing"]
    assert {it.value: it.probability for it in team.probabilities} == pytest.approx(expected)
    assert team.confidence == pytest.approx(expected["billing"])
    assert money.probability == pytest.approx(native(server, task="about_money")["TRUE"])
    assert truth.choice is True
    levels = native(server, task="urgency")
    assert [(it.value, it.label) for it in urgency.probabilities] == list(enumerate(LEVELS))
    assert urgency.score == pytest.approx(levels["middle"] + 2 * levels["high"])


def test_typesafes_questions_are_answered_by_the_tasks_of_their_names(server, system_one):
    answers = system_one(
        team=ts.Choice(criteria={"billing": "Money", "shipping": None}),
        about_money=ts.Noul(instructions="Is it about money?"),
        urgency=ts.Score(criteria=LEVELS),
        stars=ts.Score(criteria=["It was poor", {"means": "It was good"}]),
    )
    assert answers["team"].choice == "billing"
    assert answers["team"].probabilities == pytest.approx(
        native(server, task="team", labels=LABELS)
    )
    assert answers["about_money"].noul == pytest.approx(native(server, task="about_money")["TRUE"])
    assert answers["urgency"].legend == dict(enumerate(LEVELS))
    assert answers["urgency"].probabilities[1] == pytest.approx(
        native(server, task="urgency")["middle"]
    )
    assert answers["stars"].score == pytest.approx(native(server, task="stars")["1"])


def test_a_correction_changes_the_next_decision(server, decide, system_one):
    edit = {"add": [{"text": TEXTS[0], "label": "shipping"}]}
    server.admin.post("/v1/tasks/team/edits", json=edit).raise_for_status()
    new, old = decide(choice("team", *LABELS), choice("team@1", *LABELS))
    assert (new.choice, old.choice) == ("shipping", "billing")
    assert system_one(team=ts.Choice(criteria=dict.fromkeys(LABELS)))["team"].choice == "shipping"


def test_any_other_choice_is_zero_shot_on_its_values_and_descriptions(server, decide, system_one):
    described = {"a ": "musics", "b": "billings"}
    expected = native(server, labels=[{"name": k, "description": v} for k, v in described.items()])
    choices = [{"value": value, "description": it} for value, it in described.items()]
    (unnamed,) = decide({"type": "choice", "choices": choices})
    assert (unnamed.name, unnamed.choice, unnamed.task) == (None, "b", None)
    assert unnamed.confidence == pytest.approx(expected["b"])
    found = system_one(topic=ts.Choice(criteria=described))["topic"].probabilities
    assert found == pytest.approx({"a ": expected["a"], "b": expected["b"]})


@pytest.mark.parametrize(
    ("ours", "theirs", "remedy"),
    [
        ({"type": "predicate", "name": "spam"}, ts.Noul(instructions="Spam?"), "task import"),
        (score("anger", *LEVELS), ts.Score(criteria=LEVELS), "task import"),
        (choice("spam", True, False), ts.Choice(criteria={"Yes": None, "No": None}), "task import"),
        ({"type": "predicate", "name": "team"}, ts.Noul(instructions="So?"), "no label 'true'"),
        (
            choice("team", "billing", "law"),
            ts.Choice(criteria={"billing": None, "law": None}),
            "no label 'law'",
        ),
        (choice("team@9", *LABELS), ts.Choice(criteria=dict.fromkeys(LABELS)), "no revision 9"),
    ],
)
def test_what_would_be_a_guess_is_refused_with_the_remedy(decide, system_one, ours, theirs, remedy):
    refused, other = decide(ours, choice("team", *LABELS))
    assert (refused.type, refused.name, other.choice) == ("refusal", ours["name"], "billing")
    assert remedy in refused.reason
    with pytest.raises(ts.TypeSafeUnprocessableEntityError, match=f"{ours['name']}: .*{remedy}"):
        system_one(**{ours["name"]: theirs})


def test_a_tasks_settings_may_refuse_an_answer_but_not_change_its_shape(server, decide, system_one):
    def answers(**settings):
        server.admin.post("/v1/tasks/team/edits", json={"settings": settings}).raise_for_status()
        theirs = system_one(team=ts.Choice(criteria=dict.fromkeys(LABELS)))["team"]
        return decide(choice("team", *LABELS))[0], theirs

    ours, theirs = answers(top_k=1, multi_label=True)
    assert sum(it.probability for it in ours.probabilities) == pytest.approx(1)
    assert theirs.confidence == pytest.approx(ours.confidence)
    ours, theirs = answers(min_score=1)
    assert (ours.type, theirs.confidence) == ("refusal", 0)


def test_images_are_refused(decide, system_one):
    parts = [{"type": "input_image", "image_url": "data:image/png;base64,AA=="}]
    with pytest.raises(openai.UnprocessableEntityError, match=r"content\[0\]: .*only text"):
        decide(choice("team", *LABELS), input=[{"role": "user", "content": parts}])
    with pytest.raises(openai.UnprocessableEntityError, match="only text"):
        decide({**choice("team", *LABELS), "instructions": parts})
    Image.new("L", (1, 1)).save(png := io.BytesIO(), "png")
    with pytest.raises(ts.TypeSafeAPIError, match="only text"):
        system_one(ts.Image(png.getvalue()), team=ts.Choice(criteria=dict.fromkeys(LABELS)))


def test_messages_and_json_are_read_as_their_strings(server, decide, system_one):
    expected = native(server, "the musics\nbillings\nshippings", task="team")
    ticket = {"id": 7, "subject": "billings", "replies": [{"body": "shippings"}]}
    parts = [{"type": "input_text", "text": "the musics"}, {"type": "input_json", "data": ticket}]
    messages = [{"role": "system", "content": "weathers"}, {"role": "user", "content": parts}]
    (answer,) = decide(choice("team", *expected), input=messages)
    assert {it.value: it.probability for it in answer.probabilities} == pytest.approx(expected)
    answers = system_one(["the musics", ticket], team=ts.Choice(criteria=dict.fromkeys(expected)))
    assert answers["team"].probabilities == pytest.approx(expected)


def test_the_input_is_encoded_once_and_counted_for_each_question(server, decide, monkeypatch):
    questions = (
        choice("team", *LABELS),
        score("urgency", *LEVELS),
        choice("topic", "music", "travel"),
    )
    decide(*questions)
    backbone, encoded = server.service.models.default.classifier.backbone, []
    encode = type(backbone).encode
    monkeypatch.setattr(
        type(backbone), "encode", lambda it, texts: encoded.extend(texts) or encode(it, texts)
    )
    before = server.counts["texts"]
    decide(*questions, input="weathers")
    assert ([it.text for it in encoded], server.counts["texts"] - before) == (["weathers"], 3)


def test_keys_and_limits_apply(decide, system_one):
    team = ts.Choice(criteria=dict.fromkeys(LABELS))
    with pytest.raises(openai.AuthenticationError, match="BACKMODEL_API_KEY"):
        decide(choice("team", *LABELS), key="wrong")
    with pytest.raises(ts.TypeSafeAuthenticationError, match="BACKMODEL_API_KEY"):
        system_one(key="wrong", team=team)
    for text, words in ("a" * 100_001, "`characters` limit"), (" ", "blank"):
        with pytest.raises(openai.UnprocessableEntityError, match=f"input: .*{words}"):
            decide(choice("team", *LABELS), input=text)
        with pytest.raises(ts.TypeSafeUnprocessableEntityError, match=f"state: .*{words}"):
            system_one(text, team=team)
    for values in ["a"], ["true", True], ["a", 1], ["a", "b" * 257]:
        with pytest.raises(openai.UnprocessableEntityError, match=r"questions\[0\]"):
            decide(choice("topic", *values))


def test_a_compressed_body_is_read_within_the_limit(server, system_one, monkeypatch):
    """The client has a compressor of its own from Python 3.14."""
    monkeypatch.setitem(COMPRESSORS, "zstd", lambda it: pa.compress(it, "zstd", asbytes=True))
    team = ts.Choice(criteria=dict.fromkeys(LABELS))
    assert system_one(TEXTS[1] * 100, team=team)["team"].choice == "shipping"
    with pytest.raises(ts.TypeSafeAPIError, match="`body_bytes`"):
        system_one("a" * 2**24, team=team)
    headers = {"Content-Encoding": "zstd"}
    refusal(server.client.post("/v1/systemone", json={}, headers=headers), 400, "malformed_json")
