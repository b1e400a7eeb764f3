import json

from tests.backmodel.data.samples import write


def test_json_is_all_that_is_printed(backmodel, corpus_file):
    status, out, _ = backmodel("inspect", corpus_file, "--json")
    facts = json.loads(out)
    assert (status, facts["rows"], facts["classes"]["billing"]) == (0, 480, 20)
    assert [len(facts["splits"][name]) for name in ("train", "val", "test")] == [12, 6, 6]
    assert facts["columns"][0]["all"] == ["text", "label", "split"]


def test_a_long_list_of_classes_is_cut_short(backmodel):
    out = backmodel("inspect", "example").out
    assert "960 rows in 48 classes" in out
    assert "Class split: 24 train, 12 val, 12 test" in out
    assert "and 28 more" in out


def test_data_too_small_to_train_on_can_still_be_inspected(backmodel, tmp_path):
    write(tmp_path / "a.csv", "Objet;Corps;File\né;b;[red]x\n;;y\nc;d;\x1b[2J\n", "cp1252")
    flags = ["--text-column", "objet", "--text-column", "corps", "--label-column", "file"]
    status, out, _ = backmodel("inspect", "a.csv", *flags, "--encoding", "cp1252")
    assert status == 0
    assert "a.csv: text from 'Objet', 'Corps', label from 'File'" in out
    assert "1 row with no text (line 3)" in out
    assert "needs no training" in out
    assert "[red]x" in out
    assert "\x1b" not in out


def test_several_sources_are_inspected_as_one(backmodel, corpus_file):
    facts = json.loads(backmodel("inspect", "example", corpus_file, "--json").out)
    assert (facts["rows"], len(facts["columns"])) == (960 + 480, 2)


def test_a_missing_file(backmodel):
    status, out, err = backmodel("inspect", "nothing.csv", "--json")
    assert (status, out) == (1, "")
    assert err.startswith("Error: nothing.csv does not exist.")
