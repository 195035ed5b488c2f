"""`meanshift patches`."""

from functools import partial

from meanshift_cli.cli import options, word_options
from meanshift_cli.cli.options import examples
from meanshift_cli.cli.report import Findings, run_job
from meanshift_cli.cli.terminal import plural
from meanshift_cli.params.run import DEFAULT_OUTPUT, Run
from meanshift_cli.params.words import PatchesParams

EXAMPLES = examples(
    "patches photos/ --words 256",
    "patches new.jpg --vocabulary out/vocabulary.npz",
    "patches a.jpg b.jpg --support random --window 500",
)


def patches(
    inputs: options.Inputs,
    words: word_options.Words = None,
    vocabulary: word_options.Vocabulary = None,
    describe: word_options.Describe = None,
    size: word_options.Size = PatchesParams.size,
    stride: word_options.Stride = None,
    support: word_options.Support = PatchesParams.support,
    seed: options.Seed = PatchesParams.seed,
    window: word_options.Window = PatchesParams.window,
    windows: word_options.Windows = PatchesParams.windows,
    parts: word_options.Parts = PatchesParams.parts,
    noise: word_options.Noise = PatchesParams.noise,
    working_size: word_options.WorkingSize = None,
    output: options.Output = DEFAULT_OUTPUT,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
    threads: options.Threads = None,
) -> None:
    """Learn visual words from patches, and map them on each image."""
    params = PatchesParams(
        words, size, stride, describe, working_size, support, window, windows, parts, noise, seed
    )
    run = Run(output, threads, force)
    from meanshift_cli.jobs.patches import patches_files

    run_job(partial(patches_files, inputs, params, vocabulary), run, PatchesFindings(), json, quiet)


class PatchesFindings(Findings):
    """The words that were learned."""

    def in_words(self) -> str:
        """Count the words."""
        return plural(self.last["words"], "word")
