import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from click.testing import CliRunner

from gwsieve.cli.main import main
from gwsieve.genotypes.packing import pack
from gwsieve.genotypes.protocol import VARIANT_SCHEMA, Batch
from gwsieve.simulate.writers import write_bed

N = 200


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, N))
    return pd.DataFrame(
        {
            "IID": [f"S{number}" for number in range(N)],
            "y": 2 * a * b + b + rng.normal(size=N),
            "time": rng.exponential(np.exp(-a)),
            "dead": rng.random(N) < 0.8,
            "a": a,
            "b": b,
            "c": np.where(np.arange(N) < 7, np.nan, c),
            "site": rng.choice(["north", "south", "west"], N),
        }
    )


@pytest.fixture
def table(frame, tmp_path):
    frame.to_csv(tmp_path / "table.tsv", sep="\t", index=False)
    return tmp_path / "table.tsv"


@pytest.fixture
def dosages():
    """Of rs1 and the two ALT alleles of rs2, in the table's order. S0 has no call."""
    values = np.random.default_rng(1).binomial(2, 0.3, (3, N)).astype(float)
    values[:, 0] = np.nan
    return values


@pytest.fixture
def bfile(frame, dosages, tmp_path):
    """The genotypes, in reverse order and without the table's last row."""
    columns = [["1"] * 3, [10, 20, 20], ["rs1", "rs2", "rs2"], ["C", "C", "G"], ["A"] * 3]
    batch = Batch(pa.table(columns, schema=VARIANT_SCHEMA), pack(dosages[:, -2::-1]))
    write_bed(tmp_path / "calls", frame.IID.tolist()[-2::-1], [batch])
    return tmp_path / "calls"


@pytest.fixture
def run(table):
    def run(command, flags, *paths):
        return CliRunner().invoke(main, [command, str(table), *flags.split(), *map(str, paths)])

    return run
