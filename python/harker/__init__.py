"""Diffraction images to merged intensities and maps; periodic neighbours and PME.

`process`, `scale`, `mr`, `validate`, `refine_model`, `solve`, `phase`, `difference`, `live` and
`view` do what the commands of those names do. The other functions are the parts on their own, with
NumPy arrays in and out. Lengths are in angstroms, detector geometry in millimetres and pixels, and
angles in degrees.
"""

from . import _core
from ._density import Model, model_density, read_model
from ._errors import DeviceFault, Error, InputError, NoResult
from ._jobs import JobResult, difference, mr, phase, process, refine_model, scale, solve, validate
from ._lattices import Lattice, Predictions, index_vectors, predict
from ._live import live, view
from ._neighbors import Neighbors, NeighborSearch
from ._pme import Pme, PmeParameters, PmeResult, choose_pme_parameters
from ._spots import Spots, find_spots
from ._sweeps import Sweep, read_sweeps

__version__: str = _core.version
__all__ = [
    "DeviceFault",
    "Error",
    "InputError",
    "JobResult",
    "Lattice",
    "Model",
    "NeighborSearch",
    "Neighbors",
    "NoResult",
    "Pme",
    "PmeParameters",
    "PmeResult",
    "Predictions",
    "Spots",
    "Sweep",
    "choose_pme_parameters",
    "difference",
    "find_spots",
    "index_vectors",
    "live",
    "model_density",
    "mr",
    "phase",
    "predict",
    "process",
    "read_model",
    "read_sweeps",
    "refine_model",
    "scale",
    "solve",
    "validate",
    "view",
]

# So that help, tracebacks and pickles use the names that stay.
for _name in __all__:
    globals()[_name].__module__ = __name__
