"""Scores Harker's merged and unmerged intensities against the true ones.

    bench/run accuracy
    bench/run accuracy /data/lysozyme --truth xds_merged.mtz --d-min 1.8

With another program's intensities as the truth, error/sigma includes that program's errors.
"""

import sys

import bias
from common import Bench, make_parser, output_of, print_header, print_row, read_json, set_up
from inputs import Dataset, add_image_options, datasets_from
from score import score

LYSOZYME = "--cell 79.3,79.3,37.8,90,90,90 --d-min 1.9 --pixels 1024 --frame-count 180"
DEFAULTS = {
    "plain": LYSOZYME,
    "weak": f"{LYSOZYME} --photons 40 --background 6",
    "mosaic": f"{LYSOZYME} --mosaicity 0.45",
}
FIGURES = ["completeness", "R", "inner CC", "outer CC", "anomalous CC", "error/sigma"]


def print_tables(bench: Bench, datasets: list[Dataset]) -> None:
    for dataset in datasets:
        if not dataset.truth:
            sys.exit(f"There is no truth.mtz beside {dataset.images[0]}. Give --truth.")
    result = bench.work / "accuracy"
    bias_rows = []
    print_header("sweep", *FIGURES)
    for dataset in datasets:
        output_of(bench.harker, "process", *dataset.images, "-q", "-o", result)
        figures = score(result / "merged.mtz", dataset)
        print_row(f"`{dataset.name}`", *(figures[name] for name in FIGURES))
        report = read_json(result / "report.json")
        if len(report["sweeps"]) == 1 and "stills" not in report:
            bias_rows += [[f"`{dataset.name}`", *row] for row in bias.bias_rows(result, dataset)]
    if bias_rows:
        print_header("sweep", *bias.COLUMNS, text_columns=2)
    for row in bias_rows:
        print_row(*row)


def main() -> None:
    parser = make_parser(__doc__)
    add_image_options(parser)
    options = parser.parse_args()
    bench = set_up(options)
    print_tables(bench, datasets_from(bench, options, DEFAULTS))


if __name__ == "__main__":
    main()
