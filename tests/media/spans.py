"""The property that every video must have: any span of it reads as in the whole."""

import random
import zlib
from itertools import pairwise

from lbp_torch.core.spans import Span
from lbp_torch.media.index import read_index
from lbp_torch.media.pyav_reader import PyAVReader


def summary(frame):
    # What a decoder conceals with may be whatever its buffers held.
    pixels = [] if frame.fault else [frame.luma, frame.colour()][: 1 + (frame.number % 16 == 0)]
    hashes = [zlib.crc32(plane.contiguous().numpy()) for plane in pixels]
    facts = frame.seconds, frame.geometry, frame.fault, frame.precedes_loss, frame.coding
    return frame.number, *facts, hashes


def read(stream, *span):
    reader = PyAVReader(stream.path, stream, Span(*span))
    return [summary(frame) for frame in reader.frames()], reader.log


def assert_spans_equal_the_whole(path, cuts=2, seed=0):
    for position, surveyed in enumerate(read_index(path).examined):
        whole, log = read(surveyed)
        assert [frame[0] for frame in whole] == list(range(surveyed.frame_count)), path.name
        assert surveyed.seconds.tolist() == [frame[1] for frame in whole], path.name
        rng = random.Random(f"{path.name}{seed}")
        edges = {rng.randrange(len(whole)) for _ in range(cuts)}
        edges = sorted({0, *edges, int(rng.choice(surveyed.key_frames))})
        frames, problems, notes = [], [], []
        for start, stop in pairwise([*edges, None]):
            # A fresh index, which has learnt nothing from a reader.
            part, own = read(read_index(path).examined[position], start, stop)
            assert part == whole[start:stop], (path.name, start, stop)
            assert own.origin_seconds == log.origin_seconds
            frames, problems, notes = frames + part, problems + own.problems, notes + own.notes
        merged = frames, list(dict.fromkeys(problems)), notes
        assert merged == (whole, log.problems, log.notes), path.name
        assert read(surveyed, edges[-1], edges[-1] + 2)[0] == whole[edges[-1] :][:2], path.name
