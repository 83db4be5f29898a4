"""The spectrum of a stretch of sound."""

from torch import Tensor

from lbp_torch.media.sound import SAMPLE_RATE

SILENT_AMPLITUDE = 1e-4  # of full scale: three steps of 16-bit audio
HOP = 80


class TorchaudioError(Exception):
    """torchaudio cannot be loaded."""


def log_spectrum(sound: Tensor) -> Tensor:
    try:
        from torchaudio.transforms import MelSpectrogram  # slow to import, and seldom needed
    except (ImportError, OSError, RuntimeError) as error:
        # It raises RuntimeError if built for another major version of CUDA than PyTorch was,
        # and OSError if its library does not load. Neither may cost a file its findings.
        raise TorchaudioError(" ".join(str(error).split()).rstrip(".")) from error
    power: Tensor = MelSpectrogram(SAMPLE_RATE, 512, hop_length=HOP, f_max=6000, n_mels=48)(sound)
    return (power + 1e-7).log()
