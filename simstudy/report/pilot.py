"""The part of a report that sets a pilot beside data simulated from it."""

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from simstudy.core.wording import percent
from simstudy.report.document import Document
from simstudy.report.style import BLUE, GREY, ORANGE, label, legend_above, panels, plot_style
from simstudy.study.pilot_comparison import PilotComparison


def add_pilot(document: Document, pilot: PilotComparison) -> None:
    outcome, signal = (histogram.name for histogram in pilot.histograms)
    document.heading("The pilot" + f" behind {pilot.scenario}" * (pilot.scenario != "pilot"), 3)
    document.paragraph(
        f"The pilot's {pilot.rows[0]:,} rows beside {pilot.rows[1]:,} simulated from them. The "
        f"pilot's own link to {signal} is removed and the chosen one added, so the SDs differ "
        "where either is large."
    )
    header = [
        f"{m} of {outcome}: {side}" for m in ("Mean", "SD") for side in ("pilot", "simulated")
    ]
    rows = [
        [group, percent(share), *(f"{figure:,.4g}" for figure in figures)]
        for group, share, *figures in zip(
            pilot.groups, pilot.shares, *pilot.means, *pilot.sds, strict=True
        )
    ]
    caption = f"The {len(rows)} largest of {pilot.group_count:,} groups."
    document.table(["Group", "Share", *header], rows, caption * (pilot.group_count > len(rows)))
    document.figure(
        "pilot",
        pilot_figure(pilot),
        "Pilot and simulated data, each less its group's mean. Correlations between signals that "
        "the pilot cannot tell from chance are simulated as zero.",
    )


@plot_style()
def pilot_figure(pilot: PilotComparison) -> Figure:
    figure, axes = panels(2 + bool(pilot.correlations[0]), size=(3.1, 2.4))
    for axis, histogram in zip(axes, pilot.histograms, strict=False):
        real, simulated = histogram.densities
        axis.stairs(real, histogram.edges, fill=True, color=BLUE, alpha=0.45, label="pilot")
        axis.stairs(simulated, histogram.edges, color=ORANGE, linewidth=2, label="simulated")
        axis.set(xlabel=label(histogram.name), yticks=[])
        axis.xaxis.set_major_locator(MaxNLocator(5))
    for axis in axes[2:]:
        axis.axline((0, 0), slope=1, color=GREY, linestyle="--", linewidth=1)
        axis.plot(*pilot.correlations, ".", color=BLUE)
        axis.set(xlabel="Correlation of two signals: pilot", ylabel="simulated")
        axis.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05))
    legend_above(figure, *axes[0].get_legend_handles_labels())
    return figure
