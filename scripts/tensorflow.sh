# shellcheck shell=bash
# Sourced by the scripts that need a real TensorFlow. On first use it installs one (2.5 GB) from
# conda-forge into $RUNNEL_PEERS, and it sets $python to that installation's Python.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export RUNNEL_PEERS=${RUNNEL_PEERS:-$HOME/.cache/runnel/peers}
export PYTHONPATH=$root/tests:$root/bench PYTHONDONTWRITEBYTECODE=1 TF_CPP_MIN_LOG_LEVEL=3

# install_peer FOLDER PACKAGE...
install_peer() {
  local prefix=$RUNNEL_PEERS/$1
  [[ -d $prefix/conda-meta ]] && return
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install ${*:2}" >&2
    exit 1
  fi
  micromamba create -y -q -p "$prefix" -c conda-forge "${@:2}" >&2
}

install_peer tensorflow tensorflow-cpu=2.19.1 'libtensorflow_cc=2.19.1=cpu*' python=3.12
# shellcheck disable=SC2034 # Used by the scripts that source this one.
python=$RUNNEL_PEERS/tensorflow/bin/python

# build_peer NAME [SOURCE.cc]... FLAG...
build_peer() {
  local program=$RUNNEL_PEERS/$1 word
  set -- "$root/bench/race/peers/$1.cc" "${@:2}"
  for word; do
    [[ $word != *.cc || $program -nt $word ]] && continue
    g++ -std=c++20 -O2 -DNDEBUG -w -o "$program" "$@"
    return
  done
}

# For compiling and linking against libtensorflow_cc.
tensorflow_flags=(
  -isystem "$RUNNEL_PEERS/tensorflow/include"
  -isystem "$RUNNEL_PEERS/tensorflow/lib/python3.12/site-packages/tensorflow/include"
  -L"$RUNNEL_PEERS/tensorflow/lib" "-Wl,-rpath,$RUNNEL_PEERS/tensorflow/lib"
  -ltensorflow_cc -ltensorflow_framework -lprotobuf
  -labsl_{status,strings,hash,raw_hash_set,log_internal_{message,check_op,nullguard}}
)

build_tensorflow_peer() { build_peer tensorflow_peer "${tensorflow_flags[@]}"; }
