"""`qnm classifier` on CSV files."""

import json
from pathlib import Path

import pandas as pd
import pytest
from qiskit import qasm3
from sklearn.datasets import make_moons

from qnm_hw import CircuitCentricClassifier
from tests.support import command, query

X, Y = make_moons(40, noise=0.05, random_state=0)
NAMES = ["=SUM(A1)", r"$\oops$"]
FRAME = pd.DataFrame({"Width": X[:, 0], "height": X[:, 1], "label": [NAMES[k] for k in Y]})


@pytest.fixture
def qnm(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    FRAME.to_csv("train.csv", index=False)
    return lambda line: command(capsys, "classifier", *line.split())


def test_fit_predict_score_and_export(qnm):
    status, out, err = qnm("fit train.csv --copies 2 --starts 1 --plot fit.svg --json")
    assert (status, json.loads(out)["misses"]) == (0, 0)
    assert "loss" in err
    assert "Decision boundary" in Path("fit.svg").read_text(encoding="utf-8")

    shuffled = FRAME[["label", "height", "Width"]].rename(columns=str.upper).assign(note="x")
    shuffled.to_csv("new.csv", index=False, sep=";", decimal=",", encoding="utf-8-sig")
    assert json.loads(qnm("predict model.json new.csv --out p.csv --json")[1])["predictions"] == list(
        FRAME.label
    )
    written = pd.read_csv("p.csv")
    assert set(written.prediction) == {"'=SUM(A1)", NAMES[1]}
    assert list(written.line) == list(range(2, 42))

    score = "score model.json new.csv --backend fake_manila --shots 512 --zne-scales 1,3 --tiles 1"
    plan = json.loads(qnm(f"{score} --plan --json")[1])
    assert not Path("qnm.db").exists()
    result = json.loads(qnm(f"{score} --json")[1])
    assert [row["mitigation"] for row in result["results"]] == ["raw", "readout", "zne"]
    assert result["executions"] == plan["executions"]
    assert "fake_manila (simulated)" in qnm(score)[1]

    assert qnm("export model.json --out circuit.qasm")[0] == 0
    assert qasm3.load("circuit.qasm").num_qubits == 4


@pytest.mark.parametrize("labels", [Y, Y == 1, Y * 2.0, [["00", "01"][k] for k in Y]])
def test_a_model_from_python_scores_a_file(qnm, labels):
    fitted = CircuitCentricClassifier(starts=1, max_iter=20).fit(X, labels)
    fitted.save("model.json")
    FRAME.assign(label=labels).to_csv("new.csv", index=False)
    assert json.loads(qnm("score model.json new.csv --json")[1])["accuracy"] == pytest.approx(
        fitted.score(X, labels)
    )


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("a,b,label\n1,2,0\n\n0,0,1\n", "--no-standardize", "line 4: every feature is zero"),
        ("a,b,label\n1,2,0\n3,,1\n", "", "line 3, column 'b': the value is missing"),
        ("a,b,label\n1,2,0\n3,4,NA\n", "", "line 3: the label is missing"),
        ("a,label\n1,x\n2,x\n", "", "one class"),
        ("a,label\n1,x\n2,x\n3,y\n4,y\n11,Totl\n", "", "line 6: the label 'Totl' is on no other row"),
        ("a,label\n1,x\n2,x\n3,X\n", "", "only in case"),
        ("a,kind\n1,x\n2,y\n", "", "--label 'kind'"),
        ("a,id,label\n1,p,0\n2,q,1\n", "", "--ignore"),
        ("a,label\n1,0\n2,1\n", "--copies 17", "copies"),
        ("a,label\n1,0\n2,1\n", "--backend fake_fez --training statevector", "uses no backend"),
        ("a,label\n1,0\n2,1\n", "--out bad.csv", "would destroy"),
        ("a,label\n1,0\n2,1\n", "--out train.csv/model.json", "Cannot write"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(qnm, table, options, message):
    Path("bad.csv").write_text(table)
    status, out, err = qnm(f"fit bad.csv {options}")
    assert (status, out) == (2, "")
    assert message in err
    assert sorted(path.name for path in Path().iterdir()) == ["bad.csv", "train.csv"]
    assert Path("bad.csv").read_text() == table


def test_a_backend_refines_the_statevectors_weights_and_says_so(qnm):
    status, out, _ = qnm("fit train.csv --backend aer --blocks 1 --measured-steps 1")
    assert status == 0
    assert "Trained on the statevector, then aer (simulated)" in out


def test_an_unknown_class_names_its_line(qnm):
    qnm("fit train.csv --starts 1 --max-iter 2")
    Path("new.csv").write_text("width,height,label\n1,2,other\n")
    status, _, err = qnm("score model.json new.csv")
    assert status == 2
    assert "line 2: the model has no class 'other'" in err


def test_numeric_headers_name_features(qnm):
    FRAME.set_axis(["400", "450", "label"], axis=1).to_csv("spectra.csv", index=False)
    assert json.loads(qnm("fit spectra.csv --starts 1 --max-iter 2 --json")[1])["features"] == ["400", "450"]
    FRAME.iloc[:, [1, 0]].set_axis(["450", "400"], axis=1).to_csv("new.csv", index=False)
    assert qnm("predict model.json new.csv")[1] == qnm("predict model.json spectra.csv")[1]


@pytest.mark.parametrize("line", ["export model.json", "predict model.json train.csv", "fit train.csv"])
def test_no_command_replaces_a_database(qnm, line):
    qnm("fit train.csv --starts 1 --max-iter 2")
    query("other.db", "CREATE TABLE t (x)")
    before = Path("other.db").read_bytes()
    assert qnm(f"{line} --out other.db")[0] == qnm(f"{line} --out qnm.db")[0] == 2
    assert Path("other.db").read_bytes() == before
