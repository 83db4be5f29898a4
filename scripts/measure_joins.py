"""Measure the cues to a cut that lie in the sound and in the container.

python scripts/measure_joins.py OUT VIDEO...

The sound is cut at random places and encoded again as AAC. The video is cut without encoding it
again: it resumes at a key frame, and its timestamps are closed up.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
import torch

import lbp_torch
from lbp_torch.detectors.continuity.sound import AROUND_SECONDS, sound_cues
from lbp_torch.detectors.soundtrack import SILENT_AMPLITUDE
from lbp_torch.media.index import read_index
from lbp_torch.media.sound import SAMPLE_RATE, read_sound

SOUND_DRAWS, COPY_DRAWS = 40, 2
REACH = round(AROUND_SECONDS * SAMPLE_RATE)


def heard(sound: np.ndarray, path: Path) -> list[str]:
    with av.open(path, "w") as file:
        stream = file.add_stream("aac", SAMPLE_RATE, layout="mono", bit_rate=48_000)
        frame = av.AudioFrame.from_ndarray(sound[None], "fltp", "mono")
        frame.sample_rate = SAMPLE_RATE
        file.mux([*stream.encode(frame), *stream.encode(None)])
    (again,) = read_sound(path, 0, [(0, 2 * AROUND_SECONDS)]) or ()
    return sound_cues(again.numpy())


def sound_trials(source: Path, out: Path, rng: np.random.Generator) -> Iterator[str]:
    with av.open(source) as file:
        origin, seconds = ((own or 0) / av.time_base for own in (file.start_time, file.duration))
    tracks = read_sound(source, origin, [(0, seconds)])
    if not tracks or tracks[0].std() < SILENT_AMPLITUDE or len(tracks[0]) < 4 * REACH:
        return
    track = tracks[0].numpy()
    for _ in range(SOUND_DRAWS):
        lost = int(rng.integers(SAMPLE_RATE, min(len(track) - 3 * REACH, 20 * SAMPLE_RATE)))
        at = int(rng.integers(REACH, len(track) - REACH - lost))
        for kind, gap in (("cut sound", lost), ("whole sound", 0)):
            sound = np.r_[track[at - REACH : at], track[at + gap : at + gap + REACH]]
            cues = heard(sound, out / "sound.m4a")
            yield from (kind, *(f"{kind}: {cue}" for cue in cues + ["any"] * bool(cues)))


def copy_trials(source: Path, out: Path, rng: np.random.Generator) -> Iterator[str]:
    rate = 1 / np.median(np.diff(read_index(source).main.seconds))
    for draw in range(COPY_DRAWS):
        path = out / f"{source.stem}.{draw}.mp4"
        with av.open(source) as file:
            packets = [own for own in file.demux(video=0) if own.size]
            times = np.array([own.pts or 0 for own in packets])
            # Only where no later packet is shown earlier is nothing left half decoded.
            latest, soonest = np.maximum.accumulate(times), np.minimum.accumulate(times[::-1])[::-1]
            clean = np.flatnonzero(latest[:-1] < soonest[1:]) + 1
            starts = clean[(clean > len(times) // 5) & (clean < len(times) // 2)]
            start = int(rng.choice(starts)) if len(starts) else len(times)
            stops = [n for n in clean.tolist() if n > start + rate and packets[n].is_keyframe]
            if not stops:
                return
            with av.open(path, "w") as copy:
                stream = copy.add_stream_from_template(file.streams.video[0])
                lost = int(soonest[stops[0]] - soonest[start])
                for packet in packets[stops[0] :]:
                    packet.pts, packet.dts = (packet.pts or 0) - lost, (packet.dts or 0) - lost
                for packet in packets[:start] + packets[stops[0] :]:
                    packet.stream = stream
                    copy.mux(packet)
        findings = lbp_torch.analyze(path, device="cpu", detectors="continuity").findings
        found = [own for own in findings if abs(own.start_frame - start) <= 1]
        yield "copied cut"
        for finding in found[:1]:
            yield from (f"copied cut: {cue}" for cue in ("found", *(finding.cues or ())))


def main() -> None:
    torch.set_num_threads(1)
    out, rng, counts = Path(sys.argv[1]), np.random.default_rng(0), Counter[str]()
    for source in map(Path, sys.argv[2:]):
        counts.update([*sound_trials(source, out, rng), *copy_trials(source, out, rng)])
    for name, count in sorted(counts.items()):
        print(f"{name}: {count}")


if __name__ == "__main__":
    main()
