import base64
import io
import json
import zipfile
import zlib

import numpy as np
import pandas as pd
import pytest
from ibm_quantum_schemas.executor import version_1_1, version_2_0
from qiskit import ClassicalRegister, QuantumCircuit, transpile
from qiskit.circuit import Parameter
from qiskit.primitives import BitArray, DataBin, PrimitiveResult, SamplerPubResult, StatevectorSampler
from qiskit_aer.primitives import SamplerV2 as AerSampler
from qiskit_ibm_runtime import QiskitRuntimeService, RuntimeEncoder
from qiskit_ibm_runtime.executor_sampler import Sampler

import qnm_hw
from qnm_hw import InputError, QnmError
from tests.stand_in.service import INSTANCES
from tests.support import command

UPPER = np.triu_indices(3)
ANGLES = np.array([0.0, 0.9, 2.0])
DIFFERENCES = (ANGLES[UPPER[0]] - ANGLES[UPPER[1]])[:, None]


def circuit():
    test = QuantumCircuit(2)
    test.ry(Parameter("a"), 0)
    test.measure_all()
    return test


def zeros(bits):
    """The share of shots that read all zeros, as Qiskit counts them."""
    return (bits.bitcount() == 0).mean(axis=-1).ravel()


def saved(result):
    return json.dumps(result, cls=RuntimeEncoder)


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return file.getvalue()


RESULT = StatevectorSampler(seed=1).run([(circuit(), DIFFERENCES)], shots=200).result()
TEXT, SHARES = saved(RESULT), zeros(RESULT[0].data.meas)


@pytest.fixture
def load(tmp_path):
    def imported(content=None, **options):
        path = None if content is None else tmp_path / "download"
        if path:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        result = qnm_hw.import_counts(path, tmp_path / "k.db", **options)
        return result.info, np.load(qnm_hw.export(result.id, tmp_path / "k.npz", tmp_path / "k.db"))[
            "gram_raw"
        ]

    return imported


def test_a_result_gives_one_run_however_it_is_packed_and_ordered(load):
    info, gram = load(TEXT, order="upper")
    assert gram[UPPER] == pytest.approx(SHARES) and info.simulated is None
    apart = PrimitiveResult([SamplerPubResult(DataBin(c=RESULT[0].data.meas[k])) for k in range(6)])
    assert load(zipped({"w/job-a-result.json": saved(apart)}), order="upper")[0].id == info.id
    pairs = pd.DataFrame({"circuit": range(6), "i": UPPER[1], "j": UPPER[0]})[::-1]
    assert load(TEXT, pairs=pairs)[0].id == info.id
    two_jobs = zipped({"job-a-result.json": TEXT, "job-b-result.json": saved(apart)})
    assert load(two_jobs, pairs=pairs.assign(job=list("ababba")))[0].id == info.id
    assert load(TEXT, order="strict")[1][np.triu_indices(4, 1)] == pytest.approx(SHARES)
    assert load(TEXT, pairs=pairs[pairs.j == 1].query("i == 2"))[1][0, 1] == pytest.approx(SHARES[4])


@pytest.mark.parametrize("bits", [2, 18, 70])
@pytest.mark.parametrize("schema", [None, version_1_1, version_2_0])
def test_bits_keep_their_places(load, schema, bits):
    rng = np.random.default_rng(bits)
    shots, flips = rng.random((3, 50, bits)) < 0.3, rng.random((3, 1, bits)) < 0.5
    if schema:
        tensor = (
            schema.QuantumProgramResultItemModel.model_fields["results"].annotation.__args__[1].from_numpy
        )
        item = {"results": {"c": tensor(shots ^ flips), "measurement_flips.c": tensor(flips)}, "metadata": {}}
        text = schema.QuantumProgramResultModel(data=[item], metadata={"chunk_timing": []}).model_dump_json()
    else:
        array = BitArray.from_bool_array(shots, order="little")
        text = saved(PrimitiveResult([SamplerPubResult(DataBin(c=array, shape=(3,)))]))
    pairs = pd.DataFrame({"circuit": [0, 1, 2], "i": [0, 0, 1], "j": [0, 1, 1]})
    parity = (shots[..., : bits // 2] & shots[..., bits // 2 :]).sum(axis=-1) % 2
    gram = load(text, pairs=pairs, overlap="bell")[1]
    assert gram[np.triu_indices(2)] == pytest.approx(1 - 2 * parity.mean(axis=1))


def test_the_origin_comes_from_the_download_and_a_simulation_stays_one(load):
    def download(backend):
        return zipped({"job-a-result.json": TEXT, "job-a-info.json": json.dumps({"backend": backend})})

    info, _ = load(download("ibm_fez"), order="upper")
    assert (info.backend, info.simulated) == ("imported from ibm_fez", False)
    assert load(download("ibmq_qasm_simulator"), order="upper")[0].simulated
    with pytest.raises(InputError, match="comes from ibm_fez, not ibm_torino"):
        load(download("ibm_fez"), order="upper", device="ibm_torino")
    with pytest.raises(InputError, match="random bits"):
        load(download("mock_fez"), order="upper")
    from_aer = saved(AerSampler(seed=1).run([(circuit(), DIFFERENCES)], shots=50).result())
    assert load(from_aer, order="upper", device="ibm_fez")[0].simulated


def with_array(array):
    np.save(file := io.BytesIO(), array)
    document = json.loads(TEXT)
    field = document["__value__"]["pub_results"][0]["__value__"]["data"]["__value__"]["fields"]["meas"]
    field["__value__"]["array"]["__value__"] = base64.b64encode(zlib.compress(file.getvalue())).decode()
    return json.dumps(document)


def with_two_registers():
    test = circuit()
    test.add_register(ClassicalRegister(1, "spare"))
    return saved(StatevectorSampler(seed=1).run([(test, DIFFERENCES)], shots=200).result())


def test_only_the_named_register_is_read_and_no_object_is_built(load):
    assert load(with_two_registers(), order="upper", register="meas")[1][UPPER] == pytest.approx(SHARES)
    document = json.loads(TEXT)
    # The client's decoder would import this module, and fail.
    module = "qiskit.quantum_info.operators.absent"
    document["__value__"]["metadata"] = {
        "__type__": "settings",
        "__module__": module,
        "__class__": "A",
        "__value__": {},
    }
    assert load(json.dumps(document), order="upper")[1][UPPER] == pytest.approx(SHARES)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (TEXT, {"order": None}, "does not say which two samples"),
        (TEXT, {"shots": 5}, "Leave out --shots"),
        (TEXT[:-40], {}, "is damaged"),
        (zipped({"job-a-result.json": TEXT})[:-30], {}, "is damaged"),
        (zipped({"job-a-result.json": TEXT, "job-b-result.json": TEXT}), {}, "has the jobs a, b"),
        (zipped({"notes.txt": ""}), {}, "no file that ends in -result.json"),
        (zipped({"xl/workbook.xml": ""}), {}, "is an Excel workbook"),
        ('{"id": "a", "backend": "ibm_fez"}', {}, "not the result of a Sampler"),
        (with_array(np.array([[None]])), {}, "does not hold 2 bits"),
        (with_array(np.zeros((5, 9, 1), np.uint8)), {}, "5 circuits, which make no triangle"),
        (with_array(np.zeros((6, 6, 9, 1), np.uint8)), {}, "several axes"),
        (with_two_registers(), {}, "--register"),
        (TEXT, {"order": None, "pairs": pd.DataFrame({"circuit": [6], "i": 0, "j": 1})}, "count from 0"),
        (TEXT, {"order": None, "pairs": pd.DataFrame({"circuit": [1, 1], "i": 0, "j": 1})}, "listed twice"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_bad_results_are_named_and_nothing_is_stored(load, tmp_path, content, options, message):
    with pytest.raises(InputError, match=message):
        load(content, **{"order": "upper", **options})
    assert not (tmp_path / "k.db").exists()


@pytest.mark.parametrize("twirled", [False, True])
def test_a_job_is_fetched_by_its_id(ibm, load, capsys, tmp_path, twirled):
    instance = INSTANCES["second"] if twirled else None
    backend = QiskitRuntimeService(instance=instance).backend("ibm_manila")
    sampler = Sampler(backend)
    sampler.options.twirling.enable_measure = twirled
    job = sampler.run([(transpile(circuit(), backend, seed_transpiler=1), DIFFERENCES)], shots=128)
    with pytest.raises(QnmError, match="is queued"):
        load(job=job.job_id(), order="upper", instance=instance)
    ibm.clock.sleep(5)
    ibm.read_faults.append("502")
    info, gram = load(job=job.job_id(), order="upper", instance=instance)
    assert gram[UPPER] == pytest.approx(zeros(job.result()[0].data.meas)) and gram[0, 0] > 0.8
    assert (info.backend, info.simulated, len(ibm.jobs)) == ("imported from ibm_manila", False, 1)
    status, _, error = command(
        capsys, "import", "--job", "absent", "--order", "upper", "--db", tmp_path / "k.db"
    )
    assert status == 2 and "--instance" in error
