"""Choose between the CPU and a GPU."""

import functools

from meanshift_cli.errors import UsageError, describe

# Starting CUDA and compiling take some 5 s, in which a core climbs about this many pixels.
PIXELS_PER_THREAD = 150_000_000


def choose_device(asked: str, pixels: float, threads: int) -> str:
    """Return "cpu" or "cuda" for a job of about `pixels`. `asked` is one of those, or "auto".

    Raises
    ------
    UsageError
        If "cuda" is asked for and cannot run here.
    """
    if asked == "cpu":
        return "cpu"
    if asked == "auto" and pixels < PIXELS_PER_THREAD * threads:
        return "cpu"
    problem = _cuda_problem()
    if problem and asked == "cuda":
        raise UsageError(f"--device cuda needs an NVIDIA GPU and the cuda extra: {problem}")
    return "cpu" if problem else "cuda"


@functools.cache
def _cuda_problem() -> str | None:
    """Say why CUDA cannot be used, if it cannot.

    This runs a kernel, since a mismatched numba-cuda may fail only when it compiles one.
    """
    try:
        from meanshift_cli.segmentation._climb_cuda import probe

        probe()
    except Exception as error:
        return describe(error)
    return None
