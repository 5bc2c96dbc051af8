"""The replay behind the projections for many cores, on traces that can be scheduled by hand."""

import runpy
from pathlib import Path

import pytest

read_trace = runpy.run_path(str(Path(__file__).parents[2] / "bench/task_graph.py"))["read_trace"]


def seconds_on(tmp_path, workers, *events):
    """Each event is its symbol, the seconds of work before it, and any limit of a stream."""
    lines = [f"{symbol} {seconds * 10**9} {sum(limit)} x" for symbol, seconds, *limit in events]
    (tmp_path / "trace").write_text("\n".join(["harker-task-trace 1", *lines]))
    return pytest.approx(read_trace(tmp_path / "trace").replay(workers)[0], abs=1e-3)


@pytest.mark.parametrize(("workers", "expected"), [(1, 12), (2, 9), (3, 6), (64, 6)])
def test_a_loop_is_no_wider_than_its_tasks(tmp_path, workers, expected):
    events = [("[", 2), (".", 3), (".", 3), (".", 3), ("]", 0), ("#", 1)]
    assert seconds_on(tmp_path, workers, *events) == expected


def test_nested_loops_share_the_workers(tmp_path):
    inner = [("[", 1), (".", 2), (".", 2), ("]", 0), (".", 0)]
    assert seconds_on(tmp_path, 4, ("[", 0), *inner, *inner, ("]", 0)) == 3


@pytest.mark.parametrize(("limit", "expected"), [(1, 24), (3, 12)])
def test_a_stream_keeps_its_order_and_its_limit(tmp_path, limit, expected):
    index = [(".", 1), (".", 5), (".", 2)]
    assert seconds_on(tmp_path, 64, ("<", 0, limit), *3 * index, ("]", 0)) == expected
