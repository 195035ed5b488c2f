"""`meanshift bag`."""

from collections import Counter
from typing import Annotated, Any

from meanshift_cli.cli import options
from meanshift_cli.cli import word_options as shared
from meanshift_cli.cli.options import examples, split
from meanshift_cli.cli.report import plural, report
from meanshift_cli.cli.signature import Option
from meanshift_cli.params import check_choice
from meanshift_cli.params.run import DEFAULT_OUTPUT, Run
from meanshift_cli.params.words import BagParams

EXAMPLES = examples(
    "bag photos/ --levels 256,64,16",
    "bag photos/ --groups 12",
    "bag more/ --vocabulary out/vocabulary.npz -o more-out",
)


def bag(
    inputs: options.Inputs,
    output: options.Output = DEFAULT_OUTPUT,
    levels: Annotated[
        str | None, Option(metavar="N,N,...", help="Words at each level, merged by context.")
    ] = None,
    groups: Annotated[int | None, Option(metavar="K", help="Sort the images into groups.")] = None,
    write: Annotated[
        str | None, Option(metavar="maps", help="Add a word map per image and level.")
    ] = None,
    vocabulary: shared.Vocabulary = None,
    words: shared.Words = None,
    size: shared.Size = BagParams.size,
    stride: shared.Stride = None,
    describe: shared.Describe = None,
    working_size: shared.WorkingSize = None,
    support: shared.Support = BagParams.support,
    window: shared.Window = BagParams.window,
    windows: shared.Windows = BagParams.windows,
    parts: shared.Parts = BagParams.parts,
    noise: shared.Noise = BagParams.noise,
    seed: options.Seed = BagParams.seed,
    scheduler: options.Scheduler = None,
    threads: options.Threads = None,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Describe each image by the shares of its visual words."""
    params = BagParams(
        words, size, stride, describe, working_size, support, window, windows, parts, noise, seed,
        split("--levels", levels, int), groups,
    )  # fmt: skip
    check_choice("write", write, ["maps"])
    run = Run(output, threads, force, scheduler)
    from meanshift_cli.jobs.bag import bag_files

    report(bag_files(inputs, run, params, vocabulary, bool(write)), output, json, quiet, _found)


def _found(_: Counter[str], last: dict[str, Any]) -> str:
    text = f"bags of {plural(last['words'], 'word')}"
    text += "".join(f", then {count:,}" for count in last["levels"][1:])
    return f"{text}, {plural(last['groups'], 'group')}" if last["groups"] else text
