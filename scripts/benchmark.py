"""Measure speed, on clips made here, as docs/speed.md describes."""

import argparse
import tempfile
from importlib.metadata import version
from pathlib import Path

import torch

from bench.alignment import report_agreement
from bench.clips import SIZES, make_clip
from bench.host import report_host
from bench.interfaces import report_interfaces
from bench.many_files import report_many_files
from bench.on_device import report_on_device
from bench.one_core import report_one_core, report_recording
from bench.review import report_comparison, report_review

LIBRARIES = ("torch", "av", "numba", "opencv-python-headless", "scikit-image")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--size", choices=SIZES, action="append", help="may be repeated; default: all"
    )
    parser.add_argument("--video", type=Path, help="time this file instead of generated ones")
    parser.add_argument("--gpu", action="store_true", help="measure the first GPU, not the CPU")
    parser.add_argument(
        "--footage", type=Path, help="check the sampled alignment on these videos instead"
    )
    parser.add_argument("--commands", action="store_true", help="time only the commands")
    parser.add_argument("--minutes", type=int, default=10, help="of the commands' recording")
    options = parser.parse_args()
    if options.gpu and not torch.cuda.is_available():
        parser.error("PyTorch sees no CUDA GPU here")
    print(", ".join(f"{name} {version(name)}" for name in LIBRARIES))
    with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
        if options.footage:
            return report_agreement(options.footage)
        if options.commands or not (options.size or options.video or options.gpu):
            report_interfaces(Path(tempfile.mkdtemp(dir=scratch)), options.minutes)
        if options.commands:
            return
        sizes = [name for name, own in SIZES.items() if not (options.gpu and own.is_fixed)]
        made = (
            make_clip(Path(scratch, f"{name}.mp4"), SIZES[name]) for name in options.size or sizes
        )
        for clip in [options.video] if options.video else made:
            if options.gpu:
                print(f"\n{torch.cuda.get_device_name(0)}")
                report_on_device(clip, torch.device("cuda", 0))
                torch.cuda.empty_cache()
            elif not options.video and SIZES[clip.stem].is_fixed:
                report_recording(clip)
                report_host(clip)
            else:
                report_one_core(clip)
                report_comparison(clip)
                if clip.stem == "480p" and not options.video:
                    report_review(clip)
            if options.video or clip.stem == "1080p":
                report_many_files(clip, "cuda:0" if options.gpu else "cpu")


if __name__ == "__main__":
    main()
