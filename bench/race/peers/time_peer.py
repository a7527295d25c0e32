"""Times a peer that Python drives, in a process of its own so that its threads disturb no other."""

import importlib
import json
import pickle
import statistics
import sys
import time
from pathlib import Path

import numpy as np


def main(peer: str, folder: Path, threads: int, seconds: float) -> None:
    feeds, output = pickle.loads((folder / "ends.pickle").read_bytes())
    module = importlib.import_module(f"race.peers.{peer}_peer")
    run, read_result = module.prepare(folder / "graph.pb", feeds, output, threads)
    run()
    run()
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        run()
        times.append(time.perf_counter() - start)
    np.save(folder / "peer_result.npy", read_result())
    print(json.dumps({"median_us": 1e6 * statistics.median(times)}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), float(sys.argv[4]))
