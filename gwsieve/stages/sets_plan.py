"""Which sets a run covers, and the blocks that each of them needs."""

import difflib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bools
from gwsieve.engine.parts import Part, SavedParts
from gwsieve.engine.run import Run
from gwsieve.errors import InputError
from gwsieve.genotypes.fetch import Catalogue, Source, extents
from gwsieve.genotypes.genes import load_genes, named_genes
from gwsieve.genotypes.protocol import VARIANT_SCHEMA, GenotypeFile
from gwsieve.genotypes.regions import Region
from gwsieve.genotypes.sources import declared_build
from gwsieve.sets.definitions import VariantSets, spellings
from gwsieve.sets.regenie_files import apply_masks, read_set_list
from gwsieve.settings import Settings
from gwsieve.stages.inputs import Inputs
from gwsieve.stages.plan import VariantFilter, nothing_selected

logger = logging.getLogger(__name__)

# A task's last sets reach into the next block, which is then read twice.
_BLOCKS_PER_TASK = 3
_IDS_AT_ONCE = 5_000_000


@dataclass(frozen=True)
class SetTask:
    """Some sets, and for each the places in `sources` of the blocks that it needs."""

    sets: VariantSets
    sources: Sequence[Source]
    needs: Sequence[Sequence[int]]

    @classmethod
    def of(
        cls, sets: VariantSets, sources: Sequence[Source], needs: Sequence[Sequence[int]]
    ) -> SetTask:
        """Keep only the sources that are needed."""
        places = {block: place for place, block in enumerate(sorted(set().union(*needs)))}
        renumbered = [[places[block] for block in blocks] for blocks in needs]
        return cls(sets, [sources[block] for block in places], renumbered)

    def only(self, row: int) -> SetTask:
        return SetTask.of(self.sets.take([row]), self.sources, [self.needs[row]])


def define_sets(
    settings: Settings, files: Sequence[GenotypeFile]
) -> tuple[VariantSets, Counter[str]]:
    """The sets that the settings name, and counts of what their files do not agree on."""
    if bool(settings.anno_file) != bool(settings.mask_def) or (
        settings.anno_file and not settings.set_list
    ):
        raise InputError("Masks need all three of --set-list, --anno-file and --mask-def.")
    if not settings.set_list:
        build = declared_build(settings, files)
        if settings.gene:
            genes = named_genes(settings.gene, settings.build, settings.genes)
        elif (genes := load_genes(build, settings.genes)) is None:
            raise InputError(
                "Say which sets to test: every gene of --build GRCh37 or --build GRCh38, your own "
                "genes with --genes, or lists of variants with --set-list."
            )
        return VariantSets.of_genes(genes, settings.flank), Counter()
    if settings.flank or settings.genes:
        raise InputError("--set-list names each set's variants. Leave out --genes and --flank.")
    sets = read_set_list(settings.set_list)
    if settings.gene:
        sets = _named(sets, settings.gene, settings.set_list)
    if not (settings.anno_file and settings.mask_def):
        return sets, Counter()
    sets, counts = apply_masks(sets, settings.anno_file, settings.mask_def)
    return sets, Counter(counts)


def _named(sets: VariantSets, names: Sequence[str], path: str) -> VariantSets:
    known = [name.upper() for name in sets.table["set_id"].to_pylist()]
    for name in names:
        if name.upper() not in known:
            close = ", ".join(difflib.get_close_matches(name.upper(), known))
            raise InputError(f"No set is named {name!r} in {path}.{close and f' Close: {close}.'}")
    return sets.take(np.flatnonzero(np.isin(known, [name.upper() for name in names])))


def plan_sets(
    run: Run, inputs: Inputs, sets: VariantSets, left_out: Counter[str], named: bool
) -> list[SetTask]:
    """Survey the blocks, and share out the sets in the files' order. Adds to `left_out`.

    Sets that are `named` get a row whatever the files hold.
    """
    sizes, listed = [source.block.size for source in inputs.sources], sets.ids is not None
    with run.workers.sharing(inputs.wanted) as workers:
        survey = partial(_survey, with_ids=listed)
        parts = run.tables("survey", workers, survey, inputs.sources, sizes=sizes)
    left_out.update(parts.counts)
    if not any(parts.n_rows):
        raise nothing_selected(inputs.files, inputs.wanted.regions, parts.counts)
    spans = [sets.respelled(extents(table)) for table in parts.tables(0)]
    if listed:
        needs, unknown = _blocks_of_lists(sets, parts)
    else:
        catalogue = Catalogue(inputs.sources, spans)
        needs = [catalogue.indices([region]) for region in sets.regions()]
    if not any(needs) and not named:
        raise _no_set_has_variants(sets, parts)

    covered = _covered(inputs, sets, spans) | np.array(list(map(bool, needs))) | named
    if sets.ids is not None:
        wanted = sets.ids.filter(covered).flatten()
        left_out["unknown_variants"] = n_unknown = pc.is_in(unknown, wanted).true_count
        if n_unknown:
            logger.warning("Of the sets' variants, the genotypes lack %s.", f"{n_unknown:,}")
    by_start, start = defaultdict(list), 0
    for row in np.flatnonzero(covered).tolist():
        start = needs[row][0] // _BLOCKS_PER_TASK if needs[row] else start
        by_start[start].append(row)
    run.lap("survey")
    return [
        SetTask.of(sets.take(rows), inputs.sources, [needs[row] for row in rows])
        for _, rows in sorted(by_start.items())
    ]


def _survey(wanted: VariantFilter, source: Source, with_ids: bool) -> Part:
    """A block's selected variants. Without IDs, only the outermost on each chromosome."""
    tables, counts = [VARIANT_SCHEMA.empty_table()], Counter[str]()

    def note(variants: pa.Table) -> Bools:
        tables.append(variants.filter(wanted.mark(variants, counts)))
        return np.zeros(len(variants), bool)

    list(source.block.read(note))
    table = pa.concat_tables(tables).select(["chromosome", "position", "variant_id"])
    if not with_ids:
        ends = [(span.chromosome, end) for span in extents(table) for end in (span.start, span.end)]
        columns = [[name for name, _ in ends], [end for _, end in ends], [""] * len(ends)]
        table = pa.table(columns, schema=table.schema)
    return Part.of([table], counts)


def _blocks_of_lists(sets: VariantSets, parts: SavedParts) -> tuple[list[list[int]], pa.Array]:
    """The blocks with each set's variants, and the IDs that no block has."""
    assert sets.ids is not None
    needs: list[list[int]] = [[] for _ in range(len(sets))]
    unknown, n_blocks = pc.unique(sets.ids.flatten()), len(parts.n_rows)
    for variants in _windows(parts):
        owners, rows = sets.members(variants)
        pairs = np.unique(owners * n_blocks + variants["block"].to_numpy()[rows])
        for owner, block in zip(*np.divmod(pairs, n_blocks), strict=True):
            needs[owner].append(int(block))
        unknown = unknown.filter(pc.invert(pc.is_in(unknown, spellings(variants)[1])))
    return needs, unknown


def _windows(parts: SavedParts) -> Iterator[pa.Table]:
    """The surveyed variants with their blocks' numbers, as many at a time as memory allows."""
    windows = np.cumsum(parts.n_rows) // _IDS_AT_ONCE
    for window in np.unique(windows):
        blocks = np.flatnonzero(windows == window)
        table = pa.concat_tables(parts.table(block, 0) for block in blocks.tolist())
        yield table.append_column("block", pa.array(blocks.repeat(np.take(parts.n_rows, blocks))))


def _covered(inputs: Inputs, sets: VariantSets, spans: Sequence[Sequence[Region]]) -> Bools:
    """The sets that get a row even without a variant.

    They are the user's own, and a build's on the files' chromosomes; but none outside --region.
    """
    settings, regions = inputs.settings, inputs.wanted.regions
    if not regions and (settings.set_list or settings.genes):
        return np.ones(len(sets), bool)
    names = {span.chromosome for block in spans for span in block}
    return sets.overlapping(regions or [Region(name) for name in names])


def _no_set_has_variants(sets: VariantSets, parts: SavedParts) -> InputError:
    first = next(table for table in parts.tables(0) if len(table)).to_pylist()[0]
    if sets.ids is None:
        return InputError(
            "No gene holds a selected variant. Check the build, and the chromosomes' names: the "
            f"genotypes start at {first['chromosome']}:{first['position']:,}."
        )
    return InputError(
        f"The genotypes have none of the sets' variants. The sets have IDs like "
        f"{sets.ids.flatten()[0].as_py()!r}, and the genotypes like {first['variant_id']!r}."
    )
