"""`meanshift infokmeans`."""

from functools import partial
from typing import Annotated

from meanshift_cli.cli import options
from meanshift_cli.cli.options import INPUT, RESULT, examples, option, split
from meanshift_cli.cli.report import Findings, run_job
from meanshift_cli.cli.terminal import listed, plural
from meanshift_cli.params.infokmeans import DEFAULT, InfokmeansFiles, InfokmeansParams
from meanshift_cli.params.run import DEFAULT_OUTPUT, Run

EXAMPLES = examples(
    "infokmeans photo.jpg -k 5",
    "infokmeans counts.csv -k 10 --bound",
    "infokmeans points.csv -k 3 --model gaussian --columns x,y",
    "infokmeans out/bags.npz -k 15",
)
DOUBT = " (not counts or shares: try --model gaussian)"

ClusterCount = Annotated[int | None, option(RESULT, "N", "How many clusters.", "-k", "--clusters")]
Eta = Annotated[
    float | None, option(RESULT, "F", "Or split down to this share of one cluster's loss.")
]
Centers = Annotated[str | None, option(RESULT, "FILE", "Or apply a saved fit.")]
Model = Annotated[str | None, option(RESULT, "NAME", "histogram (the default) or gaussian.")]
Covariance = Annotated[
    str | None, option(RESULT, "FILE", "For gaussian: a matrix, or a row of variances.")
]
Smoothing = Annotated[
    float | None, option(RESULT, "F", "Share of the mean histogram mixed in. Default: by counts.")
]
Restarts = Annotated[int, option(RESULT, "N", "Starts to try.")]
MaxSteps = Annotated[int, option(RESULT, "N", "0 shows the start itself.")]
Bound = Annotated[
    bool, option(RESULT, None, "Estimate a bound on the loss of unseen rows.", "--bound")
]
Columns = Annotated[
    str | None, option(INPUT, "A,B,...", "Headings, positions or ranges such as 2-5.")
]


def infokmeans(
    inputs: options.Inputs,
    clusters: ClusterCount = None,
    eta: Eta = None,
    centers: Centers = None,
    model: Model = None,
    covariance: Covariance = None,
    smoothing: Smoothing = None,
    restarts: Restarts = DEFAULT.restarts,
    max_steps: MaxSteps = DEFAULT.max_steps,
    bound: Bound = False,
    seed: options.Seed = DEFAULT.seed,
    columns: Columns = None,
    output: options.Output = DEFAULT_OUTPUT,
    label_format: options.LabelFormat = InfokmeansFiles.label_format,
    force: options.Force = False,
    json: options.Json = False,
    quiet: options.Quiet = False,
    threads: options.Threads = None,
) -> None:
    """Cluster pixels by color and texture, table rows, or bags."""
    params = InfokmeansParams(clusters, eta, model, smoothing, restarts, max_steps, bound, seed)
    params.check_use(centers is not None, covariance is not None)
    files = InfokmeansFiles(centers, covariance, split("--columns", columns, str), label_format)
    run = Run(output, threads, force)
    from meanshift_cli.jobs.infokmeans import cluster_files

    run_job(partial(cluster_files, inputs, params, files), run, InfokmeansFindings(), json, quiet)


class InfokmeansFindings(Findings):
    """The clusters of one fit, or the rows of several."""

    noun = "file"

    def in_words(self) -> str:
        """Count the clusters, and give the loss."""
        last = self.last
        doubt = DOUBT if self.totals["doubtful_model"] else ""
        if self.totals["rows"] and self.inputs > 1:
            images = " and the images" if self.totals["pages"] else ""
            return f"clustered {plural(self.totals['rows'], 'row')}{images}{doubt}"
        text = plural(last["clusters"], "cluster")
        if "rows" in last:
            text += f" of {plural(last['rows'], 'row')} by {plural(len(last['columns']), 'column')}"
            if last["left_out"]:
                text += f" (left out: {listed(last['left_out'])})"
            text += f", {last['model']} model{doubt}"
        if "loss" in last:
            text += f", loss {last['loss']:.4g}"
        if "bound" in last:
            text += f", held-out loss {last['held_out_loss']:.4g}"
            text += f", estimated bound {last['bound']:.4g}"
        return text
