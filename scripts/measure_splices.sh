#!/usr/bin/env bash
# Make the figures in docs/splices.md.  Usage: scripts/measure_splices.sh FOOTAGE OUT [OPTION...]
set -euo pipefail
footage=$1 out=$2
shift 2

lbp-torch forge "$footage/groups" --unseen --splice 3 --seed 2 --out "$out/composites" "$@"
lbp-torch evaluate "$out/composites" --out "$out/figures/composites" "$@"
lbp-torch evaluate "$footage" --detectors splice --out "$out/figures/real" "$@"
python "$(dirname "$0")/measure_illuminant.py" "$footage/illuminant"
