"""Times restrained refinement beside Servalcat, from one shaken start and without waters.

bench/run refinement
bench/run refinement data.mtz model.cif --monomers $CLIBD_MON
"""

import io
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import gemmi  # type: ignore[import-not-found, unused-ignore]
import numpy as np
from common import (
    Bench,
    conda_programs,
    existing_path,
    make_parser,
    print_header,
    print_row,
    read_json,
    set_up,
)
from inputs import simulate
from measure import measure

INVENTED = "--format merged --atoms 2500 --cell 50,60,70,90,90,90 --space-group P212121 --d-min 1.8"
SYSTEM_MONOMERS = Path("/usr/share/refmac/monomers")


@dataclass
class Case:
    name: str
    data: Path
    model: Path


def write_shaken(source: Path, path: Path) -> list[str]:
    """No waters, every atom moved by 0.35 A r.m.s., and one B. Returns the residues' names."""
    structure, random = gemmi.read_structure(str(source)), np.random.default_rng(5)
    structure.remove_hydrogens()
    structure.remove_waters()
    mean_b = np.mean([site.atom.b_iso for site in structure[0].all()])
    for site in structure[0].all():
        site.atom.pos += gemmi.Position(*random.normal(0, 0.2, 3))
        site.atom.b_iso, site.atom.aniso = float(mean_b), gemmi.SMat33f(0, 0, 0, 0, 0, 0)
    structure.setup_entities()
    structure.make_mmcif_document().write_file(str(path))
    return list(structure[0].get_all_residue_names())


def deviations(model: Path, monomers: Path) -> str:
    """The polymer's r.m.s. deviations from the library, which is Servalcat's and not Harker's."""
    structure = gemmi.read_structure(str(model))
    structure.setup_entities()
    structure.remove_hydrogens()
    structure.remove_ligands_and_waters()
    structure.remove_empty_chains()
    names = structure[0].get_all_residue_names()
    library = gemmi.read_monomer_lib(str(monomers), names, ignore_missing=True)
    topology = gemmi.prepare_topology(
        structure, library, ignore_unknown_links=True, warnings=io.StringIO()
    )
    bonds = [bond.calculate() - bond.restr.value for bond in topology.bonds]
    angles = [np.degrees(angle.calculate()) - angle.restr.value for angle in topology.angles]
    return f"{np.sqrt(np.mean(np.square(bonds))):.3f}, {np.sqrt(np.mean(np.square(angles))):.2f}"


def servalcat_options(report: dict[str, object], names: list[str], monomers: Path) -> list[object]:
    """What Harker found by itself, Servalcat is told: a twin, NCS, and further dictionaries."""
    options: list[object] = ["--monlib", monomers]
    options += ["--twin"] * bool(report["twin_domains"]) + ["--ncsr"] * bool(report["ncs_groups"])
    files = [f"{name[0].lower()}/{name}.cif" for name in names]
    missing = [SYSTEM_MONOMERS / file for file in files if not (monomers / file).exists()]
    return options + (["--ligand", *missing] if missing else [])


def print_comparison(bench: Bench, cases: list[Case], monomers: Path) -> None:
    servalcat = conda_programs(bench, "servalcat", ["servalcat"]) / "servalcat"
    print_header(
        *("case", "R-free", "Servalcat's", "bonds, angles", "Servalcat's"),
        *("s", "Servalcat's", "ratio"),
    )
    for case in cases:
        folder = bench.work / "refinement" / case.name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        names = write_shaken(case.model, folder / "start.cif")
        gemmi.read_mtz_file(str(case.data)).write_to_file(str(folder / "data.mtz"))
        own = measure(
            [bench.harker, "refine-model", "data.mtz", "start.cif", "--no-waters", "--no-gpu"],
            folder,
        )
        model = read_json(folder / "harker-out/report.json")["model"]
        command = "refine_xtal_norefmac --hklin data.mtz --model start.cif -s xray -o peer"
        options = servalcat_options(model["refinement"], names, monomers)
        peer = measure([servalcat, *command.split(), *options], folder)
        summary = read_json(folder / "peer_stats.json")[-1]["data"]["summary"]
        print_row(
            f"`{case.name}`",
            f"{model['refined']['r_free']:.3f}",
            f"{summary.get('Rfree', summary.get('R1free')):.3f}",
            deviations(folder / "harker-out/refined.cif", monomers),
            deviations(folder / "peer.mmcif", monomers),
            *(f"{x:.1f}" for x in (own.seconds, peer.seconds, peer.seconds / own.seconds)),
        )


def print_whole_runs(bench: Bench, cases: dict[str, list[object]]) -> None:
    """Takes each case's name, and its arguments for `harker`."""
    print_header("case", "atoms", "waters", "R-work", "R-free", "ligand's CC", "s", "MB")
    for name, arguments in cases.items():
        folder = bench.work / "refinement" / "whole" / name
        cost = measure([bench.harker, *arguments, "--no-gpu", "-o", "."], folder)
        model = read_json(folder / "report.json")["model"]
        classes = model["refinement"]["composition"]
        print_row(
            f"`{name}`",
            sum(own["atoms"] for own in classes.values()),
            classes["water"]["atoms"],
            *(f"{model['refined'][key]:.3f}" for key in ("r_work", "r_free")),
            ", ".join(f"{p['real_space_cc']:.2f}" for p in model["ligands"] if p["accepted"]),
            f"{cost.seconds:.1f}",
            f"{cost.megabytes:.0f}",
        )


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument(
        "files",
        nargs="*",
        type=existing_path,
        help="an MTZ file and its model; default: a simulated crystal, without Servalcat",
    )
    parser.add_argument(
        "--monomers",
        type=existing_path,
        default=os.environ.get("CLIBD_MON"),
        help="the CCP4 monomer library, which Servalcat needs; default: $CLIBD_MON",
    )
    options = parser.parse_args()
    if options.files and (len(options.files) != 2 or not options.monomers):
        parser.error("name an MTZ file, its model, and --monomers")
    bench = set_up(options)
    if options.files:
        print_comparison(bench, [Case(options.files[1].stem, *options.files)], options.monomers)
        return
    folder = simulate(bench, INVENTED, "")
    files = [folder / "data.mtz", folder / "search.pdb", "--ligand", folder / "ligand.cif"]
    print_whole_runs(bench, {"invented": ["mr", *files]})


if __name__ == "__main__":
    main()
