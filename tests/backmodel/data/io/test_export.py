"""What is exported is read back as it was, and no spreadsheet runs it."""

import csv
import zipfile
from itertools import product

import pytest

from backmodel.data import ReadOptions
from backmodel.data.io.export import export
from backmodel.data.label_set import read_for_import, read_label_set
from backmodel.records import Example, Text
from tests.backmodel.data.samples import FORMATS, pairs, save

PIECES = ["'", "=", "-", "5", "@a", "_x000D_", "_x005F", "x005F_", "_", "\x01", "\uffff", "é"]
STRINGS = ["'=quoted", "x_x000D_y", "Can\u2019t log in", *map("".join, product(PIECES, repeat=3))]
EXAMPLES = [Example(Text(string), string) for string in STRINGS]


@pytest.mark.parametrize("format", FORMATS)
def test_an_export_is_read_back_unchanged(tmp_path, format):
    export(path := str(tmp_path / f"a.{format}"), EXAMPLES, [])
    assert read_for_import(path, ReadOptions()).examples == EXAMPLES
    assert read_label_set(path, (), None, ReadOptions()).examples == EXAMPLES


def test_no_exported_field_starts_a_formula(tmp_path):
    export(str(path := tmp_path / "a.csv"), EXAMPLES, [])
    with path.open(encoding="utf-8", newline="") as file:
        assert {text for text, _ in csv.reader(file) if text[0] in "=+-@"} == {"-55"}


def test_escapes_in_the_shared_strings_that_a_spreadsheet_saves(tmp_path):
    with zipfile.ZipFile(save(tmp_path / "a.xlsx", [("text", "label"), ("TEXT", "a")])) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet, inline = "xl/worksheets/sheet1.xml", 't="inlineStr"><is><t>TEXT</t></is>'
    parts[sheet] = parts[sheet].replace(inline, 't="s"><v>0</v>')
    parts["xl/sharedStrings.xml"] = (
        '<sst xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
        "<si><t>x_x005F_x000D_y_x000D_\nx005F_</t></si></sst>"
    )
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(
        "</Types>",
        '<Override PartName="/xl/sharedStrings.xml" ContentType="application/vnd.'
        'openxmlformats-officedocument.spreadsheetml.sharedStrings+xml"/></Types>',
    )
    with zipfile.ZipFile(tmp_path / "b.xlsx", "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    assert pairs(tmp_path / "b.xlsx") == [("x_x000D_y\nx005F_", "a")]
