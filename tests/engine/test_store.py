import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from simstudy.core.result import Rows, join_rows
from simstudy.engine.jobs import Effort
from simstudy.engine.row_files import encode
from simstudy.engine.store import FolderStore, Store
from simstudy.engine.tasks import Chunk, Parcel


def numbered(start, stop, outputs):
    values = np.arange(start * outputs, stop * outputs, dtype=float).reshape(-1, outputs)
    return Rows(values.shape, {"pvalue": values})


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 12)), max_size=6), st.integers(1, 50))
def test_stored_and_missing_replicates_make_up_the_whole(runs, count):
    store = Store()
    for start, length in runs:
        chunk = Chunk("a", start, start + length, 1, Effort())
        store.add(Parcel([chunk], [numbered(start, start + length, 1)], []))
    held = {r for start, length in runs for r in range(start, start + length) if r < count}
    read = [value for rows in store.windows("a", count) for value in rows["pvalue"].ravel()]
    assert read == sorted(held)
    missing = [r for run in store.missing("a", count) for r in range(*run)]
    assert missing == sorted(set(range(count)) - held)


def test_files_give_back_rows_across_row_groups_and_windows(tmp_path):
    small = numbered(0, 3, 2).failing(np.eye(3, 2, dtype=bool), "why")
    parts = [small, numbered(0, 30_000, 7), numbered(30_000, 41_000, 7)]
    spans = [("a", 0, 3, 2), ("b", 0, 30_000, 7), ("b", 30_000, 41_000, 7)]
    chunks = [Chunk(*span, Effort()) for span in spans]
    writer = FolderStore(tmp_path, writing=True)
    writer.add(Parcel(chunks, encode(chunks, parts), []))
    writer.close()
    store = FolderStore(tmp_path, writing=False)
    windows = list(store.windows("b", 40_000))
    assert [len(rows) for rows in windows] == [18_724, 18_724, 2552]
    np.testing.assert_array_equal(join_rows(windows)["pvalue"], numbered(0, 40_000, 7)["pvalue"])
    assert all(rows.errors is None for rows in windows)
    assert next(store.windows("a", 3)).errors.tolist() == small.errors.tolist()
