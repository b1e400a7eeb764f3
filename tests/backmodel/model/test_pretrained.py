import gzip
import pickle

import pytest
import torch

from backmodel.config import Settings
from backmodel.engine.tokenization import Role
from backmodel.errors import SettingsError
from backmodel.model.pretrained import load_pretrained
from backmodel.records import Text

GLOVE = b"cat 1 2\ndog 3 4\n. . . 5 6\n"


def load(path, **settings):
    return load_pretrained(Settings.of({"encoder": str(path), **settings}))


@pytest.fixture
def glove(tmp_path):
    (tmp_path / "glove.txt").write_bytes(GLOVE)
    return tmp_path / "glove.txt"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("glove.txt", GLOVE),
        ("glove.txt.gz", gzip.compress(GLOVE, mtime=0)),  # The bytes are in the test's id.
        ("word2vec.vec", b"3 2\n" + GLOVE.replace(b"\n", b" \n")),
        ("windows.txt", b"\xef\xbb\xbf" + GLOVE.replace(b"\n", b"\r\n") + b"\r\n"),
    ],
)
def test_word_vector_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    tokenizer, embedder = load(tmp_path / name)
    ids = torch.tensor(tokenizer([Text("Dog yak cat")]).ids)
    assert embedder.table(ids).tolist() == [[3, 4], [0, 0], [1, 2]]


def test_a_broken_word_vector_file_names_its_line(glove):
    glove.write_bytes(GLOVE + b"yak 1\n")
    with pytest.raises(SettingsError, match="line 4"):
        load(glove)


def test_a_folder_that_holds_no_encoder_names_the_setting(tmp_path):
    with pytest.raises(SettingsError, match="Set `encoder`"):
        load(tmp_path)


def test_windows_are_even_and_stop_at_the_limit(glove):
    tokenizer = pickle.loads(pickle.dumps(load(glove, max_tokens=8, max_windows=3)[0]))
    tokens = tokenizer([Text("cat " * count) for count in (8, 9, 24, 25)])
    assert tokens.windows.tolist() == [1, 2, 3, 3]
    assert tokens.take([1]).lengths.tolist() == [4, 5]
    assert tokens.truncated.tolist() == [False, False, False, True]


def test_a_long_relation_is_read_round_its_entities(glove):
    tokenizer, _ = load(glove, max_tokens=8)
    tokens = tokenizer([Text("yak " * 50 + "cat yak dog" + " yak" * 50, (200, 203), (208, 211))])
    assert tokens.truncated.tolist() == [True]
    assert tokens.ids[tokens.roles == Role.HEAD].tolist() == [1]
    assert tokens.ids[tokens.roles == Role.TAIL].tolist() == [2]
