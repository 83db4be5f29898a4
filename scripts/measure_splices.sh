#!/usr/bin/env bash
# Make the figures in docs/splices.md.  Usage: scripts/measure_splices.sh FOOTAGE OUT [OPTION...]
set -euo pipefail
footage=$1 out=$2 scripts=$(dirname "$0")
shift 2

for kind in authentic spliced masks; do
    mkdir -p "$out/dso1/splices/$kind"
    cp "$footage/splices/$kind"/dso1_*-[0-9][0-9].* "$out/dso1/splices/$kind"
done
cp "$scripts/dso1-labels.json" "$out/dso1/splices/composites.json"
lbp-torch evaluate "$out/dso1" --out "$out/figures/dso1" "$@"

lbp-torch forge "$footage/groups" --unseen --splice 4 --seed 2 --out "$out/composites" "$@"
lbp-torch evaluate "$out/composites" --out "$out/figures/composites" "$@"
lbp-torch evaluate "$footage" --detectors splice --out "$out/figures/real" "$@"
python "$scripts/measure_face_videos.py" "$out" "$footage/groups/osie"
python "$scripts/measure_illuminant.py" "$footage/illuminant"
