import pytest

from gwsieve.errors import InputError
from gwsieve.sets.regenie_files import apply_masks, read_set_list

SETS = "A 1 100 a,b,c\nB chr2 5 c,d\n"
ANNOTATIONS = "a A LoF\nb A missense\nc A LoF\nc B missense\nz A LoF\n"
MASKS = "M1 LoF\nM2 LoF,missense,splice\nM3 NULL\n"
EXPECTED = {
    **{("A", "M1"): ["a", "c"], ("A", "M2"): ["a", "b", "c"], ("A", "M3"): []},
    **{("B", "M1"): [], ("B", "M2"): ["c"], ("B", "M3"): ["d"]},
}


def read(folder, sets=SETS, annotations=ANNOTATIONS, masks=MASKS):
    paths = [folder / name for name in ("sets", "annotations", "masks")]
    for path, text in zip(paths, [sets, annotations, masks], strict=True):
        path.write_text(text)
    found, counts = apply_masks(read_set_list(str(paths[0])), *map(str, paths[1:]))
    names = [(row["set_id"], row["mask"]) for row in found.table.to_pylist()]
    return dict(zip(names, found.ids.to_pylist(), strict=True)), counts


def test_masks_pick_each_sets_variants_and_the_unknown_is_counted(tmp_path):
    assert read(tmp_path) == (EXPECTED, {"unannotated_variants": 1, "unknown_annotations": 1})


@pytest.mark.parametrize(
    "changes",
    [
        {"sets": 'gene\tchr\tpos\tvariants\r\n\r\nA\t1\t100\t"a, b, c"\r\nB,2,5,c,d,\r\n'},
        {"masks": "# Masks\nM1\tlof\nM2 LOF, Missense\n\nM3 NULL"},
        {"annotations": ANNOTATIONS + "a A LoF\n"},
        {"annotations": ANNOTATIONS.replace("A ", "A domain ").replace("B ", "B other ")},
        {"annotations": ANNOTATIONS.replace("\n", " 0.5\n")},
        {"annotations": ANNOTATIONS.replace("\n", " 0.5 1\n")},
    ],
)
def test_files_as_people_save_them_give_the_same_sets(tmp_path, changes):
    assert read(tmp_path, **changes)[0] == EXPECTED


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sets": SETS + "\nC 1 7\n"}, r"sets, line 4 \(C 1 7\) has too few columns"),
        ({"sets": SETS + "C 1 e,f\n"}, "sets, line 3 .* no position"),
        ({"sets": "C 1 rs1,rs2\n" + SETS}, "sets, line 1 .* no position"),
        ({"sets": SETS + "C 1 9999999999 e\n"}, "sets, line 3 .* position past"),
        ({"sets": SETS + "A 1 7 e\n"}, "sets, line 3 .* repeats"),
        ({"sets": "\n"}, "sets is empty"),
        ({"annotations": "a A\n" + ANNOTATIONS}, "annotations, line 1 .* too few"),
        ({"annotations": ANNOTATIONS + "d B LoF,splice\n"}, "annotations, line 6 .* 3 columns"),
        ({"annotations": ANNOTATIONS + "a A splice\n"}, "annotations, line 6 .* second annotation"),
        ({"masks": MASKS + "M4\n"}, "masks, line 4 .* no annotation"),
        ({"masks": MASKS + "M1 splice\n"}, "masks, line 4 .* repeats"),
        ({"masks": "M1 splice\n"}, "No mask of .* holds a variant"),
    ],
)
def test_malformed_file_is_an_error_that_names_its_line(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, **changes)
