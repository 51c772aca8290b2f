"""These helpers open the stored models, and copy, read and forge saved ones."""

import json
import pickle
import zipfile

import numpy as np

import tallybayes as tb
from tallybayes.persistence.archive import _digest
from tests.support.paths import ROOT

FIXTURES = ROOT / "tests" / "models"


def letters(text):
    """A tokenizer of the user's own."""
    return [f"<{letter}>" for letter in text.replace(" ", "")]


def load(path):
    return tb.load(path, tokenizer=letters if "tokenizer" in path.stem else None)


def forged(path, change):
    """Rewrite a file's JSON and arrays, with a checksum to match."""
    with zipfile.ZipFile(path) as archive:
        header, body = json.loads(archive.read("header.json")), archive.read("model.json")
        arrays = [np.load(archive.open(f"{index}.npy")) for index in range(header["arrays"])]
    body = change(body, arrays) or body
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("header.json", json.dumps(header | {"sha256": _digest(body, arrays)}))
        archive.writestr("model.json", body)
        for index, array in enumerate(arrays):
            with archive.open(f"{index}.npy", "w") as member:
                np.save(member, array)
    return path


def stored_bytes(model, path):
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


def without_rows(model):
    return pickle.loads(pickle.dumps(model))
