"""Input past a limit is refused under a memory cap, and damaged input gets an error, never a crash."""

import gzip
import json
import random
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import tallybayes as tb
from tests.support.model_files import FIXTURES, forged, load
from tests.support.saved_tables import FORMS

CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
from tallybayes.cli.app import main
main()
"""


def write_endless_cell(path):
    path.write_bytes(gzip.compress(b"x,y\n") + gzip.compress(b"a" * 2**24) * 256)


def write_model_bomb(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.json", "{}")
        archive.filelist[0].file_size = 2**40


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
@pytest.mark.parametrize(
    ("write", "command", "message"),
    [
        (lambda path: path.write_text((",".join(map(str, range(30_000))) + "\n") * 3), "train", "30,000 columns"),
        (
            lambda path: path.write_text("x,y\n" + "".join(f"1,c{n}\n" for n in range(30_000))),
            "train",
            "30,000 different",
        ),
        (write_endless_cell, "train", "a line is longer"),
        (write_model_bomb, "inspect", "unpacks to more"),
    ],
)
def test_past_a_limit(write, command, message, tmp_path):
    write(tmp_path / "input")
    options = ["--target", "y"] if command == "train" else []
    result = subprocess.run(
        [sys.executable, "-c", CAPPED, command, "input", *options], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 1
    assert message in result.stderr
    assert "limit" in result.stderr


def mutated(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content))
        content[at : at + rng.choice([0, 1, 1, 9])] = rng.choice(
            [b"", b'"', b"'", b",", b"\n", b"{", b"\\", b"\0", rng.randbytes(1)]
        )
    return bytes(content)


def n_refusals(attempts):
    """Any exception but a ValueError fails the test."""
    count = 0
    for attempt in attempts:
        try:
            attempt()
        except ValueError:
            count += 1
    return count


ARFF = b"@relation r\n@attribute a numeric\n@attribute b {x,'y z'}\n@attribute c date\n"
ARFF += b"@data\n1,x,2024-01-02\n{0 2,1 'y z',2 ?}\n"


@pytest.mark.parametrize("name", ["t.arff", "german.csv", "titled.csv", "packed.CSV.gz", "lines.jsonl"])
def test_damaged_tables(name, tmp_path):
    rng, path = random.Random(0), tmp_path / name

    def attempt():
        path.write_bytes(mutated(FORMS.get(name, ARFF), rng))
        tb.read_table(path).collect()

    assert n_refusals([attempt] * 80) > 0


def tampered(value, rng):
    """One leaf of some JSON changed."""
    if isinstance(value, dict | list) and value and rng.random() < 0.95:
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = tampered(value[key], rng)
        return value
    return rng.choice(
        [None, -1, 0, 3, 10**9, 1e308, "x", [], [1, 2], {"array": rng.randrange(4)}, {"range": [0, 9, 1]}]
    )


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("v1/*.tb")), ids=lambda path: path.stem)
@pytest.mark.filterwarnings("ignore")
def test_damaged_and_forged_models(path, tmp_path):
    rng, copy = random.Random(0), tmp_path / path.name
    rows = json.loads(path.with_suffix(".json").read_text())["rows"]

    def damage():
        copy.write_bytes(mutated(Path(path).read_bytes(), rng))
        load(copy).predict_proba(rows)

    def tamper(body, arrays):
        content, array = json.loads(body), arrays[index := rng.randrange(len(arrays))]
        if rng.random() < 0.5:
            content["fitted"] = tampered(content["fitted"], rng)
        elif array.ndim and array.dtype.kind in "iuf":
            arrays[index] = rng.choice([array[1:], array[..., :1], array.T, array * 99, -array, array.astype(np.int8)])
        return json.dumps(content).encode()

    def forge():
        """With a checksum to match, so that the kernels' own guards are tried."""
        copy.write_bytes(path.read_bytes())
        forged(copy, tamper)
        try:
            model = load(copy)
        except tb.ModelFileError as error:
            if "checksum" in str(error):
                pytest.fail("the forgery was caught by its checksum")
            raise
        assert not np.isnan(model.predict_proba(rows)).any()

    assert n_refusals([damage] * 30) > 20
    # Some forgeries are other valid models. The rest get past the checksum, so only the later guards can refuse them.
    assert n_refusals([forge] * 30) >= 8


@pytest.mark.parametrize("model", [tb.CategoricalNB(), tb.TextNB("multinomial")], ids=str)
def test_the_class_limit_holds_over_batches_and_merges(model):
    X = {"x": ["a"] * 6000}
    other = model.fit(X, range(6000)).fit_shard(X, range(6000, 12_000))
    for grow in (lambda: model.partial_fit(X, range(6000, 12_000)), lambda: model.merge(other)):
        with pytest.raises(ValueError, match="12,000 different labels, and the limit is 10,000"):
            grow()
    assert len(model.classes_) == 6000


def test_the_table_limit_holds_when_classes_come_later():
    model = tb.CategoricalNB().fit(np.arange(20_000)[:, None], np.zeros(20_000))
    with pytest.raises(ValueError, match="limit is 1 GiB"):
        model.partial_fit(np.zeros((9000, 1)), np.arange(9000))
