"""Small models from Hugging Face as teachers."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from backmodel.records import Example, Label, Text
from backmodel.tasks.edits import Edit
from backmodel.teachers.nli import NliTeacher
from backmodel.teachers.teacher import Question, TeacherError
from tests import stack
from tests.backmodel.teachers.conftest import taught

NLI = "cross-encoder/nli-MiniLM2-L6-H768"
CHAT = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVIEWS = {
    f"The {thing} was {opinion}.": label
    for thing in ("film", "food")
    for label, opinions in (("positive", "wonderful superb"), ("negative", "awful dreadful"))
    for opinion in opinions.split()
}


@pytest.fixture
def store(store):
    edit = Edit(
        labels=[{"name": "positive"}, {"name": "negative"}],
        add_unlabelled=list(map(Text, REVIEWS)),
        settings={"model": "base"},
        replace=["labels", "unlabelled"],
    )
    store.edit("t", edit)
    return store


def test_an_nli_model_teaches_sentiment(teach, store):
    assert "on this machine" in teach(100, teacher=f"nli:{NLI}", url=None).err
    assert taught(store).items() <= REVIEWS.items()
    assert len(taught(store)) >= 5


def test_nli_scores_are_centred_on_the_traffic_and_not_on_the_texts_asked_about():
    teacher, replies = NliTeacher(NLI, list(map(Text, REVIEWS))), []
    bad = [Text(text) for text, label in REVIEWS.items() if label == "negative"]
    # Every text entails the first.
    labels = [Label("1", "an opinion"), Label("negative"), Label("other")]
    teacher.ask(Question(labels, []), bad, replies.append)
    assert [reply.label for reply in replies] == ["negative"] * 4


def test_a_model_that_is_not_for_nli_is_refused():
    with pytest.raises(TeacherError, match="Name an NLI model"):
        NliTeacher("sentence-transformers/all-MiniLM-L6-v2", [])


@pytest.mark.slow
def test_a_language_model_teaches_through_a_real_server(teach, store):
    """This server ignores schemas, so the model has only the examples to take the form from."""
    people = {"I loved it.": "positive", "I hated it.": "negative"}
    people |= {"What a joy.": "positive", "What a waste.": "negative"}
    store.edit("t", Edit(add=[Example(Text(text), label) for text, label in people.items()]))
    url = f"http://127.0.0.1:{(port := stack.free_port())}"
    command = [Path(sys.executable).with_name("transformers"), "serve", CHAT, "--device", "cpu"]
    command += ["--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)]

    def is_up():
        assert server.poll() is None
        try:
            return httpx.get(f"{url}/health").is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen(command) as server:
        try:
            stack.wait_until(is_up, 600)
            done = json.loads(teach(4, "--json", teacher=f"chat:{CHAT}", url=f"{url}/v1").out)
        finally:
            server.kill()
    assert (done["asked"], done["tokens"] > 400) == (4, True)
    assert len(taught(store)) == 4 - done["dropped"] > 0
