"""Step a crowd planner for a long time among ever new people, and print its peak memory.

python scripts/watch_memory.py linres-tube --ticks 100000
"""

import argparse
import resource

import numpy as np

from foresight_isaac.api import BaseObservation, make_controller

PEOPLE, LAP_M = 4, 12.0


def main() -> None:
    """Each person gets a new id whenever they come round again."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("planner")
    parser.add_argument("--ticks", type=int, default=100_000)
    args = parser.parse_args()
    controller, lanes = make_controller(args.planner), np.arange(PEOPLE)
    for tick in range(1, args.ticks + 1):
        laps, walked = np.divmod(0.12 * tick + 3.0 * lanes, LAP_M)
        seen = BaseObservation(
            time=0.1 * tick,
            position=np.zeros(2),
            velocity=np.zeros(2),
            goal=np.array([20.0, 0]),
            people=np.column_stack([LAP_M / 2 - walked, 1.0 + lanes]),
            ids=PEOPLE * laps.astype(int) + lanes,
        )
        controller.step(seen)
        if tick % max(args.ticks // 5, 1) == 0:
            print(f"{tick} ticks: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss} kB")


if __name__ == "__main__":
    main()
