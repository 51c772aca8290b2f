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
from store_models import FIXTURES
from test_files import FORMS

import tallybayes as tb
from tallybayes.persistence.archive import _digest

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
    rng, copy = random.Random(0), tmp_path / "m.tb"
    rows = json.loads(path.with_suffix(".json").read_text())["rows"]

    def damage():
        copy.write_bytes(mutated(Path(path).read_bytes(), rng))
        tb.load(copy).predict_proba(rows)

    def forge():
        """With a checksum to match, so that the kernels' own guards are tried."""
        with zipfile.ZipFile(path) as archive:
            header, content = (json.loads(archive.read(name)) for name in ("header.json", "model.json"))
            arrays = [np.load(archive.open(f"{index}.npy")) for index in range(header["arrays"])]
        array = arrays[index := rng.randrange(len(arrays))]
        if rng.random() < 0.5:
            content["fitted"] = tampered(content["fitted"], rng)
        elif array.ndim and array.dtype.kind in "iuf":
            arrays[index] = rng.choice([array[1:], array[..., :1], array.T, array * 99, -array, array.astype(np.int8)])
        body = json.dumps(content).encode()
        with zipfile.ZipFile(copy, "w") as archive:
            archive.writestr("header.json", json.dumps(header | {"sha256": _digest(body, arrays)}))
            archive.writestr("model.json", body)
            for index, array in enumerate(arrays):
                with archive.open(f"{index}.npy", "w") as member:
                    np.save(member, array)
        tb.load(copy).predict_proba(rows)

    assert n_refusals([damage, forge] * 30) > 20
