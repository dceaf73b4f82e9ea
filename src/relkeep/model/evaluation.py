"""Evaluates a model on a labelled dataset, for `relkeep evaluate`."""

import logging
from typing import Any

import polars as pl

from relkeep.data.candidates import to_explicit_pairs
from relkeep.data.dataset import LabelledDataset
from relkeep.data.tasks import find_data_issues
from relkeep.evaluation import classification
from relkeep.evaluation.calibration import compute_calibration_error
from relkeep.evaluation.classification import IS_CORRECT
from relkeep.evaluation.links import compute_link_metrics, match_links_to_gold
from relkeep.extraction.decoding import RelationProbabilities
from relkeep.model.predictor import Predictor
from relkeep.scores import Scores

logger = logging.getLogger("relkeep")

MAX_REPORTED_CONFUSIONS = 10


def evaluate_dataset(
    predictor: Predictor, dataset: LabelledDataset, threshold: float | None
) -> dict[str, Any]:
    """Compute classification metrics on the labelled pairs, and link metrics on annotated texts."""
    labelled_pairs = pl.concat([dataset.records, dataset.negative_pairs.drop_nulls("relation")])
    for issue in find_data_issues(labelled_pairs, split_name="test"):
        logger.warning(issue)
    if overlap_count := len(predictor.find_known_pairs(labelled_pairs)):
        logger.warning("test rows that the model was trained on: %d", overlap_count)
    explicit_pairs = to_explicit_pairs(labelled_pairs)
    predictions = predictor.predict_proba(predictor.encode(explicit_pairs), threshold)
    report = compute_classification_report(predictions, labelled_pairs["relation"].to_list())

    candidate_pairs, gold_links = dataset.get_candidate_pairs()
    if candidate_pairs.is_empty():
        return report
    link_predictions = predictor.predict_proba(predictor.encode(candidate_pairs), threshold)
    links = match_links_to_gold(link_predictions, candidate_pairs, gold_links, predictor.symmetric)
    if unannotated_count := len(links.filter("is_predicted").join(gold_links, "relation", "anti")):
        logger.warning(
            "links counted as false positives whose relation the file never uses: %d",
            unannotated_count,
        )
    counts = {
        "pairs": len(candidate_pairs),
        "links": links["is_gold"].sum(),
        "links_printed": links["is_predicted"].sum(),
    }
    return compute_link_metrics(links) | counts | report


def compute_classification_report(
    predictions: RelationProbabilities, gold_labels: list[str]
) -> dict[str, Any]:
    """Report metrics of the top-1 relation, and of the predictions with abstention."""
    negative = predictions.negative
    top_predictions = classification.predict_labels(
        Scores(predictions.relations, predictions.probabilities), gold_labels
    )
    is_correct = top_predictions.select(IS_CORRECT).to_series().to_numpy()
    is_known_relation = pl.col("relation").is_in(predictions.relations)
    predicted_labels = pl.Series(predictions.predicted_labels, dtype=pl.String)
    # For a gold label that is not among the model's relations, abstention is correct.
    abstaining_predictions = top_predictions.select(
        relation=pl.when(is_known_relation).then("relation").otherwise(pl.lit(negative, pl.String)),
        predicted=predicted_labels,
    )
    confusion_counts = (
        top_predictions.filter(~IS_CORRECT)
        .group_by("relation", "predicted")
        .len("rows")
        .sort("rows", "relation", "predicted", descending=[True, False, False])
    )
    confidence = predictions.probabilities.max(1)
    return {
        "rows": len(gold_labels),
        "rows_of_unknown_relations": len(top_predictions.filter(~is_known_relation)),
        "accuracy": float(is_correct.mean()),
        "macro_f1": classification.compute_macro_f1(top_predictions),
        "positive_macro_f1": classification.compute_positive_macro_f1(top_predictions, negative),
        "abstained": predicted_labels.is_null().mean(),
        "accuracy_with_abstention": abstaining_predictions.select(IS_CORRECT.mean()).item(),
        "macro_f1_with_abstention": classification.compute_macro_f1(abstaining_predictions),
        "calibration_error": compute_calibration_error(confidence, is_correct),
        "relations": classification.compute_relation_metrics(top_predictions).to_dicts(),
        "most_confused": confusion_counts.head(MAX_REPORTED_CONFUSIONS).to_dicts(),
    }
