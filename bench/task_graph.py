"""Reads the tasks that HARKER_TRACE recorded, and replays them on any number of workers."""

import heapq
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

# What oneTBB takes to hand a task to another core, and to gather a loop's tasks again, in seconds.
TASK_COST, LOOP_COST = 1e-6, 10e-6


@dataclass
class TaskGraph:
    """Pieces of work, each of which may start when all that lead to it have ended."""

    seconds: list[float] = field(default_factory=list)
    followers: list[list[int]] = field(default_factory=list)
    # The step, and the outermost loop that a piece is in or else comes before.
    places: list[tuple[str, str]] = field(default_factory=list)
    # The sum of the recorded times, without the costs above.
    work: float = 0

    def add(self, after: list[int], place: tuple[str, str], seconds: float = 0) -> int:
        for earlier in after:
            self.followers[earlier].append(len(self.seconds))
        self.seconds.append(seconds)
        self.followers.append([])
        self.places.append(place)
        return len(self.seconds) - 1

    def replay(self, workers: int) -> tuple[float, dict[tuple[str, str], float]]:
        """Returns the time of a greedy schedule, and what idle workers lose in each place."""
        waiting = [0] * len(self.seconds)
        for followers in self.followers:
            for piece in followers:
                waiting[piece] += 1
        ready, now = [0], 0.0
        running: list[tuple[float, int]] = []
        lost: dict[tuple[str, str], float] = defaultdict(float)
        while ready or running:
            while ready and len(running) < workers:
                piece = heapq.heappop(ready)
                heapq.heappush(running, (now + self.seconds[piece], piece))
            idle = 1 - len(running) / workers
            end, piece = heapq.heappop(running)
            lost[self.places[piece]] += (end - now) * idle
            now = end
            for follower in self.followers[piece]:
                waiting[follower] -= 1
                if waiting[follower] == 0:
                    heapq.heappush(ready, follower)
        return now, lost


@dataclass
class OpenLoop:
    name: str
    before: int
    # For a stream, how many of its indices may be open at once; 0 for a plain loop.
    limit: int
    # The last piece of each task so far.
    ends: list[int] = field(default_factory=list)

    def needs_of_next(self) -> list[int]:
        """A stream's tasks are start, work and finish in turn; the first and last go in order."""
        if self.limit == 0:
            return [self.before]
        count = len(self.ends)
        steps_back = [(3, 3 * self.limit - 2), (1,), (1, 3)][count % 3]
        return [self.before, *(self.ends[count - n] for n in steps_back if n <= count)]


def read_trace(path: Path) -> TaskGraph:
    heading, *lines = path.read_text().splitlines()
    if heading != "harker-task-trace 1":
        sys.exit(f"{path} is no trace of Harker's tasks.")
    graph, step = TaskGraph(), "start"
    loops: list[OpenLoop] = []
    piece = graph.add([], (step, ""))
    for line in lines:
        event, nanoseconds, limit, name = line.split(" ", 3)
        graph.seconds[piece] += 1e-9 * int(nanoseconds)
        graph.work += 1e-9 * int(nanoseconds)
        if event in "[<":
            if not loops:
                graph.places[piece] = (step, f"before {name}")
            loops.append(OpenLoop(name, piece, int(limit)))
        elif event == ".":
            loops[-1].ends.append(piece)
        if event in "[<.":
            needs, cost = loops[-1].needs_of_next(), TASK_COST
        elif event == "]":
            ends = loops.pop().ends
            needs, cost = [piece, *ends], LOOP_COST if len(ends) > 1 else 0
        else:
            step, needs, cost = step if loops else name, [piece], 0
        piece = graph.add(needs, (step, loops[0].name if loops else ""), cost)
    return graph
