"""A trait's leading loci, with all that the page and the plots show of each."""

from dataclasses import dataclass

from gwsieve.results.finished import FinishedRun, Hit
from gwsieve.results.record import TraitRecord
from gwsieve.results.summaries import LocusSummary, Neighbourhood


@dataclass(frozen=True)
class LeadingLocus:
    """`summarised` pairs summaries with its first signals or, if it has none, with its `lead`."""

    lead: Hit
    signals: list[Hit]
    summarised: list[tuple[Hit, LocusSummary]]
    neighbourhood: Neighbourhood | None


def leading_loci(run: FinishedRun, trait: TraitRecord) -> list[LeadingLocus]:
    """Best first. A trait with nothing significant has one: that of its best variant."""
    summaries, hits, loci = run.summaries[trait.name], run.hits_of(trait), []
    for best, *_ in run.loci_of(trait):
        (lead,) = hits.slice(best, 1).to_pylist()
        signals = [each for each in run.signals_of(trait) if each["locus"] == lead["locus"]]
        pairs = [(each, summaries.signals.get(each["signal"])) for each in signals]
        pairs.append((lead, summaries.loci.get(lead["rank"])))
        if not (summarised := [(row, summary) for row, summary in pairs if summary]):
            break
        neighbourhood = summaries.neighbourhoods.get(lead["locus"])
        loci.append(LeadingLocus(lead, signals, summarised, neighbourhood))
    return loci
