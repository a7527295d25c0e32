"""Times a peer that Python drives, in a process of its own so that its threads disturb no other."""

import importlib
import json
import pickle
import statistics
import sys
import time
from pathlib import Path

import numpy as np


def main(peer: str, model: Path, folder: Path, threads: int, seconds: float) -> None:
    feeds, outputs = pickle.loads((folder / "ends.pickle").read_bytes())
    module = importlib.import_module(f"race.peers.{peer}_peer")
    start = time.perf_counter()
    run, read_result = module.prepare(model, feeds, outputs[0], threads)
    run()
    load = time.perf_counter() - start
    run()
    times, end = [], time.perf_counter() + seconds
    while (start := time.perf_counter()) < end:
        run()
        times.append(time.perf_counter() - start)
    np.save(folder / "peer_result.npy", read_result())
    print(json.dumps({"load_us": 1e6 * load, "median_us": 1e6 * statistics.median(times)}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]), int(sys.argv[4]), float(sys.argv[5]))
