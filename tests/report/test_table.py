import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pylatexenc.latex2text import LatexNodes2Text

from qnm_hw.report.table import Tabular, TextTable, Written

TABLE = TextTable("Title", ["Name", "Value"], [["<b>|\x1b", "1.10"], ["plain", "007"]], ["Note"], [1])


def test_cells_stay_as_they_were_typed_in_every_form():
    assert TABLE.lines()[4:6] == [("<b>|\\x1b  1.10", False), ("plain     007", True)]
    assert "&lt;b&gt;|" in TABLE.html() and "<strong>007</strong>" in TABLE.html()
    assert r"| \<b>\|\\x1b | 1.10" in TABLE.markdown()


def test_latex_keeps_text_as_text_and_typesets_scores():
    cells = [r"[1] \input{a} & 5% $_^#~", "1.3e-5 ± 5.4e-6", "12e45678"]
    row = TextTable("", [], [cells]).latex().splitlines()[4]
    text, score, run = row.removesuffix(r" \\").split(" & ")
    assert LatexNodes2Text().latex_to_text(text).replace("ˆ", "^") == cells[0] and not text.startswith("[")
    assert (score, run) == (r"$1.3 \times 10^{-5} \pm 5.4 \times 10^{-6}$", "12e45678")


def test_a_result_gives_strict_json_of_its_fields():
    @dataclass(repr=False)
    class Result(Tabular):
        values: np.ndarray
        files: Written

        def tables(self):
            return [TABLE]

    result = Result(np.array([1.5, np.nan]), Written([Path("a.csv")]))
    document = json.dumps(result.as_json(), allow_nan=False)
    assert json.loads(document) == {"values": [1.5, None], "files": {"written": ["a.csv"]}}
    assert repr(result) == str(TABLE)
