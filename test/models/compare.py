"""The errors of outputs, by elements, by spectra or by detections."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Outputs = list[NDArray[Any]]

_FRAME, _HOP = 1024, 256


def relative_error(got: Outputs, want: Outputs) -> float:
    if [(array.shape, array.dtype) for array in got] != [(array.shape, array.dtype) for array in want]:
        return np.inf
    errors = [np.abs(a - b).max() / np.abs(b).max() for a, b in zip(got, want, strict=True) if b.size]
    return float(np.nan_to_num(np.max(errors), nan=np.inf, posinf=np.inf))


def spectral_error(got: Outputs, want: Outputs) -> float:
    """The norm of the difference between two sounds' spectrograms, over that of the wanted one.

    Kokoro sums its pitch into a phase, and takes the angles of bins that are nearly 0. So rounding alone changes its
    samples, though not what they sound like.
    """
    if got[0].shape != want[0].shape:
        return np.inf
    frames = (np.lib.stride_tricks.sliding_window_view(each[0].ravel(), _FRAME)[::_HOP] for each in (got, want))
    ours, theirs = (np.abs(np.fft.rfft(each * np.hanning(_FRAME))) for each in frames)
    return float(np.nan_to_num(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs), nan=np.inf))


def detection_error(got: Outputs, want: Outputs) -> float:
    """The largest error of the boxes, scores, labels and masks, each relative to its largest value.

    Detections whose scores differ only by rounding may come in either order, so each is compared with the nearest.
    """
    if [each.shape for each in got] != [each.shape for each in want] or not len(want[0]):
        return np.inf
    ours, theirs = (np.column_stack(outputs[:3]) for outputs in (got, want))
    order = np.abs(ours - theirs[:, None]).max(axis=2).argmin(axis=1)
    errors = [np.abs(a[order] - b).max() / np.abs(b).max() for a, b in zip(got, want, strict=True)]
    return float(np.nan_to_num(np.max(errors), nan=np.inf)) if len(set(order)) == len(order) else np.inf


# The error and its limit, by a model's task.
MEASURES = {
    # Two settings of ONNX Runtime itself give samples of piper that differ by 1.4e-4.
    "voice": (relative_error, 1e-3),
    "noisy-voice": (spectral_error, 0.15),
    "detector": (detection_error, 1e-3),
}
