#!/usr/bin/env bash
# What a newcomer meets in a shell: the line that inspect offers, pictures, completion, the manual.
set -euo pipefail
trap 'echo "failed at line $LINENO" >&2' ERR

PATH=$PWD/cli:$PATH
models=$PWD/tests/conformance/models
cd "$TEST_TMPDIR"

has() { [[ $1 == *"$2"* ]] || { echo "no '$2' in: $1" >&2; return 1; }; }
offered() { runnel inspect "$@" | sed -n 's/^  \(runnel run .*\)/\1/p'; }
run_offered() { sh -c "$(offered "$@")"; }

input() {
  echo "node { name: \"$1\" op: 'Placeholder' attr { key: 'dtype' value { type: $2 } }
          attr { key: 'shape' value { shape { $3 } } } }"
}
op() { echo "node { name: \"$1\" op: '$2' input: [$3] attr { key: 'T' value { type: DT_FLOAT } } }"; }
weights="node { name: 'w' op: 'Const' attr { key: 'dtype' value { type: DT_FLOAT } }
  attr { key: 'value' value { tensor { dtype: DT_FLOAT float_val: 2
    tensor_shape { dim { size: 5 } dim { size: 1 } } } } } }"

# The rank and the sizes of x are left open, and only [?,5] fits.
{ input x DT_FLOAT 'unknown_rank: true'; echo "$weights"; op y MatMul "'x', 'w'"; } >open.pbtxt
has "$(offered open.pbtxt)" "runnel run open.pbtxt --feed 'x=[[0.5,0.5,0.5,0.5,0.5]]' --fetch y"
has "$(run_offered open.pbtxt)" 'y: float[1,1] [[5]]'
has "$(run_offered open.pbtxt --fetch w)" 'w: float[5,1]'

name="-it's \$HOME"
{ input "$name" DT_FLOAT 'dim { size: -1 } dim { size: 30 }'; op '-y *' Neg "\"$name\""; } >"$name.pbtxt"
has "$(run_offered -- "$name.pbtxt")" '-y *: float[1,30]'
has "$(runnel run open.pbtxt --feed x=random:2x 2>&1)" 'takes sizes such as 1x28x28, got "2x"'

for type in DT_STRING DT_BOOL DT_INT64 DT_HALF; do
  for shape in '' 'dim { size: 0 }' 'dim { size: 9 }'; do
    input x $type "$shape" >echo.pbtxt
    has "$(run_offered echo.pbtxt)" 'x: '
  done
done

{ input x DT_FLOAT ''; op y Unheard "'x'"; } >lacking.pbtxt
[[ -z $(offered lacking.pbtxt) ]]

model=$models/keras_dense_export/saved_model
has "$(run_offered "$model")" 'float['
runnel draw "$model" model.svg --depth 9 --profile
has "$(cat model.svg)" '>MatMul<'
has "$(cat model.svg)" '%<'
has "$(runnel draw open.pbtxt open.dot --feed x=1 2>&1)" '--feed requires --profile'

# shellcheck source=/dev/null
source <(runnel completion bash)
completed() {
  COMP_WORDS=(runnel "$@")
  COMP_CWORD=$#
  _runnel
  echo "${COMPREPLY[*]}"
}
[[ $(completed dr) == draw ]]
[[ $(completed draw m.pb --de) == --depth ]]
[[ $(completed records --compression '') == 'none gzip zlib' ]]
[[ $(completed completion z) == zsh ]]
[[ -z $(completed run '') ]]

# Whatever --help knows, the others do.
for command in $(completed ''); do
  [[ $command != --help ]] || continue
  has "$(runnel manual)" ".SS $command"
  for flag in $(runnel "$command" --help | sed -n 's/^  \(--[a-z-]*\).*/\1/p'); do
    has "$(completed "$command" --)" "$flag"
    has "$(runnel manual | sed -n "/^.SS $command\$/,/^.S[SH]/p")" "${flag//-/\\-}"
    has "$(runnel completion zsh)" "${flag}["
    has "$(runnel completion fish)" "$command' -l ${flag#--}"
  done
done
