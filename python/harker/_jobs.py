"""The commands that write a folder of results."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from . import _core
from ._arguments import File, files
from ._options import option_help, option_texts

Progress: TypeAlias = Callable[[str, float], object]


@dataclass(frozen=True, kw_only=True)
class JobResult:
    """What a command found.

    Attributes:
        folder: where its files are.
        report: the content of report.json.
        summary: what the command prints.
    """

    folder: Path
    report: dict[str, Any] = field(repr=False)
    summary: str = field(repr=False)


def _run(
    command: str,
    inputs: list[File],
    output: File,
    progress: Progress | None,
    options: dict[str, object],
) -> JobResult:
    folder = Path(output).absolute()
    report, summary = _core.run_job(
        command, inputs, Path(output), option_texts(command, options), progress
    )
    return JobResult(folder=folder, report=json.loads(report), summary=summary)


def process(
    images: File | Iterable[File],
    *,
    output: File = "harker-out",
    progress: Progress | None = None,
    **options: object,
) -> JobResult:
    """Takes images to merged intensities and, with `model`, to maps.

    Args:
        images: NXmx masters, frames, a folder, a template, a list, an XDS.INP or an .expt.
    """
    return _run("process", files(images), output, progress, options)


def scale(
    inputs: File | Iterable[File],
    *,
    output: File = "harker-out",
    progress: Progress | None = None,
    **options: object,
) -> JobResult:
    """Sorts, scales and merges integrated sweeps or stills and, with `model`, goes on to maps.

    Args:
        inputs: .expt and .refl files, unmerged files, CrystFEL streams, or folders of stills.
    """
    return _run("scale", files(inputs), output, progress, options)


def mr(
    data: File,
    models: File | Iterable[File],
    *,
    output: File = "harker-out",
    progress: Progress | None = None,
    **options: object,
) -> JobResult:
    """Places models by molecular replacement, and goes on as `validate` does.

    Args:
        data: merged reflections, as MTZ, mmCIF or Scalepack.
        models: a PDB or mmCIF file for each part of the crystal.
    """
    return _run("mr", [data, *files(models)], output, progress, options)


def validate(
    data: File,
    model: File,
    *,
    output: File = "harker-out",
    progress: Progress | None = None,
    **options: object,
) -> JobResult:
    """Holds a model against merged data: R factors, refinement, maps and blobs.

    Args:
        data: merged reflections, as MTZ, mmCIF or Scalepack.
        model: a PDB or mmCIF file that is about in place.
    """
    return _run("validate", [data, model], output, progress, options)


def refine_model(
    data: File,
    model: File,
    *,
    output: File = "harker-out",
    progress: Progress | None = None,
    **options: object,
) -> JobResult:
    """Refines a placed model with restraints, adds waters, and fits any `ligand`.

    Args:
        data: merged reflections, as MTZ, mmCIF or Scalepack.
        model: a PDB or mmCIF file that is about in place.
    """
    return _run("refine-model", [data, model], output, progress, options)


def solve(
    inputs: File | Iterable[File],
    *,
    output: File = "harker-out",
    progress: Progress | None = None,
    **options: object,
) -> JobResult:
    """Solves and refines a small molecule that has the given `elements`.

    Args:
        inputs: what `scale` takes, a CIF with its hkl inside, or merged reflections.
    """
    return _run("solve", files(inputs), output, progress, options)


def phase(
    inputs: File | Iterable[File],
    *,
    output: File = "harker-out",
    progress: Progress | None = None,
    **options: object,
) -> JobResult:
    """Phases a protein by the anomalous signal of its `scatterer`.

    Args:
        inputs: merged reflections with Bijvoet pairs, or what `scale` takes.
    """
    return _run("phase", files(inputs), output, progress, options)


def difference(
    data: File,
    reference: File,
    model: File,
    *,
    output: File = "harker-out",
    progress: Progress | None = None,
    **options: object,
) -> JobResult:
    """Maps the differences between two data sets, with a model's phases.

    Args:
        data: merged reflections, as MTZ, mmCIF or Scalepack.
        reference: the merged reflections to subtract from them.
        model: a PDB or mmCIF file of the reference's structure.
    """
    return _run("difference", [data, reference, model], output, progress, options)


_SHARED_HELP = """
        output: the folder for the results.
        progress: called, from any thread, with the step's name and the fraction of it that is done.
            What it raises ends the job.
        options: those of the command, as listed below. A flag takes True, several values go in
            a tuple or list, and None leaves an option out.

    Raises:
        InputError: for a bad option or file.
        NoResult: if the data give no result; report.json is written first.

    Options:
"""

for _job in (process, scale, mr, validate, refine_model, solve, phase, difference):
    if _job.__doc__:
        # Python 3.13 and later strip a docstring's indent.
        _indent = 4 if "\n    Args:" in _job.__doc__ else 0
        _options = option_help(_job.__name__.replace("_", "-"))
        _rest = (_SHARED_HELP + _options).replace("\n    ", "\n" + " " * _indent)
        _job.__doc__ = _job.__doc__.rstrip() + _rest
