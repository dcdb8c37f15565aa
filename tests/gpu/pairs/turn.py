"""Lets programs start together and then have the GPU in turn, as scripts/harness/pairs.py describes."""

import itertools
import json
import sys
import time

WARM_UP = 3


def wait_for_turn():
    print("ready", flush=True)
    sys.stdin.readline()


def answer(**figures):
    """Then waits for the end of its input, so that its exit disturbs no other program's turn."""
    print(json.dumps(figures), flush=True)
    sys.stdin.read()


def differences(moments):
    return [end - start for start, end in itertools.pairwise(moments)]


def take_turn(step, wait, steps):
    """Gives the total time of `steps` steps, and the host's time for each.

    `step` gets its number, which is 0 for the WARM_UP steps before the turn and the WARM_UP at its start.
    `wait` gets what the last step returned, and waits for the GPU.
    """

    def run(numbers):
        moments = [time.perf_counter_ns()]
        for number in numbers:
            result = step(number)
            moments.append(time.perf_counter_ns())
        wait(result)
        return time.perf_counter_ns() - moments[0], differences(moments)

    # One place calls `run`, so that every step has the same stack.
    for phase, numbers in enumerate([[0] * WARM_UP, [0] * WARM_UP, range(steps)]):
        if phase == 1:
            wait_for_turn()
        times = run(numbers)
    return times


def run_pair(pairs, wait):
    """Runs the pair that the arguments name. It gives its step, and how many to take."""
    step, steps = pairs[sys.argv[1]](sys.argv[2:] == ["mended"])
    answer(steps=steps, total_ns=take_turn(step, wait, steps)[0])
