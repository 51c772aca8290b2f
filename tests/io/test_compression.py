"""A compressed table is read, or the reason why it cannot be is named."""

import zipfile
from compression import zstd

import pytest

import tallybayes as tb


def test_zstd_is_read_and_its_damage_named(tmp_path):
    (path := tmp_path / "t.tsv.zst").write_bytes(packed := zstd.compress(b"a\tb\n" + b"1,5\tx\n" * 99))
    assert tb.read_table(path).collect().rows() == [(1.5, "x")] * 99
    path.write_bytes(b"\x50\x2a\x4d\x18\4\0\0\0skip" + packed)
    assert tb.read_table(path).collect().height == 99
    for damaged in (packed[:-3], packed[:5] + bytes(20)):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="Cannot read"):
            tb.read_table(path).collect()


def test_deflate64_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", "a,b\n1,2\n")
        archive.getinfo("t.csv").compress_type = 9
    with pytest.raises(ValueError, match=r"Deflate64.* Unpack it"):
        tb.read_table(tmp_path / "t.zip")
