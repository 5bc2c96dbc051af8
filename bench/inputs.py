"""The images that a benchmark runs on: the user's own, or those of `harker simulate`."""

import argparse
import hashlib
import json
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path

from common import Bench, existing_path, note, output_of, read_json

# In the order in which they are looked for in a folder.
IMAGE_PATTERNS = ["*master.h5", "*.nxs", "*.cbf*", "*.img*", "*.smv*", "*.mrc*"]
# Thaumatin's cell on a detector of 4.5 megapixels, like the sweep of the published timings.
LONG_SWEEP = (
    "--cell 58,58,150,90,90,90 --space-group P41212 --d-min 1.65 --pixels 2112 "
    "--frame-count 600 --width 0.2 --photons 60 --background 1"
)


@dataclass
class Dataset:
    name: str
    images: list[Path]
    # An MTZ file of the true intensities, or of any others to compare with.
    truth: Path | None = None
    # From truth.json beside the images: `score_d_min`, and the true `mosaicity_deg`.
    facts: dict[str, float] = field(default_factory=dict)

    def warm_page_cache(self) -> None:
        """Reads the images once, so that the first program to run does not pay for the disk."""
        linked = (
            path
            for image in self.images
            if image.suffix in (".h5", ".nxs")
            for path in image.parent.glob(image.stem.removesuffix("_master") + "*.h5")
        )
        for path in {*self.images, *linked}:
            with path.open("rb") as file:
                while file.read(1 << 24):
                    pass


def dataset_in(folder: Path, images: list[Path] | None = None, name: str = "") -> Dataset:
    found = images or next(filter(None, (sorted(folder.glob(p)) for p in IMAGE_PATTERNS)), None)
    if not found:
        sys.exit(f"{folder} holds none of {', '.join(IMAGE_PATTERNS)}. Name the image files.")
    truth, facts = folder / "truth.mtz", folder / "truth.json"
    return Dataset(
        name or folder.resolve().name,
        found,
        truth if truth.is_file() else None,
        read_json(facts) if facts.is_file() else {},
    )


def simulate(bench: Bench, *option_lists: str) -> Path:
    """Returns the folder that `harker simulate` wrote, which is kept for the next time.

    An option in a later list replaces the same option in an earlier one.
    """
    words = shlex.split(" ".join(option_lists).replace("=", " "))
    if len(words) % 2 or not all(name.startswith("--") for name in words[::2]):
        sys.exit("--simulate takes options with their values, as in '--pixels 400 --width 1'.")
    options = dict(zip(words[::2], words[1::2], strict=True))
    words = [word for pair in options.items() for word in pair]
    folder = bench.work / f"simulated-{hashlib.sha256(str(words).encode()).hexdigest()[:8]}"
    if not (folder / "truth.json").exists():
        note(f"harker simulate {shlex.join(words)} -o {folder}")
        output_of(bench.harker, "simulate", *words, "-q", "-o", folder)
        # --d-min is the resolution at the detector's edge, to which the data can be complete.
        (folder / "truth.json").write_text(json.dumps({"score_d_min": float(options["--d-min"])}))
    return folder


def add_simulate_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--simulate",
        default="",
        metavar="OPTIONS",
        help="change the default input, as in --simulate '--d-min 3 --seed 2'",
    )


def add_image_options(parser: argparse.ArgumentParser, scores: bool = True) -> None:
    parser.add_argument(
        "images",
        nargs="*",
        type=existing_path,
        help="each folder is one data set, and so are the files named in one folder; "
        "default: frames from harker simulate",
    )
    add_simulate_option(parser)
    parser.set_defaults(truth=None, d_min=None)
    if scores:
        parser.add_argument(
            "--truth",
            type=existing_path,
            metavar="MTZ",
            help="merged intensities to score against; default: truth.mtz beside the images",
        )
        parser.add_argument("--d-min", type=float, help="score only to this resolution")


def datasets_from(
    bench: Bench, options: argparse.Namespace, defaults: dict[str, str]
) -> list[Dataset]:
    """The data sets that the user named, or else one for each default of `harker simulate`."""
    if options.images and options.simulate:
        sys.exit("Give images or --simulate, not both.")
    files: dict[Path, list[Path]] = {}
    for path in options.images:
        if path.is_dir():
            files.setdefault(path, [])
        else:
            files.setdefault(path.parent, []).append(path)
    datasets = [dataset_in(folder, images) for folder, images in files.items()] or [
        dataset_in(simulate(bench, words, options.simulate), name=name)
        for name, words in defaults.items()
    ]
    for dataset in datasets:
        dataset.truth = options.truth or dataset.truth
        if options.d_min:
            dataset.facts["score_d_min"] = options.d_min
    return datasets


def one_dataset_from(bench: Bench, options: argparse.Namespace, default: str) -> Dataset:
    dataset, *others = datasets_from(bench, options, {"simulated": default})
    if others:
        sys.exit("This benchmark takes one data set: name one folder, or files in one folder.")
    return dataset
