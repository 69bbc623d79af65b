"""The model families by name."""

from trustguard.models.classifiers.anomaly import Anomaly
from trustguard.models.classifiers.base import Classifier
from trustguard.models.classifiers.blend import Blend
from trustguard.models.classifiers.boosting import Boosting
from trustguard.models.classifiers.forest import Forest
from trustguard.models.classifiers.logistic import Logistic
from trustguard.models.classifiers.network import Network

FAMILIES: dict[str, type[Classifier]] = {
    "xgboost": Boosting,
    "random-forest": Forest,
    "logistic": Logistic,
    "ann": Network,
    "blend": Blend,
    "anomaly": Anomaly,
}
