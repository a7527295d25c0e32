"""The race on one of the built-in workloads."""

from race import contenders, contest, networks, training, workloads
from race.contest import Result, Settings
from race.prepared import prepare

WORKLOADS = workloads.STANDARD | workloads.EXTRA | networks.WORKLOADS | training.WORKLOADS
GROUPS = {
    "standard": list(workloads.STANDARD),
    "extra": list(workloads.EXTRA),
    "networks": list(networks.WORKLOADS),
    "training": list(training.WORKLOADS),
}

# A longer call always gains from more threads. Under it, a peer's threads may spend a hundred
# times as long in waiting for each other as one thread takes for the work.
_ONE_THREAD_UNDER_MICROS = 50_000
# Finding these out again would take a minute each.
_NEVER_READY = {"dag": ["xla"]}


def race(name: str, peers: list[str], settings: Settings) -> Result:
    workload = prepare(name, WORKLOADS[name])
    if name in training.WORKLOADS:
        peers = [peer for peer in peers if peer not in contenders.INFERENCE_ONLY]

    def time(mode: contest.Mode) -> float:
        if mode.runtime in _NEVER_READY.get(name, []):
            raise contest.Disqualified("not tried, since it does not finish compiling")
        return contenders.time_call(mode, workload, settings)

    return contest.run(name, peers, settings, time, _ONE_THREAD_UNDER_MICROS)
