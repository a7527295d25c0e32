"""Holds `run` and `freeze` against a live TensorFlow, on whole models."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import types
from pathlib import Path

import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as tf1
from tensorflow.core.framework.tensor_pb2 import TensorProto

from conformance import judge, model_zoo

_RECORDED = Path(__file__).parent / "models"
_EXPORTED = _RECORDED / "runnel_export"
_SLACK = 10  # Rounding adds up over a model's layers.
_STATE_OPS = {"VarHandleOp", "VariableV2", "Variable", "RestoreV2"}


def _read_case(folder):
    spec = json.loads((folder / "case.json").read_text())

    def tensors(kind, count):
        protos = [(folder / f"{kind}_{i}.pb").read_bytes() for i in range(count)]
        return [tf.make_ndarray(TensorProto.FromString(proto)) for proto in protos]

    return types.SimpleNamespace(
        model=folder / spec["model"],
        flags=["--signature", spec["signature"]] if spec["signature"] else [],
        feeds=dict(zip(spec["feeds"], tensors("feed", len(spec["feeds"])))),
        fetches=spec["fetches"],
        want=tensors("want", len(spec["fetches"])),
        inits=(),
        slack=_SLACK,
    )


def _command(*words):
    result = subprocess.run(list(map(str, words)), capture_output=True, text=True, errors="replace")
    return result.stderr.strip() or f"exit {result.returncode}" if result.returncode else None


def _first_difference(case, results):
    for name, got, want in zip(case.fetches, results, case.want, strict=True):
        got = np.asarray(got, object if want.dtype == object else None)
        if problem := judge.difference(got, want, case.slack):
            return f"{name}: {problem}"
    return None


def _carries_state(case):
    """Whether TensorFlow's second call differs from its first, as a recurrent model's may."""
    model = tf.saved_model.load(str(case.model))
    feeds = {key: tf.constant(value) for key, value in case.feeds.items()}
    first, second = (model.signatures[case.flags[1]](**feeds)[case.fetches[0]] for _ in range(2))
    return not np.array_equal(first, second)


def run(program, case, scratch):
    """Runnel gives TensorFlow's values."""
    arguments = judge.run_arguments(case, scratch)
    failure = _command(program, "run", case.model, *case.flags, *arguments)
    return failure or judge.wrong_output(case, scratch)


def freeze(program, case, scratch):
    """TensorFlow gives the same values from what `freeze` writes, unless a call changes them."""
    fetches = [] if case.flags else [word for name in case.fetches for word in ("--fetch", name)]
    path = scratch / "frozen.pb"
    if failure := _command(program, "freeze", case.model, path, *case.flags, *fetches):
        return None if "cannot be frozen" in failure and _carries_state(case) else failure
    graph_def = tf1.GraphDef.FromString(path.read_bytes())
    if left := _STATE_OPS & {node.op for node in graph_def.node}:
        return f"the graph still has {sorted(left)}"

    def tensor(name):
        return name if ":" in name else f"{name}:0"

    try:
        with tf.Graph().as_default(), tf1.Session() as session:
            tf.import_graph_def(graph_def, name="")
            feeds = {tensor(name): value for name, value in case.feeds.items()}
            # Twice, since a table is filled anew by each run.
            session.run(list(map(tensor, case.fetches)), feeds)
            return _first_difference(case, session.run(list(map(tensor, case.fetches)), feeds))
    except (tf.errors.OpError, ValueError) as error:
        return " ".join(str(error).split())[:400]


def load(_program, case, _scratch):
    """TensorFlow reads the model that Runnel exports, and each tensor of its checkpoint."""
    reader = tf.train.load_checkpoint(str(case.model / "variables" / "variables"))
    for name in reader.get_variable_to_shape_map():
        reader.get_tensor(name)
    return _first_difference(case, model_zoo.call(case.model, case.feeds).values())


def _record():
    for name in model_zoo.RECORDED:
        shutil.rmtree(_RECORDED / name, ignore_errors=True)
        model_zoo.write(name, _RECORDED / name)
        (_RECORDED / name / "saved_model" / "fingerprint.pb").unlink(missing_ok=True)


def main():
    parser = argparse.ArgumentParser("check-models", description=__doc__)
    parser.add_argument("program", type=Path, help="the runnel executable")
    parser.add_argument("folders", nargs="*", type=Path, help="more models, each in a subfolder")
    parser.add_argument("--only", default="", help="only the models whose name contains this")
    parser.add_argument("--record", action="store_true", help="first write models/ anew")
    args = parser.parse_args()
    if args.record:
        _record()
    verdicts = []
    with tempfile.TemporaryDirectory() as scratch_name:
        scratch = Path(scratch_name)
        folders = [scratch / name for name in model_zoo.NAMES] + [_EXPORTED]
        folders += sorted(path.parent for top in args.folders for path in top.glob("*/case.json"))
        for folder in (folder for folder in folders if args.only in folder.name):
            if folder.parent == scratch:
                model_zoo.write(folder.name, folder)
            case = _read_case(folder)
            for check in [run, freeze] + [load] * (folder == _EXPORTED):
                problem = check(args.program.resolve(), case, scratch)
                verdicts.append(not problem)
                print(f"{folder.name} {check.__name__}: {problem or 'ok'}", flush=True)
    print(f"{verdicts.count(True)} passed, {verdicts.count(False)} failed")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
