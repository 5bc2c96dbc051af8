"""`harker live` over real sockets."""

import random
import signal
import subprocess
import threading

import h5py
import pytest
import zmq
from conftest import simulate
from streams import (
    SMALL,
    Service,
    await_true,
    bound,
    chunks_of,
    process_master,
    report_in,
    send,
    stream_v1,
    stream_v2,
)

import harker


@pytest.fixture(scope="module")
def long_sweep(tmp_path_factory):
    options = "--pixels 900 --d-min 1.8 --photons 900 --frame-count 180"
    return simulate(tmp_path_factory.mktemp("long"), options)


def codes_in(folder):
    return {warning["code"] for warning in report_in(folder)["warnings"]}


def test_the_result_is_the_same_whenever_and_however_the_frames_come(long_sweep, tmp_path):
    start, *images, end = stream_v2(long_sweep)
    shuffled = random.Random(1).sample(images + images[:9], len(images) + 9)
    with bound() as socket, Service(socket, tmp_path, "--series", "4") as live:
        send(socket, [start, *images[:24]])
        assert await_true(lambda: live.status().get("first_cell_frames")) * 0.5 <= 15
        assert sorted(round(edge) for edge in live.status()["cell"][:3]) == [38, 58, 58]
        send(socket, images[24:-1])
        await_true(lambda: live.status()["history"] or send(socket, images[:1]))
        assert live.status()["state"] == "processing"
        send(socket, [images[-1], end, start, *shuffled, end, *stream_v1(long_sweep)])
        # This frame comes long after it was given up.
        send(socket, [start, *images[:5], *images[6:-1]])
        await_true(lambda: live.status(4).get("cell"))
        send(socket, [images[5], images[-1], end])
        first, *others = live.results()
    assert any("integrated as they came" in note for note in report_in(first)["notes"])
    for other in others:
        for name in ("merged.mtz", "unmerged.mtz", "unmerged.hkl"):
            assert (other / name).read_bytes() == (first / name).read_bytes()

    with h5py.File(first / "frames_data_000001.h5") as file:
        saved = file["entry/data/data"].id
        assert [saved.read_direct_chunk((n, 0, 0))[1] for n in range(180)] == chunks_of(long_sweep)[
            0
        ]
    again = process_master(first, tmp_path / "again")
    overall = [report["merging"]["overall"] for report in (report_in(first), again.report)]
    for key, tolerance in (("observations", 0.01), ("r_meas", 0.03)):
        assert overall[0][key] == pytest.approx(overall[1][key], rel=tolerance)
    assert {path.name for path in again.folder.iterdir()} <= {path.name for path in first.iterdir()}


def test_stills_give_the_same_in_any_order_and_can_be_followed(tmp_path):
    stills = simulate(tmp_path / "stills", f"{SMALL} --width 0 --frame-count 450")
    start, *images, end = stream_v2(stills)
    known = ["--cell", "40,40,30,90,90,90", "--space-group", "P43212"]
    with bound() as socket, Service(socket, tmp_path / "out", "--series", "2", *known) as live:
        send(socket, [start, *images[:400]])
        await_true(lambda: live.status().get("cell"))
        send(socket, [*images[400:], end, start, *reversed(images), end])
        first, second = live.results()
    assert report_in(first)["stills"]["frames"] == 450
    assert report_in(first)["merging"]["overall"]["cc_half"] > 0.8
    followed = harker.process(
        first / "frames_master.h5",
        output=tmp_path / "followed",
        follow=True,
        cell=known[1],
        space_group=known[3],
    )
    for other in (second, followed.folder):
        assert (other / "merged.mtz").read_bytes() == (first / "merged.mtz").read_bytes()


def test_a_bad_series_and_a_sender_that_restarts_do_not_end_the_shift(
    sweep_folder, blank_folder, tmp_path
):
    with bound() as socket:
        address = socket.last_endpoint.decode()
    with Service(address, tmp_path, "--series", "4", "--delete-frames") as live:
        with bound(address=address) as socket:
            send(socket, stream_v2(blank_folder))
            send(socket, stream_v2(sweep_folder, incident_wavelength=0))
            send(socket, stream_v2(sweep_folder)[:31])
            await_true(lambda: live.status(3).get("cell"))
        live.logged("The connection to the sender is lost")
        # ZeroMQ never connects again to a peer that has broken its protocol.
        with bound(zmq.STREAM, address) as socket:
            peer = socket.recv_multipart()[0]
            socket.send_multipart([peer, b"\xff" + bytes(8) + b"\x7f\x03\x01" + b"nonsense" * 9])
            live.logged("Connecting again")
        with bound(address=address) as socket:
            send(socket, stream_v2(sweep_folder))
            blank, cut, whole = live.results(status=2)
    assert report_in(blank)["status"] == "failed"
    assert "--wavelength" in live.status(2)["verdict"]
    assert "frames_missing" in codes_in(cut) - codes_in(whole)
    assert [path.parent.name[:6] for path in tmp_path.glob("*/*master.h5")] == ["000002"]


def test_sigterm_finishes_what_has_come(sweep_folder, tmp_path):
    with bound() as socket, Service(socket, tmp_path) as live:
        send(socket, stream_v2(sweep_folder)[:31])
        await_true(lambda: live.status().get("cell"))
        live.process.send_signal(signal.SIGTERM)
        (result,) = live.results()
    assert report_in(result)["sweeps"][0]["frames"] == [1, 30]
    assert "Harker was stopped" in live.logged("30 of 40 frames came")


def test_a_second_signal_leaves_the_frames_saved(sweep_folder, tmp_path):
    with bound() as socket, Service(socket, tmp_path / "out") as live:
        send(socket, stream_v2(sweep_folder)[:31])
        await_true(lambda: live.status().get("cell"))
        for number in (signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGCONT):
            live.process.send_signal(number)
        assert live.results(status=2) == []
    assert live.status()["state"] == "unfinished"
    assert process_master(next(live.folder.glob("0*")), tmp_path / "later").report["merging"]


def test_it_can_subscribe_or_bind(sweep_folder, tmp_path):
    with (
        bound(zmq.XPUB) as socket,
        Service(socket, tmp_path / "sub", "--subscribe", "--series", "1") as live,
    ):
        socket.recv()
        send(socket, stream_v2(sweep_folder))
        (subscribed,) = live.results()
    with (
        Service("tcp://127.0.0.1:*", tmp_path / "bind", "--bind", "--series", "1") as live,
        zmq.Context() as context,
        context.socket(zmq.PUSH) as socket,
    ):
        socket.linger = 0
        socket.connect(live.logged("Waiting for series from "))
        send(socket, stream_v2(sweep_folder))
        (pulled,) = live.results()
    assert (subscribed / "merged.mtz").read_bytes() == (pulled / "merged.mtz").read_bytes()


def test_python_takes_the_series_of_harker_simulate(tmp_path):
    command = f"harker simulate {SMALL} --frame-count 40 --width 1 --rate 999 --series 2"
    sending = [*command.split(), "--send", "tcp://127.0.0.1:*", "-o", tmp_path / "truth"]
    with subprocess.Popen(sending, stdout=subprocess.PIPE, text=True) as sender:
        address, results = sender.stdout.readline().split()[2].rstrip(":"), []
        folders = harker.live(
            address, output=tmp_path, series=2, d_min=2.5, on_series=results.append
        )
    assert folders == [result.folder for result in results] == sorted(tmp_path.glob("0*"))
    assert [round(x) for x in results[1].report["crystal"]["cell"][:3]] == [40, 40, 30]


def test_a_listener_ends_it_and_bad_options_are_refused_at_once(sweep_folder, tmp_path):
    def stop(step, _):
        if step == "index":
            raise KeyError(step)

    with bound() as socket:
        address = socket.last_endpoint.decode()
        sender = threading.Thread(target=send, args=(socket, stream_v2(sweep_folder)))
        sender.start()
        with pytest.raises(KeyError):
            harker.live(address, output=tmp_path, progress=stop)
        sender.join()
        assert "Not processed" in (tmp_path / "live.log").read_text()
        for words, given, options in (
            ("no stream's address", "127.0.0.1:9", {}),
            ("cannot be bound", address, {"bind": True}),
            ("absent.pdb", address, {"model": "absent.pdb"}),
        ):
            with pytest.raises(harker.InputError, match=words):
                harker.live(given, output=tmp_path / "refused", **options)


def test_a_series_goes_on_to_be_solved(tmp_path):
    options = (
        "--cell 9,11,13,90,90,90 --space-group P212121 --d-min 0.9 --wavelength 0.7 --pixels 500"
    )
    sweep = simulate(tmp_path / "frames", options + " --width 1 --frame-count 150 --photons 2000")
    with (
        bound() as socket,
        Service(socket, tmp_path / "out", "--series", "1", "--elements", "C,O") as live,
    ):
        send(socket, stream_v2(sweep))
        # The simulator's intensities are random, and belong to no molecule.
        (folder,) = live.results(1)
    assert report_in(folder)["structure"]["verdict"] == "unsolved"
    assert (folder / "merged.mtz").exists()
