# shellcheck shell=bash
# Sourced by the scripts that race. It adds the other peers to what scripts/tensorflow.sh installs.

# shellcheck source=scripts/tensorflow.sh
source "$(dirname "${BASH_SOURCE[0]}")/../../../scripts/tensorflow.sh"
install_peer others libopenvino-{tensorflow-frontend,intel-cpu-plugin}=2026.4 taskflow=4
