"""Fits name_weights.json on Few-NERD and on Re-DocRED's training documents.

Run `python -m relkeep.extraction.name_classifier_fitting`.
"""

import json
from collections.abc import Sequence
from itertools import chain

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression

from relkeep.extraction.name_classifier import (
    WEIGHTS_PATH,
    get_category_features,
)
from relkeep.fewshot.span_pair.corpora.fewnerd import read_fewnerd
from relkeep.fewshot.span_pair.corpora.redocred import read_redocred

TYPE_PREFIXES = {
    "person": ("PER", "person"),
    "organization": ("ORG", "organization"),
    "place": ("LOC", "location", "building"),
}
INVERSE_PENALTY = 0.7
MIN_WEIGHT = 0.15  # smaller weights are omitted from the file


def fit_weights(features: Sequence[list[str]], labels: Sequence[bool]) -> dict[str, float]:
    """Fit an L1-regularised logistic regression, and return the weight of each feature."""
    vectorizer = CountVectorizer(analyzer=list, binary=True)
    model = LogisticRegression(
        C=INVERSE_PENALTY, l1_ratio=1, solver="liblinear", fit_intercept=False, random_state=0
    )
    model.fit(vectorizer.fit_transform(features), labels)
    weights = zip(vectorizer.get_feature_names_out(), model.coef_[0].tolist(), strict=True)
    return {feature: round(weight, 1) for feature, weight in weights if abs(weight) >= MIN_WEIGHT}


def main() -> None:
    sentences = list(chain(read_redocred(), read_fewnerd()))
    examples = [
        (get_category_features(sentence.text, span), str(entity_type))
        for sentence in sentences
        for span, entity_type in zip(sentence.spans, sentence.types, strict=True)
        if sentence.text[span[0]].isupper()
    ]
    features = [example_features for example_features, _ in examples]
    weights = {
        attribute: fit_weights(features, [name.startswith(prefixes) for _, name in examples])
        for attribute, prefixes in TYPE_PREFIXES.items()
    }
    WEIGHTS_PATH.write_text(json.dumps(weights, separators=(",", ":")) + "\n", encoding="utf-8")
    print(f"names: {len(examples)}")


if __name__ == "__main__":
    main()
