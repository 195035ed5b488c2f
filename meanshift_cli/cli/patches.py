"""`meanshift patches`."""

from collections import Counter
from typing import Any

from meanshift_cli.cli import options
from meanshift_cli.cli import word_options as shared
from meanshift_cli.cli.options import examples
from meanshift_cli.cli.report import plural, report
from meanshift_cli.params.run import DEFAULT_OUTPUT, Run
from meanshift_cli.params.words import PatchesParams

EXAMPLES = examples(
    "patches photos/ --words 256",
    "patches new.jpg --vocabulary out/vocabulary.npz",
    "patches a.jpg b.jpg --support random --window 500",
)


def patches(
    inputs: options.Inputs,
    output: options.Output = DEFAULT_OUTPUT,
    vocabulary: shared.Vocabulary = None,
    words: shared.Words = None,
    size: shared.Size = PatchesParams.size,
    stride: shared.Stride = None,
    describe: shared.Describe = None,
    working_size: shared.WorkingSize = None,
    support: shared.Support = PatchesParams.support,
    window: shared.Window = PatchesParams.window,
    windows: shared.Windows = PatchesParams.windows,
    parts: shared.Parts = PatchesParams.parts,
    noise: shared.Noise = PatchesParams.noise,
    seed: options.Seed = PatchesParams.seed,
    threads: options.Threads = None,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Learn visual words from patches, and map them on each image."""
    params = PatchesParams(
        words, size, stride, describe, working_size, support, window, windows, parts, noise, seed
    )
    run = Run(output, threads, force)
    from meanshift_cli.jobs.patches import patches_files

    report(patches_files(inputs, run, params, vocabulary), output, json, quiet, _found)


def _found(_: Counter[str], last: dict[str, Any]) -> str:
    return plural(last["words"], "word")
