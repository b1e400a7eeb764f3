"""A running server, under load, while its model and its task file change."""

import pytest

from backmodel import Classifier
from tests import stack
from tests.serving.server import (
    EXAMPLES,
    TEXTS,
    TICKETS,
    assert_same,
    register,
    steady_load,
)


@pytest.fixture
def responses(server, registry, task_file):
    """Keep the named task under load, none of which may fail. Then put everything back."""
    with steady_load(lambda: server.post("/v1/episodic", texts=TEXTS, task="tickets")) as responses:
        yield responses
        task_file.write_text(TICKETS)
        promote(server, registry, "1")
        if server.model()["tasks"]["tickets"]["examples"] > 3:
            stack.wait_until(lambda: "`touch`" in "".join(server.model()["problems"]))
            task_file.touch()
        stack.wait_until(lambda: not server.model()["problems"])
        assert server.model()["tasks"]["tickets"]["examples"] == 3
    assert {response.status_code for response in responses} == {200}


def promote(server, registry, version):
    registry.promote("back", version)
    stack.wait_until(
        lambda: {it["model"]["version"] for it in server.model()["replicas"]} == {version}
    )


def next_answer(responses):
    """An answer to a request that was sent after this call."""
    earlier = len(responses) + 3
    stack.wait_until(lambda: len(responses) > earlier)
    return responses[-1].json()


def test_a_promotion_and_a_rollback(server, registry, responses, classifier, other_checkpoint):
    newer = register(registry, other_checkpoint)
    for version in (newer, "1"):
        promote(server, registry, version)
        assert next_answer(responses)["model"]["version"] == version

    expected = {
        "1": classifier.classify(TEXTS, EXAMPLES),
        newer: Classifier.load(other_checkpoint).classify(TEXTS, EXAMPLES),
    }
    assert expected["1"][0].scores != pytest.approx(expected[newer][0].scores, abs=1e-4)
    for answer in [response.json() for response in responses]:
        assert_same(answer["predictions"], expected[answer["model"]["version"]])


def test_a_corrupt_version_leaves_the_old_one_serving(server, registry, responses, checkpoint):
    corrupt = register(registry, checkpoint)
    weights = next(
        registry.fetch(registry.resolve(f"models:/back/{corrupt}")).glob("*.safetensors")
    )
    weights.write_bytes(weights.read_bytes()[:100])
    registry.promote("back", corrupt)

    (problem,) = stack.wait_until(lambda: server.model()["problems"])
    assert f"models:/back/{corrupt}" in problem
    assert "damaged" in problem
    assert next_answer(responses)["model"]["version"] == "1"
    assert server.health() == 200


def test_an_edited_task_file_and_then_a_broken_one(
    server, registry, responses, task_file, checkpoint
):
    def labels():
        return set(next_answer(responses)["predictions"][0]["scores"])

    task_file.write_text(TICKETS + "musics and musicer,music\n")
    stack.wait_until(lambda: "music" in labels())

    task_file.write_bytes(b"\xff\xfe\x00 not a table")
    (problem,) = stack.wait_until(lambda: server.model()["problems"])
    assert "tickets" in problem
    assert "music" in labels()

    promote(server, registry, register(registry, checkpoint))
    assert "music" in labels(), "a new model prepares the last good examples"
