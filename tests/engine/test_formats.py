"""Folders that earlier releases wrote."""

import shutil
import zlib

import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import run_here

import simstudy
from simstudy.core.result import STORED
from simstudy.engine.store import FORMAT


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_an_earlier_format_opens_whole(reference, name):
    results = simstudy.load_results(reference / name)
    expected = pd.read_csv(reference / name / "summary.csv").dropna(axis=1, how="all")
    for summary in (results.summary(), results.summary(measures="all")):
        pd.testing.assert_frame_equal(summary[expected.columns], expected, check_dtype=False)
    assert results.replicates()["statistic"].isna().all()


@pytest.mark.parametrize("name", ["format-1", "format-2"])
def test_an_earlier_format_extends_and_loses_nothing(reference, name, tmp_path):
    shutil.copytree(reference / name / "store", tmp_path / "store")
    before = simstudy.load_results(tmp_path).replicates()
    rows = run_here("linear(effect=0.3, signals=2)", "gcm", 60, 70, tmp_path).replicates()
    assert len(rows) == rows["statistic"].count() == 140
    assert (tmp_path / "store/format").read_text() == f"{FORMAT}\n"
    pd.testing.assert_frame_equal(
        simstudy.load_results(tmp_path / "earlier/1").replicates(), before
    )


def test_files_of_format_2_serve_beside_new_ones(tmp_path):
    run_here("linear(signals=1)", "gcm", 60, 20, tmp_path / "first")
    shutil.move(tmp_path / "first/store", tmp_path)  # a file that has been read must not change
    for path in tmp_path.glob("store/rows/*.parquet"):
        chunks, table = pq.read_metadata(path).metadata[b"chunks"], pq.read_table(path)
        table = table.select([*STORED, "error"]).replace_schema_metadata()
        with pq.ParquetWriter(path, table.schema, store_schema=False) as writer:
            writer.write_table(table)
            writer.add_key_value_metadata({"chunks": chunks, "crc": f"{zlib.crc32(chunks):08x}"})
    (tmp_path / "store/format").write_text("2\n")
    rows = run_here("linear(signals=1)", "gcm", 60, 50, tmp_path).replicates()
    assert (rows["pvalue"].count(), rows["statistic"].count()) == (50, 30)


def test_a_damaged_name_of_a_further_column_is_noticed(tmp_path):
    run_here("linear(signals=1)", "gcm", 60, 20, tmp_path)
    for path in tmp_path.glob("store/rows/*.parquet"):
        path.write_bytes(path.read_bytes().replace(b"statistic", b"statistik"))
    assert simstudy.load_results(tmp_path).replicates().empty
