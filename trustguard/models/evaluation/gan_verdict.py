"""Whether generated frauds help a classifier, against no balancing and the cheaper ways to balance."""

from dataclasses import dataclass, replace

import polars as pl

from trustguard.balancing.methods import Balance
from trustguard.data.schema import Schema
from trustguard.models.evaluation.metrics import Difference, Metrics
from trustguard.models.recipes import recipe_named
from trustguard.models.training_data import TrainingData
from trustguard.models.traits import without_idle_traits
from trustguard.models.variants import Variant, compare_variants, gain_words
from trustguard.progress import Progress, silent

_RIVALS = {"No balancing": Balance.NONE, "Class weights": Balance.WEIGHTS, "SMOTE": Balance.SMOTE}


@dataclass(frozen=True)
class Rival:
    name: str
    test: Metrics
    gan_lead: Difference
    """The AP with the GAN less the AP with this method, on the same test rows."""


@dataclass(frozen=True)
class GanVerdict:
    gan: Metrics
    rivals: tuple[Rival, ...]
    """The first has no balancing."""
    sample: bool

    @property
    def headline(self) -> str:
        lead = self.rivals[0].gan_lead
        if not lead.exceeds_noise:
            return "The GAN did not help: its effect is within the noise."
        if lead.ap < 0:
            return "The GAN did not help: it made the model worse."
        if all(rival.gan_lead.interval[0] > 0 for rival in self.rivals):
            return "The GAN helped, and beat the cheaper methods."
        return "The GAN helped, but no more than a cheaper method does."

    @property
    def reasons(self) -> list[str]:
        rows = f"{self.gan.rows:,} real test rows{' of a sample' * self.sample}"
        return [
            *map(_comparison, self.rivals),
            f"All were scored on the same {rows}, {self.gan.frauds:,} of them frauds.",
        ]


def gan_verdict(
    frame: pl.DataFrame,
    schema: Schema,
    *,
    gan_recipe: str = "default",
    seed: int = 0,
    progress: Progress = silent,
) -> GanVerdict:
    """Train the default classifier four ways on one split. The GAN learns inside the training fold."""
    methods = {"GAN": Balance.GAN} | _RIVALS
    variants = [
        Variant(name, recipe_named(balance=method, gan_recipe=gan_recipe, seed=seed))
        for name, method in methods.items()
    ]
    usual = recipe_named(seed=seed)
    prepared = without_idle_traits(TrainingData.of(frame, schema, usual, None, progress), usual, progress)
    schema = replace(prepared.schema, legit_weight=schema.legit_weight)
    # With the GAN as the reference, each rival's gain is the GAN's lead turned round.
    gan, *others = compare_variants(frame, schema, variants, progress=progress).outcomes
    rivals = tuple(Rival(other.name, other.test, _turned(other.test_gain)) for other in others)
    return GanVerdict(gan.test, rivals, sample=prepared.weights.own > 1)


def _turned(difference: Difference) -> Difference:
    low, high = difference.interval
    return Difference(0 - difference.ap, (0 - high, 0 - low))


def _comparison(rival: Rival) -> str:
    lead = rival.gan_lead
    standing = "no clear difference" if not lead.exceeds_noise else "better" if lead.ap > 0 else "worse"
    name = rival.name if rival.name.isupper() else rival.name.lower()
    return f"Against {name}: {standing} ({gain_words(lead)})."
