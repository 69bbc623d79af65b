from dataclasses import replace

import pytest

from trustguard.data.simulation.mobile_money import simulate, simulated_schema
from trustguard.errors import InputError
from trustguard.models.ablation import ablation_variants, verdict, without_balances
from trustguard.models.evaluation.metrics import Difference
from trustguard.models.recipes import recipe_named
from trustguard.models.training import run_training
from trustguard.models.variants import Experiment, Variant, compare_variants

FRAME = simulate(6000, seed=3)


def trained(name="default", **changes):
    return run_training(FRAME, simulated_schema(), recipe_named(name, folds=0, **changes)).bundle


@pytest.fixture(scope="module")
def blind():
    """A model without balances, against itself, a single stump, and a method that needs balances."""
    bundle = trained(balances=False)
    recipe = bundle.card.recipe
    variants = [
        Variant("As trained", recipe),
        Variant("Again", recipe),
        Variant("Drains", recipe.changed(balance="drain")),
        Variant("A stump", recipe.changed(hyperparameters={"trees": 1, "depth": 1})),
        Variant("Pointless", recipe, "It changes nothing."),
    ]
    return bundle, compare_variants(FRAME, bundle.schema, variants)


def test_the_reference_is_the_model_itself_and_only_a_real_loss_exceeds_the_noise(blind):
    bundle, experiment = blind
    reference, again, stump = experiment.outcomes
    assert reference.test == bundle.card.test
    assert again.validation_gain == Difference(0, (0, 0))
    assert stump.validation_gain.ap == pytest.approx(stump.validation.ap - reference.validation.ap)
    headline, worse, within = verdict(experiment)
    assert headline.startswith("Keep the recipe")
    assert worse.startswith("A stump: worse")
    assert within == "Within the noise: Again."


def test_what_does_not_apply_is_skipped_with_its_reason(blind):
    bundle, experiment = blind
    assert experiment.skipped["Pointless"] == "It changes nothing."
    assert "sender's balance" in experiment.skipped["Drains"]
    assert without_balances(bundle) is None


def test_the_verdict_follows_the_validation_rows_whatever_the_test_rows_say(blind):
    reference, up, down = blind[1].outcomes[0], Difference(0.1, (0.05, 0.2)), Difference(-0.1, (-0.2, -0.05))
    lucky = replace(reference, name="Lucky", validation_gain=down, test_gain=up)
    sound = replace(reference, name="Sound", validation_gain=up, test_gain=down)
    headline, first, _ = verdict(Experiment((reference, lucky, sound), {}))
    assert headline.endswith("Sound.")
    assert first.endswith("The test rows say the opposite.")


@pytest.mark.parametrize(
    ("name", "changes", "skipped"),
    [
        ("default", {}, {"No simulation", "No SMOTE"}),
        ("trustguard-ai", {}, {"SMOTE 0.3", "300 trees", "No history"}),
        ("default", {"model": "logistic", "balance": "drain"}, {"No SMOTE", "100, 200 and 300 trees"}),
    ],
)
def test_each_variant_that_is_tried_is_another_recipe(name, changes, skipped):
    bundle = trained(name, **changes)
    variants = ablation_variants(bundle)
    assert {variant.name for variant in variants if variant.skipped} == skipped
    tried = [repr(variant.recipe) for variant in variants if not variant.skipped]
    assert len(set(tried)) == len(tried)
    twin = compare_variants(FRAME, bundle.schema, [without_balances(bundle)]).outcomes[0]
    assert (twin.test.rows, twin.test.frauds) == (bundle.card.test.rows, bundle.card.test.frauds)
    assert twin.test.ap != bundle.card.test.ap


def test_variants_on_different_rows_are_refused():
    variants = [Variant(str(seed), recipe_named(seed=seed)) for seed in (1, 2)]
    with pytest.raises(InputError, match="one split and one seed"):
        compare_variants(FRAME, simulated_schema(), variants)
