"""Keeps TensorFlow's program running, since starting it takes longer than timing a small graph."""

import json
import os
import select
import subprocess

from race.contenders import Command
from race.contest import Disqualified


class Resident:
    """One process that obeys many commands, and is started again if it has crashed.

    TensorFlow reads its environment and makes its threads once, so all the commands must be of one
    Mode.
    """

    def __init__(self) -> None:
        self._process: subprocess.Popen[str] | None = None

    def figures(self, command: Command) -> dict[str, float]:
        """Like command.figures()."""
        program, *words = map(str, command.words)
        process = self._process = self._process or subprocess.Popen(
            [program, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL, env=os.environ | command.environment, errors="replace")
        assert process.stdin and process.stdout
        print(*words, sep="\t", file=process.stdin, flush=True)
        has_ended = select.select([process.stdout], [], [], command.allowed_seconds)[0]
        if not (line := process.stdout.readline() if has_ended else ""):
            self.close()
            late = f"no answer in {command.allowed_seconds:.0f} s"
            raise Disqualified("it crashed" if has_ended else late)
        if not line.startswith("{"):
            raise Disqualified(line.strip())
        return dict(json.loads(line))

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process = None
