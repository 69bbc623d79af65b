"""Features, a classifier and its calibration: all that turns a row into a probability and its SHAP values."""

from dataclasses import dataclass

import polars as pl

from trustguard.features.feature_set import FeatureSet, Matrix
from trustguard.models.calibration import Calibration
from trustguard.models.classifiers.base import LOG_ODDS, Classifier, Floats


@dataclass(frozen=True)
class Attribution:
    base: float
    values: Floats
    """A row for each transaction and a column for each feature."""
    output: Floats


@dataclass(frozen=True)
class Predictor:
    features: FeatureSet
    classifier: Classifier
    calibration: Calibration

    def matrix(self, rows: pl.DataFrame) -> Matrix:
        return self.features.matrix(self.features.compact_values(rows))

    def probability(self, matrix: Matrix) -> Floats:
        """The score from 0 to 1. The classifier's `score_kind` says what to call it."""
        return self.calibration.probability(self.classifier.log_odds(self.classifier.output(matrix)))

    def attribution(self, matrix: Matrix) -> Attribution:
        """Log-odds are put on the calibrated scale, so that the waterfall ends at the probability shown."""
        base, values = self.classifier.shap(matrix, self.features.owners)
        output = self.classifier.output(matrix)
        if self.classifier.scale != LOG_ODDS:
            return Attribution(base, values, output)
        line = self.calibration
        return Attribution(line.slope * base + line.intercept, line.slope * values, line.log_odds(output))
