"""`meanshift infokmeans`."""

from collections import Counter
from typing import Annotated, Any

from meanshift_cli.cli import options
from meanshift_cli.cli.options import examples, split
from meanshift_cli.cli.report import listed, plural, report
from meanshift_cli.cli.signature import Option
from meanshift_cli.params.infokmeans import DEFAULT, InfokmeansFiles, InfokmeansParams
from meanshift_cli.params.run import DEFAULT_OUTPUT, Run

EXAMPLES = examples(
    "infokmeans photo.jpg -k 5",
    "infokmeans counts.csv -k 10 --bound",
    "infokmeans points.csv -k 3 --model gaussian --columns x,y",
    "infokmeans out/bags.npz -k 15",
)


def infokmeans(
    inputs: options.Inputs,
    output: options.Output = DEFAULT_OUTPUT,
    clusters: Annotated[
        int | None, Option("-k", "--clusters", metavar="N", help="How many clusters.")
    ] = None,
    eta: Annotated[
        float | None, Option(metavar="F", help="Or split down to this share of one cluster's loss.")
    ] = None,
    centers: Annotated[str | None, Option(metavar="FILE", help="Or apply a saved fit.")] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="histogram (the default) or gaussian.")
    ] = None,
    covariance: Annotated[
        str | None, Option(metavar="FILE", help="For gaussian: a matrix, or a row of variances.")
    ] = None,
    smoothing: Annotated[
        float | None,
        Option(metavar="F", help="Share of the mean histogram mixed in. Default: by counts."),
    ] = None,
    restarts: Annotated[int, Option(metavar="N", help="Starts to try.")] = DEFAULT.restarts,
    max_steps: Annotated[
        int, Option(metavar="N", help="0 shows the start itself.")
    ] = DEFAULT.max_steps,
    columns: Annotated[
        str | None, Option(metavar="A,B,...", help="Headings, positions or ranges such as 2-5.")
    ] = None,
    bound: Annotated[
        bool, Option("--bound", help="Estimate a bound on the loss of unseen rows.")
    ] = False,
    label_format: Annotated[
        str, Option(metavar="EXT", help="tif, png or npy.")
    ] = InfokmeansFiles.label_format,
    seed: options.Seed = DEFAULT.seed,
    threads: options.Threads = None,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Cluster pixels by color and texture, table rows, or bags."""
    params = InfokmeansParams(clusters, eta, model, smoothing, restarts, max_steps, bound, seed)
    params.check_use(centers is not None, covariance is not None)
    files = InfokmeansFiles(centers, covariance, split("--columns", columns, str), label_format)
    run = Run(output, threads, force)
    from meanshift_cli.jobs.infokmeans import cluster_files

    report(cluster_files(inputs, run, params, files), output, json, quiet, _found, "file")


def _found(totals: Counter[str], last: dict[str, Any]) -> str:
    doubt = " (not counts or shares: try --model gaussian)" * bool(totals["doubtful_model"])
    if totals["rows"] and totals["inputs"] > 1:
        kinds = " and the images" * bool(totals["pages"])
        return f"clustered {plural(totals['rows'], 'row')}{kinds}{doubt}"
    text = plural(last["clusters"], "cluster")
    if "rows" in last:
        text += f" of {plural(last['rows'], 'row')} by {plural(len(last['columns']), 'column')}"
        if left_out := last["left_out"]:
            text += f" (left out: {listed(left_out)})"
        text += f", {last['model']} model{doubt}"
    if "loss" in last:
        text += f", loss {last['loss']:.4g}"
    if "bound" in last:
        text += f", held-out loss {last['held_out_loss']:.4g}, estimated bound {last['bound']:.4g}"
    return text
