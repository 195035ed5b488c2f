"""`meanshift bag`."""

from functools import partial
from typing import Annotated

from meanshift_cli.cli import options, word_options
from meanshift_cli.cli.options import OUTPUT, RESULT, examples, option, split
from meanshift_cli.cli.report import Findings, run_job
from meanshift_cli.cli.terminal import plural
from meanshift_cli.params.checks import check_choice
from meanshift_cli.params.run import DEFAULT_OUTPUT, Run
from meanshift_cli.params.words import BagParams

EXAMPLES = examples(
    "bag photos/ --levels 256,64,16",
    "bag photos/ --groups 12",
    "bag more/ --vocabulary out/vocabulary.npz -o more-out",
)

Groups = Annotated[int | None, option(RESULT, "K", "Sort the images into groups.")]
Levels = Annotated[str | None, option(RESULT, "N,N,...", "Words at each level, merged by context.")]
Write = Annotated[str | None, option(OUTPUT, "maps", "Add a word map per image and level.")]


def bag(
    inputs: options.Inputs,
    groups: Groups = None,
    levels: Levels = None,
    words: word_options.Words = None,
    vocabulary: word_options.Vocabulary = None,
    describe: word_options.Describe = None,
    size: word_options.Size = BagParams.size,
    stride: word_options.Stride = None,
    support: word_options.Support = BagParams.support,
    seed: options.Seed = BagParams.seed,
    window: word_options.Window = BagParams.window,
    windows: word_options.Windows = BagParams.windows,
    parts: word_options.Parts = BagParams.parts,
    noise: word_options.Noise = BagParams.noise,
    working_size: word_options.WorkingSize = None,
    output: options.Output = DEFAULT_OUTPUT,
    write: Write = None,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
    threads: options.Threads = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Describe each image by the shares of its visual words."""
    params = BagParams(
        words=words,
        size=size,
        stride=stride,
        describe=describe,
        working_size=working_size,
        support=support,
        window=window,
        windows=windows,
        parts=parts,
        noise=noise,
        seed=seed,
        levels=split("--levels", levels, int),
        groups=groups,
    )
    check_choice("write", write, ["maps"])
    run = Run(output, threads, force, scheduler)
    from meanshift_cli.jobs.bag import bag_files

    job = partial(bag_files, inputs, params, vocabulary, write == "maps")
    run_job(job, run, BagFindings(), json, quiet)


class BagFindings(Findings):
    """The words, levels and groups of a collection."""

    def in_words(self) -> str:
        """Count the words at each level, and the groups."""
        parts = [f"bags of {plural(self.last['words'], 'word')}"]
        parts += [f"then {count:,}" for count in self.last["levels"][1:]]
        if self.last["groups"]:
            parts.append(plural(self.last["groups"], "group"))
        return ", ".join(parts)
