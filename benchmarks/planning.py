"""The n for 80% power of `gcm` on `linear`, to an SD of about 2.6 rows."""

import shutil
import subprocess
from collections.abc import Iterator

import simstudy
from benchmarks.measure import Row, cpu_seconds

# The same job for SimDesign, with as many replicates as it needs for that SD.
_SIMSOLVE = """
suppressMessages(library(SimDesign))
generate <- function(condition, fixed_objects) {
  n <- condition$N
  z <- rep(1:3, diff(round(n * c(0, 0.45, 0.8, 1))))
  u <- rnorm(n)
  list(x = u + z, y = c(1.8, 3.2, 4.9)[z] + 0.09 * u + sqrt(0.36 - 0.09^2) * rnorm(n), z = z)
}
analyse <- function(condition, dat, fixed_objects) {
  centred <- function(v) v - (rowsum(v, dat$z) / tabulate(dat$z))[dat$z]
  r <- centred(dat$x) * centred(dat$y)
  df <- length(r) - 4
  c(p = 2 * pt(-abs(mean(r)) * sqrt(df / (mean(r^2) - mean(r)^2)), df))
}
summarise <- function(condition, results, fixed_objects) c(power = unname(EDR(results)))
set.seed(1)
spent <- system.time(SimSolve(createDesign(N = NA), b = 0.8, interval = c(50, 2000),
  generate = generate, analyse = analyse, summarise = summarise, verbose = FALSE, save = FALSE))
cat("\\n", spent[["user.self"]] + spent[["sys.self"]])
"""


def rows() -> Iterator[Row]:
    def ours() -> None:
        for seed in range(1, 5):
            simstudy.plan("linear", "gcm", seed=seed, workers=0, progress=False)

    job = "n for 80% power, to an SD of 2.6 rows (ours checks size and the corrected n too)"
    theirs = _simsolve_seconds()
    yield Row(job, cpu_seconds(ours, 3) / 4, "SimDesign SimSolve" if theirs else "", theirs)


def _simsolve_seconds() -> float | None:
    if shutil.which("Rscript") is None:
        return None
    installed = ["Rscript", "-e", "library(SimDesign)"]
    if subprocess.run(installed, capture_output=True, check=False).returncode:
        return None
    done = subprocess.run(
        ["Rscript", "-"], input=_SIMSOLVE, capture_output=True, text=True, check=True
    )
    return float(done.stdout.split()[-1])
