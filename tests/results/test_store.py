import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gwsieve.atomic import atomic_write
from gwsieve.results import store
from gwsieve.results.schema import FORMAT_VERSION


def rows(chromosomes, trait="y"):
    n = len(chromosomes)
    return pa.table(
        {
            "phenotype": pa.repeat(trait, n),
            "chromosome": pa.array(chromosomes).cast(pa.string()),
            "position": np.arange(n, dtype=np.int32),
            "p_value": np.random.default_rng(0).random(n),
        }
    )


def write(path, *traits, block=1000):
    blocks = [[table[i : i + block] for i in range(0, len(table), block)] for table in traits]
    store.write_results(path, traits[0].schema, blocks, {"seed": 3})
    return pq.ParquetFile(path)


def ranges(file, column):
    index = file.schema_arrow.get_field_index(column)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    return [(s.min, s.max) for s in (group.column(index).statistics for group in groups)]


def test_groups_hold_one_trait_and_one_chromosome(tmp_path):
    chromosomes = np.repeat(np.arange(1, 24), [140_000, 5, *[700] * 21])
    traits = rows(chromosomes, "b"), rows(chromosomes, "a")
    file = write(tmp_path / "r.parquet", *traits)
    assert file.read().equals(pa.concat_tables(traits))
    assert all(low == high for low, high in ranges(file, "chromosome") + ranges(file, "phenotype"))
    assert file.num_row_groups == 2 * 24
    assert file.metadata.row_group(0).column(3).compression == "SNAPPY"


def test_short_traits_are_a_group_each(tmp_path):
    traits = [rows(np.repeat(np.arange(1, 23), 200), name) for name in "abc"]
    assert write(tmp_path / "r.parquet", *traits).num_row_groups == 3


@pytest.mark.parametrize(
    "chromosomes",
    [np.arange(200_000) // 10, np.random.default_rng(0).integers(1, 23, 200_000)],
    ids=["many contigs", "unsorted"],
)
def test_frequent_changes_of_chromosome_make_few_groups(tmp_path, chromosomes):
    file = write(tmp_path / "r.parquet", rows(chromosomes))
    assert file.read().equals(rows(chromosomes))
    assert file.num_row_groups < 100


def test_bytes_do_not_depend_on_the_blocks(tmp_path):
    table = rows(np.repeat([1, 2], 90_000))
    for block in (77, 150_000):
        write(tmp_path / f"{block}.parquet", table, block=block)
    assert (tmp_path / "77.parquet").read_bytes() == (tmp_path / "150000.parquet").read_bytes()


def test_memory_does_not_grow_with_the_rows(tmp_path):
    held = []

    def blocks():
        for _ in range(40):
            held.append(pa.total_allocated_bytes())
            yield rows(np.ones(store.GROUP_ROWS // 4, int))

    store.write_results(tmp_path / "r.parquet", rows([1]).schema, [blocks()], {})
    assert max(held[20:]) - held[0] < 1.2 * (max(held[:10]) - held[0])


def test_metadata_holds_settings_and_format_version(tmp_path):
    about = json.loads(write(tmp_path / "r.parquet", rows([1])).metadata.metadata[b"gwsieve"])
    assert (about["settings"], about["format_version"]) == ({"seed": 3}, FORMAT_VERSION)


def test_failed_atomic_write_keeps_the_old_file_and_leaves_no_other(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(KeyError), atomic_write(path) as temporary:
        temporary.write_text("new")
        raise KeyError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
