"""Makes what a paper needs from a comparison: its table, its plots and a methods paragraph."""

from collections.abc import Sequence

from stillme.core.compare.tables import table_files
from stillme.society.charts import identity_charts
from stillme.society.compare.methods import methods
from stillme.society.compare.printing import table_notes
from stillme.society.compare.records import SocietyOutcome, SocietySetup
from stillme.society.records.catalog import measure_of
from stillme.web.plots import finding_chart, svg_files


def publication(setup: SocietySetup, outcomes: Sequence[SocietyOutcome]) -> dict[str, str]:
    """The text of each file, by name."""
    charts = {one.name: finding_chart(one.valid, measure_of(one.name).label, "pair") for one in outcomes}
    for number, tier in enumerate(setup.tiers, 1):
        if found := tier.identities:
            by_seat = identity_charts(found.plan, found.series, f"{tier.label}: ")
            charts |= {f"identity_{number}_{seat}": chart for seat, chart in by_seat.items()}
    tables = table_files(setup, outcomes, [*table_notes(setup), *setup.notes])
    return tables | {"methods.md": methods(setup, outcomes)} | svg_files(charts)
