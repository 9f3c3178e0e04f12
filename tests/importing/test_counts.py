import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qnm_hw
from qnm_hw import InputError
from qnm_hw.importing.outcomes import read_outcomes
from qnm_hw.importing.pairs import Pairs
from qnm_hw.physics.overlap_tests import OVERLAP_TESTS
from qnm_hw.reading import read_table
from tests.support import command, query, small_job

CLEAN = "i,j,shots,successes\n0,0,1000,980\n0,1,1000,700\n1,1,1000,960\n"
CLEAN_GRAM = [[0.98, 0.7], [0.7, 0.96]]
ANGLES = np.linspace(0.2, 2.4, 30)
TRUTH = np.cos((ANGLES[:, None] - ANGLES) / 2) ** 2


@pytest.fixture
def load(tmp_path):
    """Import the text, and return the result and what the run exports."""

    def imported(text, labels=None, **options):
        (tmp_path / "counts.csv").write_text(text, encoding="utf-8", newline="")
        if labels:
            (tmp_path / "labels.csv").write_text(labels, encoding="utf-8")
            options["labels"] = tmp_path / "labels.csv"
        result = qnm_hw.import_counts(tmp_path / "counts.csv", tmp_path / "k.db", **options)
        return result, dict(np.load(qnm_hw.export(result.id, tmp_path / "k.npz", tmp_path / "k.db")))

    return imported


def table_of(pairs, name=str):
    rng = np.random.default_rng(0)
    rows = (f"{name(i)},{name(j)},4000,{rng.binomial(4000, 0.9 * TRUTH[i, j] + 0.05)}\n" for i, j in pairs)
    return "i,j,shots,successes\n" + "".join(rows)


def in_cells(form, column="counts"):
    rows = ((0, 0, 980), (0, 1, 700), (1, 1, 960))
    return f"i,j,shots,{column}\n" + "".join(
        f'{i},{j},1000,"{form.format(n, 1000 - n)}"\n' for i, j, n in rows
    )


def labels_of(samples, name=str):
    return "sample,label\n" + "".join(f"{name(k)},{np.sin(ANGLES[k])}\n" for k in samples)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffRun of 3 May\r\n\r\n I ;J;Shots ;SUCCESSES\r\n"
        "1;1;1000;980\r\n;;;\r\n2;1;1000,0;700\r\n2;2;1000;960\r\n",
        "i,j,shots,successes\nb,b,1000,980\nb,a,400,300\na,b,600,400\na,a,1000,960\n",
        "i,j,00,01,10,11\n0,0,980,20,,\n0,1,700,100,100,100\n1,1,960,0,0,40\n",
        "row,col,n00,shots\n0,0,980,1000\n0,1,700,1000\n1,1,960,1000\n",
        "i,j,bitstring,count\n0,0,0,980\n0,0,10,20\n0,1,00,700\n0,1,1,300\n1,1,00,960\n1,1,11,40\n",
        """i,j,counts\n0,0,"{'00': 980, '10': 20}"\n0,1,"{""0 0"": 700, ""0 1"": 300}"\n"""
        """1,1,"{'00': 960, '11': 40}"\n""",
        in_cells("{{'0x0': {}, '0x3': {}}}"),
        in_cells("Counter({{0: {}, 2: {}}})"),
        in_cells("{{np.str_('00'): np.int64({}), np.str_('01'): np.int64({})}}"),
        in_cells("{{'00': tensor({}, requires_grad=True), '01': array({})}}"),
        in_cells("{{'00': 0.{}, '01': 0.{:03}}}"),
        in_cells("[0.{} 0. 0.{:03} 0.]", "probs"),
        "i,j,shots,fidelity\n0,0,1000,0.98\n0,1,1000,0.7\n1,1,1000,0.96\n",
        "i,j,shots,0,1\n0,0,1000,0.98,0.02\n0,1,1000,0.7,0.3\n1,1,1000,0.96,0.04\n",
    ],
)
def test_every_form_gives_the_same_overlaps_and_errors(load, text):
    result, exported = load(text)
    assert exported["gram_raw"] == pytest.approx(np.array(CLEAN_GRAM))
    assert exported["stderr_raw"][0, 1] == pytest.approx((0.7 * 0.3 / 1000) ** 0.5, rel=0.01)
    assert result.info.executions == 3000 and result.overlaps[0]["gram_rmse"] is None


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    st.sampled_from([("inversion", 3), ("swap", 1), ("ancilla", 1), ("bell", 2), ("bell", 4)]),
    st.integers(0, 999),
)
def test_bit_strings_are_read_as_a_run_reads_its_own(tmp_path_factory, case, seed):
    test, bits = case
    counts = np.random.default_rng(seed).integers(1, 100, 2**bits)
    text = "i,j,bitstring,count\n" + "".join(f"0,1,{k:0{bits}b},{n}\n" for k, n in enumerate(counts))
    (path := tmp_path_factory.mktemp("bits") / "counts.csv").write_text(text)
    read = read_outcomes(Pairs.of(read_table(path)), OVERLAP_TESTS[test], None, "off")
    assert read.counts.sum(axis=0) @ OVERLAP_TESTS[test].worth == counts @ OVERLAP_TESTS[test].observable(
        bits
    )


@pytest.mark.parametrize("test", ["swap", "ancilla", "bell"])
def test_successes_of_the_other_tests(load, test):
    assert load(CLEAN, overlap=test)[1]["gram_raw"] == pytest.approx(2 * np.array(CLEAN_GRAM) - 1)


def test_imported_counts_are_denoised_trained_on_and_reported(load, tmp_path):
    name = "<b>s{}".format
    text = table_of(zip(*np.triu_indices(30), strict=True), name)
    result, exported = load(text, labels_of(range(29, -1, -1), name), qubits=1)
    assert exported["label"] == pytest.approx(np.sin(ANGLES))
    assert (
        np.abs(exported["gram_raw_denoised"] - TRUTH).max()
        < 0.015
        < np.abs(exported["gram_raw"] - TRUTH).mean()
    )
    assert result.recommended["r2"] > 0.99
    assert qnm_hw.compare("last", db=tmp_path / "k.db").as_json()["results"] == result.results
    qnm_hw.write_report("last", tmp_path / "page.html", db=tmp_path / "k.db")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "imported" in page and "(simulated)" not in page and "<b>s1" not in page


def test_importing_again_doubles_nothing(load, tmp_path):
    first = load(CLEAN)[0]
    assert load(CLEAN.replace("\n", "\r\n"))[0].id == first.id
    labelled, exported = load(CLEAN, "label\n4\n5\n")
    assert labelled.id != first.id and exported["label"].tolist() == [4, 5]
    assert labelled.info.executions == 3000
    assert query(tmp_path / "k.db", "SELECT count(*) FROM measurements") == [(1,)]


@pytest.mark.parametrize(
    ("options", "backend", "simulated"),
    [
        ([], "imported", None),
        (["--simulated"], "imported", True),
        (["--device", "ibm_fez"], "imported from ibm_fez", False),
        (["--device", "fake_fez"], "imported from fake_fez", True),
    ],
)
def test_the_origin_is_only_what_the_user_says(tmp_path, capsys, options, backend, simulated):
    (tmp_path / "counts.csv").write_text(CLEAN)
    db = ["--db", tmp_path / "k.db"]
    document = json.loads(command(capsys, "import", tmp_path / "counts.csv", *options, *db, "--json")[1])
    assert (document["backend"], document["simulated"]) == (backend, simulated)
    assert ("(simulated)" in command(capsys, "runs", *db)[1]) == bool(simulated)
    statuses = [
        command(capsys, *words, *db)[0]
        for words in (["status", "last"], ["replay", "last"], ["predict", "last", 1])
    ]
    assert statuses == [0, 2, 2]


def test_the_inversion_tests_diagonal_may_be_left_out(load, caplog):
    result, exported = load(table_of([(0, 1), (0, 2), (1, 2)]))
    assert (
        exported["gram_raw"].diagonal().tolist() == [1, 1, 1] and not exported["stderr_raw"].diagonal().any()
    )
    assert result.info.executions == 12_000 and "taken as 1" in caplog.text


@pytest.mark.parametrize("labelled", [range(30), [k for k in range(30) if k % 9]])
def test_a_table_of_landmarks_is_completed(load, labelled):
    pairs = sorted({tuple(sorted((i, j))) for i in range(30) for j in (0, 9, 18, 27)}) + [(1, 20), (5, 6)]
    result, exported = load(table_of(pairs), labels_of(labelled), qubits=1, learn=False)
    assert np.abs(exported["gram_raw_denoised"] - TRUTH[np.ix_(labelled, labelled)]).mean() < 0.015
    assert result.completion_check["pairs"] == 2 and result.completion_check["passed"]
    assert result.info.executions == 4000 * len(pairs)


def test_a_mirrored_matrix_is_counted_once(load):
    rows = (f"{i},{j},100,{99 - 9 * abs(i - j)}\n" for i, j in np.ndindex(3, 3))
    assert load("i,j,shots,successes\n" + "".join(rows))[0].info.executions == 600


def test_numbered_outcomes_do_not_pass_for_a_narrow_register(load):
    assert load(in_cells("{{0: {}, 1: {}}}"))[0].id == load(CLEAN)[0].id != load(CLEAN, qubits=1)[0].id


def test_data_frames_and_other_headers_give_the_files_run(load, tmp_path):
    first, _ = load(CLEAN, "sample,label\n0,a\n1,b\n")
    frame = pd.read_csv(tmp_path / "counts.csv").rename(columns={"successes": "All zero"})
    labels = pd.DataFrame({"label": ["b", "a"]}, index=pd.Index([1, 0], name="sample"))
    options = {"labels": labels, "columns": {"successes": "all zero"}}
    assert qnm_hw.import_counts(frame, tmp_path / "k.db", **options).id == first.id
    with pytest.raises(InputError, match="data frame, row 1: 700 successes in 10 shots"):
        qnm_hw.import_counts(frame.assign(shots=[1000, 10, 1000]), tmp_path / "k.db", **options)


@pytest.mark.parametrize(
    "names",
    [
        ["1.1", "1.2", "1.10"],
        ["20270102114000000", "20270102114000001", "20270102114000002"],
        ["1", "01", "001"],
    ],
)
def test_names_that_are_one_number_stay_apart(load, names):
    _, exported = load(
        table_of(zip(*np.triu_indices(3), strict=True), names.__getitem__),
        labels_of([2, 0, 1], names.__getitem__),
    )
    assert exported["sample"].tolist() == names and exported["label"] == pytest.approx(np.sin(ANGLES[:3]))


def test_a_whole_number_is_one_sample_however_it_was_saved(load):
    text = "i,j,shots,successes\n0,0.0,1000,980\n0,1.0,1000,700\n1,1.0,1000,960\n"
    assert load(text)[0].id == load(CLEAN)[0].id


def test_rows_that_differ_in_another_column_are_added_only_on_request(load):
    text = "i,j,job,x_i,shots,successes\n0,1,a,0.1,500,340\n1,0,b,0.2,500,360\n"
    with pytest.raises(InputError, match="--ignore 'job'"):
        load(text)
    assert load(text, ignore=["Job"])[1]["gram_raw"][0, 1] == pytest.approx(0.7)


def test_counts_that_the_first_release_imported_are_recognised(load, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "databases" / "format_0001.db", tmp_path / "k.db")
    (stored,) = query(tmp_path / "k.db", "SELECT id FROM runs WHERE name = 'imported'")
    assert (load("i,j,shots,successes\n0,0,100,97\n0,1,100,60\n1,1,100,98\n")[0].id,) == stored


def test_unlabelled_samples_get_predictions(load):
    labelled = [k for k in range(30) if k not in (7, 20)]
    result, _ = load(table_of(zip(*np.triu_indices(30), strict=True)), labels_of(labelled), qubits=1)
    rows = result.unlabelled.rows
    assert [row["value"] for row in rows] == ["7", "20"]
    assert [row["prediction"] for row in rows] == pytest.approx(np.sin(ANGLES[[7, 20]]), abs=0.02)


@pytest.mark.parametrize(
    ("labels", "classes", "expected"),
    [
        ([7, -1] * 3, None, ["-1", "7"]),
        (["cat", "ant"] * 3, None, ["ant", "cat"]),
        ([7, -1] * 3, False, None),
        ([0.5, 1.5] * 3, None, None),
        ([0.5, 1.5] * 3, True, ["0.5", "1.5"]),
        (range(6), None, None),
    ],
)
def test_classes_are_told_from_amounts(load, labels, classes, expected):
    text = table_of(zip(*np.triu_indices(6), strict=True))
    _, exported = load(text, "\n".join(["label", *map(str, labels)]), classes=classes)
    if expected:
        assert exported["classes"].tolist() == expected
        assert exported["classes"][exported["label"].astype(int)].tolist() == list(map(str, labels))
    else:
        assert "classes" not in exported and exported["label"].tolist() == list(labels)


def wide_shots(samples, shots):
    """Bits of 80 noisy qubits. Samples of two classes differ in a third of them."""
    rng = np.random.default_rng(0)
    for i, j in zip(*np.triu_indices(samples), strict=True):
        yield i, j, rng.random((shots, 80)) < 0.12 + 0.02 * (i != j) + 0.25 * (i % 2 != j % 2)


def test_wide_counts_without_a_plain_signal_train_a_classifier(load):
    rows = (
        f"{i},{j},{flips},{count}\n"
        for i, j, bits in wide_shots(26, 100)
        for flips, count in enumerate(np.bincount(bits.sum(axis=1)))
    )
    text, labels = "i,j,flips,count\n" + "".join(rows), "label\n" + "0\n1\n" * 13
    result, exported = load(text, labels)
    assert result.recommended["accuracy"] == 1 and "no longer their overlaps" in str(result)
    assert exported["gram_raw"].diagonal().min() > 0.98
    plain, exported = load(text, labels, flips="off")
    assert "no signal" in str(plain) and not plain.results and exported["gram_raw_denoised"].max() < 0.05


def test_bit_strings_get_the_tolerance_that_is_asked_for(load):
    pairs = list(wide_shots(2, 50))
    rows = (f"{i},{j},{''.join(map(str, shot.astype(int)))},1\n" for i, j, bits in pairs for shot in bits)
    _, exported = load("i,j,bitstring,count\n" + "".join(rows), flips=10)
    expected = [np.mean(bits.sum(axis=1) <= 10) for _, _, bits in pairs]
    assert exported["gram_raw"][np.triu_indices(2)] == pytest.approx(expected)


@pytest.mark.parametrize(
    "job",
    [
        small_job(overlap="bell", backend="exact"),
        small_job(backend="aer", design="landmarks", data={"samples": 8, "time": [1.0, 2.0]}),
    ],
)
def test_an_export_imports_again_as_the_simulation_that_it_is(load, tmp_path, job):
    db = tmp_path / "first.db"
    run = qnm_hw.run(job, db, learn=False)
    before = np.load(qnm_hw.export(run.id, tmp_path / "first.npz", db))
    text = qnm_hw.export(run.id, tmp_path / "first.csv", db).read_text()
    result, after = load(text)
    assert (result.info.backend, result.info.simulated) == (f"imported from {run.info.backend}", True)
    assert after["label"] == pytest.approx(before["label"])
    assert after["gram_raw"] == pytest.approx(before["gram_raw"], nan_ok=True)
    assert after["gram_raw_denoised"] == pytest.approx(before["gram_raw_denoised"], abs=0.03)
    with pytest.raises(InputError, match="states its own test and origin"):
        load(text, device="ibm_fez")


@pytest.mark.parametrize(
    "pairs", [[(0, 1), (0, 2), (1, 2)], [(i, j) for i in (0, 9) for j in range(i // 9, 12)]]
)
def test_an_imports_export_holds_the_same_counts(load, tmp_path, pairs):
    first, _ = load(table_of(pairs), qubits=1)
    again, _ = load(qnm_hw.export(first.id, tmp_path / "again.csv", tmp_path / "k.db").read_text())
    assert again.id == first.id


FULL = list(zip(*np.triu_indices(8), strict=True))
MISNUMBERED = "i,j,shots,successes\n" + "".join(
    f"{i},{j},1000,{900 - 600 * j}\n" for i, j in np.ndindex(6, 2)
)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (CLEAN.replace("700", "1700"), {}, "line 3: 1700 successes in 1000 shots"),
        (CLEAN.replace("700", "-7"), {}, "line 3: successes is -7"),
        (CLEAN.replace("700", "0.7"), {}, "line 3: successes is 0.7"),
        (CLEAN.replace("1000,700", "0,0"), {}, "line 3: the pair has no shots"),
        (CLEAN.replace("0,1,", "0,,"), {}, "line 3: a sample is not named"),
        (CLEAN.replace("i,j", "x,y"), {}, "columns i and j"),
        (CLEAN.replace("successes", "value"), {}, "has no counts"),
        (CLEAN.replace("successes", "overlap"), {}, "line 2: overlap is 980"),
        ("i,j,overlap\n0,1,0.5\n", {}, "give --shots"),
        (CLEAN, {"shots": 10}, "its own shots"),
        (CLEAN, {"columns": {"sucesses": "i"}}, "Did you mean 'successes'"),
        ('i,j,shots,counts\n0,1,9,"{0: 1.1, 1: -0.1}"\n', {}, "line 2: 1.1 is neither a count nor"),
        ('i,j,shots,counts\n0,1,100,"{0: 0.5, 1: 0.2}"\n', {}, "add up to 70"),
        ('i,j,counts\n0,1,"{0: 5, 3: 2}"\n', {"overlap": "bell"}, "--qubits"),
        (CLEAN.replace("0,0,1000,980\n", ""), {}, r"such as \(0, 0\). Give all of them or none"),
        (table_of([(0, 1)]), {"overlap": "bell"}, "purity"),
        (table_of(FULL[:9] + FULL[10:]), {}, r"lacks 1 of their pairs, such as \(1, 2\)"),
        (table_of(p for p in FULL if p not in [(2, 3), (4, 5), (6, 7)]), {}, "lacks 3 of their pairs"),
        (table_of([(i, j) for i in range(6) for j in (8, 9)]), {}, "and with each other"),
        (table_of(FULL).replace("\n0,0,", "\nO,0,"), {}, r"such as \(O, 1\)"),
        (MISNUMBERED, {}, "names of their own"),
        ("i,j,scale,shots,successes\n0,1,1,9,8\n1,0,3,9,7\n", {}, "line 3: .* scale '3' here and '1' above"),
        ("i,j,shots,00,11\n0,1,10,4,4\n", {}, "line 2: the counts add up to 8"),
        ("i,j,bitstring,count\n0,1,0xg,4\n", {}, "line 2: '0xg' is not a string of bits"),
        ("i,j,bitstring,count\n0,1,1,4\n0,1,11,4\n", {"overlap": "bell"}, "--qubits"),
        ("i,j,00,11\n0,1,4,4\n", {"overlap": "swap"}, "measures one qubit"),
        ("i,j,counts\n0,1,40\n", {}, "line 2: '40' is not a dictionary"),
        (CLEAN, {"labels": "sample,label\n1,4\n2,5\n"}, "line 3: counts.csv has no sample '2'"),
        (CLEAN, {"labels": "sample,label\n0,0.4\n1,n/a\n"}, "line 3, column 'label': 'n/a' is not a finite"),
        (CLEAN, {"flips": "on"}, "--flips needs"),
        (CLEAN, {"flips": "some"}, "flips"),
        ("i,j,flips,count\n0,1,0,4\n0,1,5,4\n", {"qubits": 4}, "line 3: 5 flips are more than the 4 qubits"),
        ("i,j,flips,count\n0,1,0,4\n0,1,1,4\n", {"overlap": "swap"}, "only an inversion test"),
        ("i,j,Backend,bits,count\n0,1,a,00,4\n0,1,b,01,4\n", {}, "Backend 'b' here and 'a' above"),
        (CLEAN, {"labels": "sample,label\n0,4\n1,5\n0,6\n"}, "line 4: sample '0' has the label '6' here"),
        (CLEAN, {"labels": "label\n4\n5\n6\n"}, "does not say whose"),
        (CLEAN, {"overlap": "hadamard"}, "overlap: 'hadamard'"),
    ],
)
def test_bad_tables_are_named_and_nothing_is_stored(load, tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        load(text, **options)
    assert not (tmp_path / "k.db").exists()
