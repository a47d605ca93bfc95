"""REGENIE's set list, annotation file and mask definitions."""

import logging
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gwsieve.arrays import Bools, Ints
from gwsieve.errors import InputError
from gwsieve.genotypes.regions import MAX_POSITION, canonical_chromosome
from gwsieve.sets.definitions import EVERY_VARIANT, VariantSets
from gwsieve.sets.sparse import starts_of
from gwsieve.tables.text import read_text

logger = logging.getLogger(__name__)

_UNANNOTATED = "null"  # REGENIE's NULL; annotations are compared in lower case.
_NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class _Lines:
    """The words of a file's lines, which blanks or commas separate, and the lines' numbers."""

    path: str
    words: pa.Array
    numbers: Ints

    @classmethod
    def read(cls, path: str) -> _Lines:
        text = read_text(path).replace(",", " ").replace('"', " ")
        lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
        lines = pc.utf8_trim_whitespace(lines)
        kept = np.flatnonzero(pc.match_substring_regex(lines, "^[^#]"))
        if not len(kept):
            raise InputError(f"{path} is empty.")
        return cls(path, pc.utf8_split_whitespace(lines.take(kept)), kept + 1)

    @property
    def lengths(self) -> Ints:
        return pc.list_value_length(self.words).to_numpy()

    def column(self, place: int) -> pa.Array:
        return pc.list_element(self.words, place).cast(pa.string())

    def refuse(self, faulty: Bools, cause: str) -> None:
        if faulty.any():
            row = int(faulty.argmax())
            line = " ".join(self.words[row].as_py())
            raise InputError(f"{self.path}, line {self.numbers[row]:,} ({line:.60}) {cause}.")


def read_set_list(path: str) -> VariantSets:
    """Each line has a set's name, chromosome, position and variant IDs."""
    lines = _Lines.read(path)
    first = lines.words[0].as_py()
    if len(lines.words) > 1 and len(first) > 2 and not any(map(str.isdigit, first[2])):
        lines = _Lines(path, lines.words[1:], lines.numbers[1:])  # A header.
    form = "A line has a set's name, chromosome, position and variant IDs"
    lines.refuse(lines.lengths < 4, f"has too few columns. {form}")
    names, chromosomes, positions = map(lines.column, range(3))
    lines.refuse(~_matches(positions, r"^\d{1,10}$"), f"has no position in column 3. {form}")
    positions = positions.cast(pa.int64())
    lines.refuse(positions.to_numpy() > MAX_POSITION, f"has a position past {MAX_POSITION:,}")
    lines.refuse(_repeats(_codes(names)), "repeats an earlier set's name. Join the two lines")
    columns = {
        "set_id": names,
        "mask": pa.repeat(EVERY_VARIANT, len(names)),
        "chromosome": [canonical_chromosome(name) for name in chromosomes.to_pylist()],
        "position": positions,
    }
    ids = pc.list_slice(lines.words, 3).cast(pa.large_list(pa.string()))
    return VariantSets.of(columns, ids)


def apply_masks(
    sets: VariantSets, annotation_path: str, mask_path: str
) -> tuple[VariantSets, dict[str, int]]:
    """Each set under each mask; and counts of what the files do not know of each other."""
    assert sets.ids is not None
    masks, ids = _read_masks(mask_path), sets.ids.flatten()
    owners = pc.list_parent_indices(sets.ids).to_numpy()
    variants, names, annotations = _read_annotations(annotation_path)
    known = pc.unique(ids)
    listed = owners * len(known) + _places(ids, known)
    of_set, of_variant = (
        _places(names, sets.table["set_id"].combine_chunks()),
        _places(variants, known),
    )
    annotated = np.where(np.minimum(of_set, of_variant) < 0, -1, of_set * len(known) + of_variant)
    labels = annotations.take(pc.index_in(pa.array(listed), pa.array(annotated)))
    n_unannotated, labels = labels.null_count, labels.fill_null(_UNANNOTATED)

    passes = [np.flatnonzero(pc.is_in(labels, pa.array(wanted))) for wanted in masks.values()]
    rows = np.concatenate([owners[kept] * len(masks) + mask for mask, kept in enumerate(passes)])
    lists = pa.LargeListArray.from_arrays(
        starts_of(np.bincount(rows, minlength=len(sets) * len(masks))),
        ids.take(np.concatenate(passes)[np.argsort(rows, kind="stable")]),
    )
    table = sets.table.take(np.arange(len(sets)).repeat(len(masks)))
    table = table.set_column(1, "mask", pa.array([*masks] * len(sets), pa.string()))

    present = {_UNANNOTATED, *pc.unique(annotations).to_pylist()}
    unknown = sorted({label for wanted in masks.values() for label in wanted} - present)
    if unknown:
        shown = ", ".join(unknown[:10])
        logger.warning("%s names annotations that %s lacks: %s.", mask_path, annotation_path, shown)
    if not len(rows):
        raise InputError(
            f"No mask of {mask_path} holds a variant of any set. Check that {annotation_path} "
            "spells the variants, sets and annotations as the other two files do."
        )
    counts = {"unannotated_variants": n_unannotated, "unknown_annotations": len(unknown)}
    return VariantSets(table, lists, sets.chromosomes), counts


def _read_masks(path: str) -> dict[str, list[str]]:
    lines = _Lines.read(path)
    lines.refuse(lines.lengths < 2, "has no annotation. A line is like: M2 LoF,missense")
    lines.refuse(_repeats(_codes(lines.column(0))), "repeats an earlier mask's name. Rename it")
    return {name: [label.lower() for label in rest] for name, *rest in lines.words.to_pylist()}


def _read_annotations(path: str) -> tuple[pa.Array, pa.Array, pa.Array]:
    """Each line's variant, set and annotation. A domain may precede that, or weights follow."""
    lines = _Lines.read(path)
    form = "A line has a variant's ID, its set and one annotation"
    lines.refuse(lines.lengths < 3, f"has too few columns. {form}")
    width = int(np.bincount(lines.lengths).argmax())
    lines.refuse(lines.lengths != width, f"does not have the others' {width} columns. {form}")
    has_domains = width == 4 and not _matches(lines.column(3)[-1:], _NUMBER).all()
    if width > 3:
        logger.warning("The %s in %s are not used.", "domains" if has_domains else "weights", path)
    variants, names = lines.column(0), lines.column(1)
    annotations = pc.utf8_lower(lines.column(3 if has_domains else 2))
    pairs = _codes(pa.array(_codes(variants) * len(names) + _codes(names)))
    conflicts = _repeats(pairs) & ~_repeats(pairs * len(names) + _codes(annotations))
    lines.refuse(conflicts, "gives a variant a second annotation in one set. Keep one")
    return variants, names, annotations


def _matches(texts: pa.Array, pattern: str) -> Bools:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)


def _codes(values: pa.Array) -> Ints:
    return values.dictionary_encode().indices.to_numpy().astype(int)


def _places(values: pa.Array, among: pa.Array) -> Ints:
    return pc.index_in(values, among).fill_null(-1).to_numpy().astype(int)


def _repeats(codes: Ints) -> Bools:
    repeated = np.ones(len(codes), bool)
    repeated[np.unique(codes, return_index=True)[1]] = False
    return repeated
