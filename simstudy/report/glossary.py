"""What each performance measure is called in a figure or table, and what it means."""

_GLOSSARY = {
    "rejection_rate": (
        "Rejection rate",
        "The share of data sets with p ≤ alpha: the size where the null is true, else the power.",
    ),
    "adjusted_rate": (
        "Corrected rejection rate",
        "The same after the correction across a data set's signals.",
    ),
    "bias": ("Bias", "The mean of the estimate less the true value."),
    "empirical_se": ("Empirical SE", "The standard deviation of the estimate over data sets."),
    "model_se": ("Model SE", "The root mean square of the standard error that the method reports."),
    "rmse": ("RMSE", "The root of the mean squared distance of the estimate from the true value."),
    "coverage": ("Coverage", "The share of intervals that hold the true value."),
    "interval_width": ("Interval width", "The mean width of the interval."),
    "ruled_out_rate": ("Ruled out", "The share of intervals that lie wholly within the margin."),
    "mean_estimate": ("Mean estimate", "The mean of the estimate."),
    "first_rate": ("Ranked first", "The share of data sets in which the signal ranks first."),
    "size_adjusted_power": ("Size-adjusted power", ""),
    "auc": ("Area under the ROC curve", ""),
    "ks_distance": ("KS distance from uniform", ""),
    "mse": ("MSE", ""),
    "relative_bias": ("Relative bias", ""),
    "model_se_error": ("Relative error of the model SE", ""),
    "bias_eliminated_coverage": ("Bias-eliminated coverage", ""),
    "truth": ("True value", ""),
    "cpu_ms": ("CPU time (ms)", ""),
}
# These mean nothing where the method's size is inflated.
REJECTIONS = ("rejection_rate", "adjusted_rate")
COVERAGES = ("coverage", "bias_eliminated_coverage")
PERCENTAGES = (*REJECTIONS, *COVERAGES, "size_adjusted_power", "ruled_out_rate", "first_rate")
ERRORS = ("bias", "relative_bias", "model_se_error")  # ideally 0


def title_of(measure: str) -> str:
    """A user's own measure keeps its name."""
    return _GLOSSARY.get(measure, (measure, ""))[0]


def meaning_of(measure: str) -> str:
    return _GLOSSARY.get(measure, (measure, ""))[1]
