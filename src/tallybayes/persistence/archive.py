"""The model file: a zip of JSON and .npy arrays, without pickle. See docs/model-format.md."""

import hashlib
import importlib
import json
import pkgutil
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tallybayes import models
from tallybayes.base.arrays import Array
from tallybayes.base.limits import MAX_UNPACKED_BYTES
from tallybayes.io.atomic import PathLike, is_stream, open_replacement, write_lock
from tallybayes.models.fitted import Fitted
from tallybayes.persistence.checks import check_fitted, is_same_tokenizer, tokenizer_fingerprint
from tallybayes.persistence.codec import ModelFileError, Recipe, Tokenize, from_plain, function_name, to_plain
from tallybayes.persistence.journal import Journal, JournalMark, find_journal, write_journal
from tallybayes.persistence.migrations import VERSION, migrate
from tallybayes.sources.kept import KeptRows

FORMAT = "tallybayes"


class SavedModel(NamedTuple):
    """The contents of a model file and its journal. With `has_lost_journal`, the journal was named but not found."""

    recipe: Recipe
    fitted: Fitted
    kept: KeptRows | None = None
    has_lost_journal: bool = False


def write_model(path: PathLike, saved: SavedModel, like: PathLike | None = None) -> None:
    """Write a model file, and a journal if there are kept rows. A new file has the owner and mode of `like`."""
    arrays: list[Array] = []
    content = {"recipe": to_plain(saved.recipe, arrays), "fitted": to_plain(saved.fitted, arrays)}
    if tokenizer := saved.recipe.tokenizer():
        content["tokenizer_fingerprint"] = tokenizer_fingerprint(tokenizer, saved.fitted)
    kept = None if is_stream(path) else saved.kept
    if kept:
        content["kept"] = to_plain(kept.progress, arrays)
    body = json.dumps(content).encode()
    header = {"format": FORMAT, "version": VERSION, "arrays": len(arrays), "sha256": _digest(body, arrays)}
    if is_stream(path):
        _write_archive(path, header, body, arrays, like)
        return
    with write_lock(path), write_journal(path, _read_journal_mark(path), kept, like) as mark:
        _write_archive(path, header | ({"journal": mark._asdict()} if mark else {}), body, arrays, like)


def _read_journal_mark(path: PathLike) -> JournalMark | None:
    """Return the mark of the journal that a model file names, or None if there is no such file or mark."""
    with suppress(OSError, zipfile.BadZipFile, KeyError, TypeError, ValueError), zipfile.ZipFile(path) as archive:
        return JournalMark(**json.loads(archive.read("header.json"))["journal"])
    return None


def _write_archive(path: PathLike, header: object, body: bytes, arrays: list[Array], like: PathLike | None) -> None:
    """Write a model file's zip archive: its JSON and its arrays."""
    with open_replacement(path, like=like) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo("header.json"), json.dumps(header))
        archive.writestr(zipfile.ZipInfo("model.json"), body)
        for index, array in enumerate(arrays):
            entry = zipfile.ZipInfo(f"{index}.npy")
            if array.size > 1024 and 2 * np.count_nonzero(array) < array.size:  # deep tables are mostly zeros
                entry.compress_type = zipfile.ZIP_DEFLATED
            with archive.open(entry, "w", force_zip64=True) as member:
                np.save(member, np.asarray(array, order="C"), allow_pickle=False)


def read_model(path: PathLike, tokenizer: Tokenize | None = None, *, with_journal: bool = False) -> SavedModel:
    """Read and check a model file, and perhaps its journal. Raise a ModelFileError if it cannot be used."""
    for module in pkgutil.walk_packages(models.__path__, f"{models.__name__}."):
        importlib.import_module(module.name)  # each registers its records
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_archive(archive, tokenizer, path if with_journal else None)
        except ModelFileError as error:
            raise ModelFileError(f"{path} {error}") from None
        except Exception as error:  # damage can surface in zipfile, json, numpy or any record
            raise ModelFileError(
                f"{path} is not a tallybayes model, or it is truncated or damaged ({error}). "
                "Restore it from a copy, or train again."
            ) from error


def _read_archive(archive: zipfile.ZipFile, tokenizer: Tokenize | None, path: PathLike | None) -> SavedModel:
    """Read a model from an open zip file. Read its journal too, if the model's `path` is given.

    The message of a ModelFileError lacks its subject, the path, which the caller adds.
    """
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise ModelFileError(f"unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**30} GiB.")
    header = json.loads(archive.read("header.json"))
    if header["format"] != FORMAT or header["version"] < 1:
        raise ValueError("its header names another format")
    if header["version"] > VERSION:
        raise ModelFileError(
            f"has format version {header['version']}, which is newer than this release reads ({VERSION}). "
            "Upgrade tallybayes."
        )
    body = archive.read("model.json")
    arrays = [np.load(archive.open(f"{index}.npy"), allow_pickle=False) for index in range(header["arrays"])]
    if _digest(body, arrays) != header["sha256"]:
        raise ModelFileError("was altered after it was saved: its checksum is wrong. Restore it, or train again.")

    content = migrate(json.loads(body), header["version"])
    names: list[str] = []  # of the functions that the file asks for

    def find_function(name: str) -> Tokenize:
        if not callable(tokenizer):
            raise ModelFileError(
                f"needs the tokenizer that it was trained with, {name}: use tallybayes.load(path, tokenizer=...)."
            )
        names.append(name)
        return tokenizer

    recipe, fitted = (from_plain(content[key], arrays, find_function) for key in ("recipe", "fitted"))
    if not (isinstance(recipe, Recipe) and isinstance(fitted, Fitted)):
        raise ValueError("it holds other records")
    check_fitted(fitted)
    fingerprint = content.get("tokenizer_fingerprint")
    if names and tokenizer is not None and not is_same_tokenizer(tokenizer, fitted, names[0], fingerprint):
        raise ModelFileError(
            f"was trained with the tokenizer {names[0]}, and {function_name(tokenizer)} splits text differently. "
            "Pass the one that it was trained with."
        )
    if path is None or "journal" not in header:
        return SavedModel(recipe, fitted)
    if not (found := find_journal(path, mark := JournalMark(**header["journal"]))):
        return SavedModel(recipe, fitted, has_lost_journal=True)
    journal = Journal(found.content, mark, fitted.schema.columns, find_function)
    return SavedModel(recipe, fitted, KeptRows(from_plain(content["kept"], arrays, find_function), journal))


def _digest(body: bytes, arrays: list[Array]) -> str:
    """Return the SHA-256 checksum of a model's JSON and arrays."""
    digest = hashlib.sha256(body)
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
