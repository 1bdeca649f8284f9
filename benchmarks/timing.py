"""Times two ways of answering a photo in one run, interleaved."""

import statistics
import time

from leafedge.machine import describe_machine

ROUNDS, QUERIES = 10, 5


def race(contenders, photo):
    """`contenders` maps two names to functions from a photo to a label. The peer comes first."""
    times = {name: [] for name in contenders}
    for _ in range(ROUNDS):
        for name, answer in contenders.items():
            answer(photo)  # warms up, and lets the other's threads fall asleep
            for _ in range(QUERIES):
                start = time.perf_counter()
                answer(photo)
                times[name].append((time.perf_counter() - start) * 1000)
    medians = [statistics.median(each) for each in times.values()]
    for (name, answer), median in zip(contenders.items(), medians, strict=True):
        print(f"{name}: {median:.1f} ms, {answer(photo)}")
    print(f"{medians[0] / medians[1]:.1f} times faster on {describe_machine()['name']}")
