"""Measures the published tables again, and puts each between its marks in docs/performance.md.

Most of them come from a second simulator and from public data, which are not in this repository.
Without those, run the other benchmarks: each makes its own input, or takes yours.
"""

import contextlib
import io
import json
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import accuracy
import against_dials
import compressed
import density
import gemmi  # type: ignore[import-not-found, unused-ignore]
import live
import many
import mr
import refinement
import scaling
import solving
import stills
import sweep_speed
from common import ROOT, Bench, make_parser, output_of, print_header, print_row, read_json, set_up
from inputs import Dataset, dataset_in
from peer_dials import install_dials

PAGE = ROOT / "docs/performance.md"
FIRST_RELEASE = "cd75901"
PARTS = [
    "dials",
    "steps",
    "compressed",
    "scaling",
    "accuracy",
    "flaws",
    "density",
    "mr",
    "refinement",
    "solving",
    "stills",
    "many",
    "live",
    "periodic",
]
# Harder versions of the sweep `small`.
HARDER: dict[str, dict[str, object]] = {
    "wide": {"mosaicity_deg": 0.45},
    "crowded": {
        "model": "../data/structures/thaumatin/model.pdb.gz",
        **{"d_min": 1.8, "score_d_min": 2.2, "distance_mm": 75, "crystal_mm": 0.06},
        **{"width_deg": 1.0, "frames": 90, "mosaicity_deg": 0.2},
    },
}
REAL_CASES = ["sweep/cinchonine", "scale/", "index/", "stills/nuclease", "rough/cysteine"]
# R and the anomalous CC of DIALS 3.26, with its defaults, on crystals with one flaw each.
FLAWS_BY_DIALS = {
    "sound": ("", ""),
    "moving-shadow": ("0.290", "0.56"),
    "beam-dips": ("0.079", "0.16"),
    "off-axis": ("0.023", "0.57"),
    "slip": ("0.034", "0.34"),
    "cracked": ("0.025", "0.52"),
    "equal-twin": ("0.254", ""),
    "nearly-centred": ("", ""),
}
# The crystal `sound`, and then the same with flaws.
TIMED_FLAWS = ["sound", "moving-shadow", "beam-dips", "off-axis", "slip", "cracked", "everything"]
# Each folder's anomalous scatterer, and the residues of its deposited model.
ANOMALOUS = {
    "structures/hewl": ("S", 129),
    "structures/thaumatin": ("S", 207),
    "phasing/gere": ("Se", 384),
    "phasing/5xfd": ("Se", 311),
}
DISPLACED = ["1cbs", "1g8a", "7rin", "2uui", "1l2h", "4byh", "3t5o"]
# The data's folder and the search model, both under data/mr, and the model's sequence identity.
SEARCHES = {
    **{name: (name, f"{name}/search.pdb.gz", 1.0) for name in DISPLACED},
    "hewl-other-form": ("hewl", "hewl/search_1lys.pdb.gz", 1.0),
    "dhfr-other-form": ("dhfr", "dhfr/search_4dfr.pdb.gz", 1.0),
    "dhfr-tuberculosis": ("dhfr", "dhfr/search_1df7.pdb.gz", 0.35),
    "toxd": ("toxd", "toxd/search_1bik.pdb.gz", 0.37),
    "distant": ("1crb", "1crb/search_2qo4.pdb.gz", 0.28),
    "wrong-protein-1": ("1cbs", "hewl/search_1lys.pdb.gz", 1.0),
    "wrong-protein-2": ("dhfr", "1l2h/search.pdb.gz", 1.0),
}


@dataclass
class Published:
    """Has a method for each part, which prints that part's tables."""

    bench: Bench
    # The folder with the simulator in check/, its inputs in sweeps/, and the public data in data/.
    reference: Path

    def check(self, script: str, *arguments: object) -> str:
        output_of(ROOT / "scripts/python-tools", "-r", self.reference / "check/requirements.txt")
        python = ROOT / "build/python/bin/python"
        return output_of(python, "-B", self.reference / "check" / script, *arguments)

    def simulated(self, case: str, name: str = "", **changes: object) -> Dataset:
        folder, path = self.bench.work / (name or case), self.reference / f"sweeps/{case}.json"
        if not (folder / "truth.json").exists():
            description = read_json(path) | changes
            for key in {"model", "observed"} & set(description):
                description[key] = str(path.parent / description[key])
            folder.mkdir(parents=True, exist_ok=True)
            (folder / "case.json").write_text(json.dumps(description))
            self.check("simulate_sweep.py", folder / "case.json", folder)
        return dataset_in(folder, name=folder.name)

    def first_release(self) -> Path:
        source = self.bench.work / FIRST_RELEASE
        if not (source / "build/harker").exists():
            shutil.rmtree(source, ignore_errors=True)
            output_of("git", "clone", "-q", ROOT, source)
            output_of("git", "-C", source, "checkout", "-q", FIRST_RELEASE)
            without = [f"-DHARKER_{part}=OFF" for part in ("TESTS", "CUDA", "MPI")]
            output_of("cmake", "-S", source, "--preset", "release", *without)
            output_of(
                "cmake",
                "--build",
                source / "build",
                "--target",
                "harker_program",
                "--parallel",
                self.bench.cores,
            )
        return source / "build/harker"

    def dials(self) -> None:
        dials = install_dials(self.bench)
        against_dials.print_tables(self.bench, self.simulated("standard"), dials, all_frames=False)

    def steps(self) -> None:
        sweep_speed.print_tables(self.bench, [self.simulated("standard"), self.simulated("large")])

    def compressed(self) -> None:
        compressed.print_table(self.bench)

    def scaling(self) -> None:
        shots, search = self.simulated("stills"), self.reference / "data/mr/4byh"
        cell, group = stills.true_crystal(shots)
        jobs: dict[str, list[object]] = {
            "standard": ["process", *self.simulated("standard").images],
            "large": ["process", *self.simulated("large").images],
            "stills": ["process", *shots.images, "--cell", cell, "--space-group", group],
            "4byh": ["mr", search / "data.mtz.gz", search / "search.pdb.gz"],
        }
        scaling.print_table(self.bench, jobs, rounds=3)

    def accuracy(self) -> None:
        sweeps = [self.simulated(case) for case in ("small", "standard", "weak-cbf")]
        sweeps += [self.simulated("small", name, **changes) for name, changes in HARDER.items()]
        accuracy.print_tables(self.bench, sweeps)
        print_header("real data", "figure", "Harker", text_columns=2)
        case = ""
        for line in self.check("accept.py", self.bench.harker, *REAL_CASES).splitlines():
            if heading := re.match(r"ok +(\S+)", line):
                case = heading[1]
            elif found := re.match(r" +ok +((?:CC|R|Rmeas|spots indexed) .*) ([\d.]+) \(at", line):
                print_row(f"`{case}`", found[1], f"{float(found[2]):.4g}")

    def flaws(self) -> None:
        print_header("crystal", "group", "R", "DIALS's", "anomalous CC", "DIALS's", text_columns=2)
        for name, (r, anomalous) in FLAWS_BY_DIALS.items():
            text = self.check("accept.py", self.bench.harker, f"flawed/{name}")
            group, own_r, own_anomalous = (
                "".join(re.findall(pattern, text))
                for pattern in (r"ok +group (.*),", r"truth ([\d.]+)", r"anomalous CC ([\d.]+)")
            )
            print_row(f"`{name}`", group, own_r, r, own_anomalous, anomalous)
        sweeps = [self.simulated(f"flawed/{name}") for name in TIMED_FLAWS]
        sweep_speed.print_ratios(self.bench, "crystal", sweeps, rounds=5)

    def density(self) -> None:
        models = []
        for name in ("3t5o", "7rin"):
            folder = self.reference / "data/structures" / name
            d_min = gemmi.read_mtz_file(str(folder / "data.mtz.gz")).resolution_high()
            models.append((name, next(folder.glob("model.*")), d_min))
        density.print_table(self.bench, models)

    def mr(self) -> None:
        folder = self.reference / "data/mr"
        cases: dict[str, list[object]] = {
            name: ["mr", folder / data / "data.mtz.gz", folder / model, "--identity", identity]
            for name, (data, model, identity) in SEARCHES.items()
        }
        images, lysozyme = self.simulated("small").images, folder / "hewl/search_1lys.pdb.gz"
        cases["from-images"] = ["process", *images, "--model", lysozyme]
        cases["invented"] = mr.invented_case(self.bench)
        mr.print_table(self.bench, cases)
        mr.print_against(self.bench, self.first_release(), "4byh", cases["4byh"])

    def refinement(self) -> None:
        data = self.reference / "data"
        folders = [data / "structures" / n for n in ("1cbs", "1g8a", "hewl", "1l2h", "4byh")]
        cases = [
            refinement.Case(f.name, f / "data.mtz.gz", next(f.glob("model.*"))) for f in folders
        ]
        refinement.print_comparison(self.bench, cases, data / "monomers")
        runs: dict[str, list[object]] = {
            c.name: ["refine-model", c.data, self.bench.work / "refinement" / c.name / "start.cif"]
            for c in cases
        }
        for folder in sorted(path.parent for path in data.glob("ligands/*/data.mtz.gz")):
            is_protease = folder.name.startswith("mpro")
            apo = "ligands/mpro-apo.pdb.gz" if is_protease else "structures/7rin/model.pdb.gz"
            files = [folder / "data.mtz.gz", data / apo, "--ligand", folder / "ligand.cif"]
            runs[folder.name] = ["refine-model", *files]
        refinement.print_whole_runs(self.bench, runs)

    def solving(self) -> None:
        data = self.reference / "data"
        molecules: dict[str, tuple[list[object], float | None]] = {}
        for path in sorted(data.glob("molecules/*/answer.json")):
            answer = read_json(path)
            if "elements" not in answer:
                continue
            arguments = [path.with_name("data.hkl.gz"), "--wavelength", answer["wavelength"]]
            arguments += ["--cell", ",".join(map(str, answer["cell"]))]
            arguments += ["--elements", ",".join(answer["elements"])]
            molecules[path.parent.name] = arguments, answer["r1"]
        solving.print_molecules(self.bench, molecules)
        proteins: dict[str, list[object]] = {
            Path(f).name: [data / f / "data.mtz.gz", "--scatterer", element, "--residues", count]
            for f, (element, count) in ANOMALOUS.items()
        }
        solving.print_phasing(self.bench, proteins)

    def stills(self) -> None:
        few, many = self.simulated("stills", "stills-200", frames=200), self.simulated("stills")
        crystal = stills.true_crystal(many)
        stills.print_comparison(self.bench, few, crystal, install_dials(self.bench))
        stills.print_merging(self.bench, many, crystal)
        lists = self.reference.glob("data/spots/lysozyme-vectors/*.txt")
        stills.print_indexer(self.bench, sorted(lists))

    def many(self) -> None:
        many.print_growth(self.bench)
        many.print_comparison(self.bench, install_dials(self.bench))
        many.print_stream(self.bench, crystals=100_000)

    def live(self) -> None:
        live.print_latency(self.bench, self.simulated("standard"), runs=21)
        live.print_memory(self.bench, series=200)

    def periodic(self) -> None:
        print(output_of(ROOT / "bench/against_periodic_peers", "--harker", self.bench.harker))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; default: all")
    parser.add_argument(
        "--reference",
        type=Path,
        default=ROOT.parent / "shared",
        metavar="DIR",
        help="the folder with check/, sweeps/ and data/; default: ../shared",
    )
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {', '.join(unknown)}: give any of {', '.join(PARTS)}")
    if options.parts != ["periodic"] and not (options.reference / "check").is_dir():
        sys.exit(
            f"The published tables need a simulator and data that are not in this repository, and "
            f"{options.reference} does not hold them. bench/run runs each benchmark without them."
        )
    published = Published(set_up(options), options.reference.absolute())
    for part in options.parts or PARTS:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            getattr(published, part)()
        tables = "\n".join(re.findall(r"(?:^\|.*\n)+", output.getvalue(), re.MULTILINE))
        before, mark, rest = PAGE.read_text().partition(f"<!-- {part} -->\n")
        PAGE.write_text(before + mark + tables + "\n" + rest[rest.index("<!-- end -->") :])
        print(tables, flush=True)


if __name__ == "__main__":
    main()
