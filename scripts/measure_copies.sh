#!/usr/bin/env bash
# Make the figures in docs/copies.md.  Usage: scripts/measure_copies.sh FOOTAGE OUT [OPTION...]
set -euo pipefail
footage=$(realpath "$1") out=$2
shift 2

# The thresholds were chosen on the removal model's first two folds, less the REWIND originals.
mkdir -p "$out/sources"
python - "$footage/authentic" "$out/sources" <<'PYTHON'
import json, sys
from pathlib import Path
from lbp_torch.detectors.model_paths import model_folder
first, second, _ = json.loads((model_folder(None, "removal") / "removal.json").read_text())["folds"]
for video in Path(sys.argv[1]).iterdir():
    link = Path(sys.argv[2], video.name)
    unused = video.stem not in first["scenes"] + second["scenes"] or "rewind" in video.stem
    if unused and not link.exists():
        link.symlink_to(video)
PYTHON

# Exit code 3 says that some source was too short.
forge() { lbp-torch forge "$out/sources" "$@" || [ $? -eq 3 ]; }
copies=(--edit copy,copy-moved,copy-backwards --camera still --frames 110)
forge --out "$out/crf23" "${copies[@]}" --crf 23 --seed 11 "$@"
forge --out "$out/small" "${copies[@]}" --size 320x240 --crf 10,18 --seed 12 "$@"
forge --out "$out/timeline" --edit repeat,loop,freeze,jump --lookalike all --size 352x288 --frames 100 \
    --seed 13 "$@"

for suite in crf23 small timeline; do
    lbp-torch evaluate "$out/$suite" --out "$out/figures/$suite" "$@"
done
lbp-torch evaluate "$footage" --detectors clone,timeline --out "$out/figures/footage" "$@"
