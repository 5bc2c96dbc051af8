"""A sender that shares no code with Harker's, and `harker live` as a process to send to."""

import json
import subprocess
import time
from contextlib import contextmanager

import cbor2
import h5py
import zmq

import harker

SMALL = "--cell 40,40,30,90,90,90 --pixels 500 --d-min 2 --photons 400"


def chunks_of(folder):
    with h5py.File(folder / "sweep_data_000001.h5") as file:
        data = file["data"]
        return [data.id.read_direct_chunk((n, 0, 0))[1] for n in range(len(data))], data.shape[1:]


def geometry_of(folder):
    """In the keys of Stream V1."""
    header = folder / "header"
    subprocess.run(["harker", "import", folder / "sweep_master.h5", "-q", "-o", header], check=True)
    sweep = json.loads((header / "report.json").read_text())["sweeps"][0]
    panel = json.loads((header / "imported.expt").read_text())["detector"][0]["panels"][0]
    return {
        "wavelength": sweep["wavelength"],
        "detector_distance": sweep["distance"] / 1000,
        "beam_center_x": sweep["beam_centre"][0],
        "beam_center_y": sweep["beam_centre"][1],
        "x_pixel_size": panel["pixel_size"][0] / 1000,
        "y_pixel_size": panel["pixel_size"][1] / 1000,
        "sensor_material": panel["material"],
        "sensor_thickness": panel["thickness"] / 1000,
        "omega_increment": sweep["width"],
        "nimages": sweep["frames"][1],
    }


def stream_v2(folder, series=1, **changes):
    def encoded(kind, fields):
        return [cbor2.dumps(cbor2.CBORTag(55799, {"type": kind, "series_id": series} | fields))]

    def image(chunk):
        pixels = cbor2.CBORTag(69, cbor2.CBORTag(56500, ["bslz4", 2, chunk]))
        return {"threshold_1": cbor2.CBORTag(40, [list(shape), pixels])}

    (chunks, shape), given = chunks_of(folder), geometry_of(folder)
    start = given | {
        "incident_wavelength": given["wavelength"],
        "pixel_size_x": given["x_pixel_size"],
        "pixel_size_y": given["y_pixel_size"],
        "number_of_images": len(chunks),
        "goniometer": {"omega": {"start": 0, "increment": given["omega_increment"]}},
    }
    images = [encoded("image", {"image_id": n, "data": image(c)}) for n, c in enumerate(chunks)]
    return [encoded("start", start | changes), *images, encoded("end", {})]


def stream_v1(folder):
    def part(kind, **fields):
        return json.dumps({"htype": kind + "-1.0", "series": 1} | fields).encode()

    chunks, shape = chunks_of(folder)
    layout = part("dimage_d", shape=shape[::-1], type="uint16", encoding="bs16-lz4<")
    return [
        [part("dheader", header_detail="basic"), json.dumps(geometry_of(folder)).encode()],
        *(
            [part("dimage", frame=n), layout, c, part("dconfig"), b"?"]
            for n, c in enumerate(chunks)
        ),
        [part("dseries_end")],
    ]


def await_true(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@contextmanager
def bound(kind=zmq.PUSH, address="tcp://127.0.0.1:*"):
    with zmq.Context() as context, context.socket(kind) as socket:
        socket.sndtimeo, socket.rcvtimeo, socket.linger = 120_000, 120_000, 0
        socket.bind(address)
        yield socket


def send(socket, messages):
    for parts in messages:
        socket.send_multipart(parts)


class Service:
    def __init__(self, socket, folder, *options):
        address = socket if isinstance(socket, str) else socket.last_endpoint.decode()
        self.folder = folder
        self.process = subprocess.Popen(["harker", "live", address, "-q", "-o", folder, *options])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def logged(self, text):
        """Waits for a line with the text, and returns the rest of that line."""
        log = self.folder / "live.log"
        await_true(lambda: log.exists() and text in log.read_text())
        return log.read_text().split(text)[1].split("\n")[0]

    def status(self, number=1):
        found = next(self.folder.glob(f"{number:06}_*/status.json"), None)
        return json.loads(found.read_text()) if found else {}

    def results(self, status=0):
        assert self.process.wait(300) == status
        return sorted(path.parent for path in self.folder.glob("*/report.json"))


def report_in(folder):
    return json.loads((folder / "report.json").read_text())


def process_master(series, output):
    return harker.process(series / "frames_master.h5", output=output)
