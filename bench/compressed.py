"""Times one simulated sweep in each compressed format.

bench/run compressed
"""

import bz2
import gzip
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import Bench, make_parser, set_up
from inputs import LONG_SWEEP, Dataset, add_simulate_option, dataset_in, simulate
from sweep_speed import print_ratios

SHORTER = "--frame-count 120 --width 0.5"


def packed(plain: Dataset, ending: str) -> Dataset:
    folder = Path(f"{plain.images[0].parent}{ending}")
    folder.mkdir(exist_ok=True)

    def pack(image: Path) -> Path:
        path = folder / (image.name + ending)
        if not path.exists():
            data = image.read_bytes()
            path.write_bytes(gzip.compress(data, 6) if ending == ".gz" else bz2.compress(data))
        return path

    with ThreadPoolExecutor() as pool:
        return Dataset(f".cbf{ending}", list(pool.map(pack, plain.images)))


def print_table(bench: Bench, changes: str = "") -> None:
    nxmx = dataset_in(simulate(bench, LONG_SWEEP, SHORTER, changes), name=".h5")
    cbf = dataset_in(simulate(bench, LONG_SWEEP, SHORTER, changes, "--format cbf"), name=".cbf")
    print_ratios(bench, "format", [nxmx, cbf, packed(cbf, ".gz"), packed(cbf, ".bz2")], rounds=3)


def main() -> None:
    parser = make_parser(__doc__)
    add_simulate_option(parser)
    options = parser.parse_args()
    print_table(set_up(options), options.simulate)


if __name__ == "__main__":
    main()
