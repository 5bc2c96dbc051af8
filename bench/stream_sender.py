"""Plays an NXmx sweep as a DECTRIS detector would send it, in Stream V2."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cbor2  # type: ignore[import-not-found, unused-ignore]
import h5py  # type: ignore[import-not-found, import-untyped, unused-ignore]
import zmq  # type: ignore[import-not-found, unused-ignore]
from common import Bench, output_of, read_json

BITSHUFFLE_FILTER = "32008"
TAG_BY_PIXEL_SIZE = {1: 64, 2: 69, 4: 70}


def message(kind: str, fields: dict[str, object]) -> bytes:
    names = {"type": kind, "series_id": 1, "series_unique_id": "bench"}
    return bytes(cbor2.dumps(cbor2.CBORTag(55799, names | fields)))


def channel(shape: Sequence[int], pixel_size: int, content: object) -> dict[str, object]:
    pixels = cbor2.CBORTag(TAG_BY_PIXEL_SIZE[pixel_size], content)
    return {"threshold_1": cbor2.CBORTag(40, [list(shape), pixels])}


def stacks_of(master: Any) -> Iterator[Any]:  # noqa: ANN401
    for _, stack in sorted(master["entry/data"].items()):
        if stack.ndim != 3:
            continue
        if not stack.is_virtual:
            yield stack
            continue
        for source in stack.virtual_sources():
            yield h5py.File(Path(master.filename).parent / source.file_name)[source.dset_name]
        return


def images_of(master: Any) -> Iterator[dict[str, object]]:  # noqa: ANN401
    for stack in stacks_of(master):
        if BITSHUFFLE_FILTER not in stack._filters:
            raise SystemExit(f"{master.filename}: the frames must be in bitshuffle-LZ4.")
        size = stack.dtype.itemsize
        for index in range(len(stack)):
            chunk = stack.id.read_direct_chunk((index, 0, 0))[1]
            yield channel(stack.shape[1:], size, cbor2.CBORTag(56500, ["bslz4", size, chunk]))


def start_fields(bench: Bench, path: Path) -> dict[str, object]:
    """The geometry is that which `harker import` reads."""
    folder = bench.work / "live-header"
    output_of(bench.harker, "import", path, "-q", "-o", folder)
    sweep = read_json(folder / "report.json")["sweeps"][0]
    panel = read_json(folder / "imported.expt")["detector"][0]["panels"][0]
    return {
        "number_of_images": sweep["frames"][1],
        "incident_wavelength": sweep["wavelength"],
        "beam_center_x": sweep["beam_centre"][0],
        "beam_center_y": sweep["beam_centre"][1],
        "detector_distance": sweep["distance"] / 1000,
        "pixel_size_x": panel["pixel_size"][0] / 1000,
        "pixel_size_y": panel["pixel_size"][1] / 1000,
        "sensor_material": panel["material"],
        "sensor_thickness": panel["thickness"] / 1000,
        "saturation_value": int(sweep["saturation"]),
        "goniometer": {"omega": {"start": sweep["start"], "increment": sweep["width"]}},
    }


def messages_of(bench: Bench, path: Path) -> list[bytes]:
    """They are all made beforehand, so that the sender takes little from the cores."""
    with h5py.File(path) as master:
        images = enumerate(images_of(master))
        frames = [message("image", {"image_id": n, "data": data}) for n, data in images]
    return [message("start", start_fields(bench, path)), *frames, message("end", {})]


class Sender:
    def __init__(self) -> None:
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.PUSH)
        self.socket.setsockopt(zmq.SNDTIMEO, 600_000)
        self.socket.bind("tcp://127.0.0.1:*")
        self.address: str = self.socket.last_endpoint.decode()

    def send(self, messages: Sequence[bytes], rate: float) -> float:
        """Sends a series at so many frames a second, and returns the time of its last frame."""
        self.socket.send(messages[0])
        start = time.perf_counter()
        for count, image in enumerate(messages[1:-1], 1):
            time.sleep(max(0, start + count / rate - time.perf_counter()))
            self.socket.send(image, copy=False)
        self.socket.send(messages[-1])
        return start + (len(messages) - 2) / rate
