#!/usr/bin/env bash
# Make the figures in docs/accuracy.md.  Usage: scripts/measure_accuracy.sh FOOTAGE OUT
set -euo pipefail
footage=$1 out=$2

forge=(lbp-torch forge "$footage/authentic" --unseen --frames 64 --silhouettes "$footage/silhouettes")
"${forge[@]}" --out "$out/protocol" --size 352x288 --fps 30 --seed 1 \
    --fill frozen,nearest,exemplar --bitrate 1M,3M,5M
"${forge[@]}" --out "$out/crf23" --seed 2 --crf 23

lbp-torch evaluate "$footage" --detectors removal --out "$out/figures/footage"
lbp-torch evaluate "$out/protocol" --out "$out/figures/protocol"
lbp-torch evaluate "$out/crf23" --out "$out/figures/crf23"
