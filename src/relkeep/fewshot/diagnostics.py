"""Leave-one-out diagnostics of an example store: accuracy, confusable relations, wrong labels."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from relkeep.fewshot import label_log
from relkeep.fewshot.example_store import ExampleStore, to_slot_major
from relkeep.fewshot.lda import EPSILON, LdaSettings, LdaWhitening
from relkeep.tables import Array, Table

NEAREST_EXAMPLE_COUNT = 3
CONFUSION_MARGIN = 1.5  # two relations are confusable below this mean logit margin
MISLABEL_MARGIN = 2.0  # an example is suspect if another relation's logit leads by more than this
ESTIMATE_DESCRIPTION = (
    "how often a held-out example gets its own relation; not the precision of facts"
)


def summarize_store(store: ExampleStore, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields of `relkeep show` that are computed from the examples."""
    label_counts = dict(store.labels["relation"].value_counts().rows())
    relations = [
        {
            "relation": name,
            "description": text or None,
            "examples": label_counts.get(name, 0) + legacy_count,
            "symmetric": name in store.symmetric,
        }
        for name, text, legacy_count in store.active_relations["relation", "text", "count"].rows()
    ]
    tasks = (
        store.examples.drop_nulls("key")
        .group_by("task")
        .agg(
            files=pl.col("file").drop_nulls().unique().sort(),
            examples=pl.col("relation").count(),
            relations=pl.col("relation").drop_nulls().unique().sort(),
        )
    )
    unlinked = label_log.get_negative_pairs(store.examples).join(store.labels, "key", "anti")
    summary = {
        "relations": relations,
        "unlinked_pairs": unlinked["key"].n_unique(),
        "tasks": tasks.sort("task").to_dicts(),
    }
    labelled = replace(store, relations=store.relations.with_columns(zero_shot=False))
    if len(labelled.relation_names) < 2 or store.labels.is_empty():
        return summary
    lda_settings = LdaSettings.parse(settings.get("discriminant", {}))
    return summary | _evaluate_leave_one_out(labelled, lda_settings)


def get_example_sources(labels: Table) -> Table:
    """Return each label's origin, with `text`, `head` and `tail` if any label has its text."""
    text_columns = ["quote"] if labels["quote"].count() else []
    return labels.select("relation", "id", "file", "place", *text_columns).unnest(text_columns)


def list_nearest_examples(store: ExampleStore, similarities: Array) -> Table:
    """From [row, label] to the source and `similarity` of each `row`'s nearest examples."""
    nearest = np.argsort(-similarities, 1)[:, :NEAREST_EXAMPLE_COUNT]
    nearest_similarities = np.take_along_axis(similarities, nearest, 1).ravel()
    return get_example_sources(store.labels[nearest.ravel()]).with_columns(
        row=np.arange(len(nearest)).repeat(nearest.shape[1]),
        similarity=pl.Series(nearest_similarities).cast(float).round(3),
    )


def compute_leave_one_out_similarities(lda: LdaWhitening, vectors: Array, classes: Array) -> Array:
    """Return each example's cosine to each class mean [example, relation], with it held out.

    Holding it out moves its class mean, and is a rank-one downdate of the covariance, which adds
    one term to every whitened dot product (the Sherman-Morrison formula).
    """
    counts = lda.counts[classes].astype(np.float32)[:, None]
    remaining_counts = np.maximum(counts - 1, 1)
    own_class = np.arange(len(classes)), classes
    cosines = []
    for points, means, scatter_weight in zip(
        lda.whiten(vectors), lda.means, lda.scatter_weight, strict=True
    ):
        deviations = points - means[classes]
        downdate = scatter_weight * counts / remaining_counts
        gain = downdate / np.maximum(1 - downdate * _compute_row_dots(deviations, deviations), 1e-4)
        held_out_means = means[classes] - deviations / remaining_counts

        # Dot products, each [example, relation], with the example's class mean replaced.
        point_dot_mean = points @ means.T
        mean_dot_mean = np.tile(_compute_row_dots(means, means).T, (len(classes), 1))
        deviation_dot_mean = point_dot_mean - (means @ means.T)[classes]
        point_dot_mean[own_class] = _compute_row_dots(held_out_means, points)[:, 0]
        mean_dot_mean[own_class] = _compute_row_dots(held_out_means, held_out_means)[:, 0]
        deviation_dot_mean[own_class] = _compute_row_dots(held_out_means, deviations)[:, 0]

        point_dot_deviation = _compute_row_dots(points, deviations)
        point_norms = _compute_row_dots(points, points) + gain * point_dot_deviation**2
        mean_norms = mean_dot_mean + gain * deviation_dot_mean**2
        products = point_dot_mean + gain * point_dot_deviation * deviation_dot_mean
        cosines.append(products / np.sqrt(point_norms * mean_norms + EPSILON))
    return np.asarray(np.mean(cosines, 0))


def _evaluate_leave_one_out(store: ExampleStore, settings: LdaSettings) -> dict[str, Any]:
    lda = LdaWhitening(store, settings)
    names = np.array(store.relation_names)
    classes = store.label_indices
    vectors = to_slot_major(store.join_features(store.labels), "vector")
    logits = compute_leave_one_out_similarities(lda, vectors, classes) / settings.temperature
    class_logits = logits[np.arange(len(classes)), classes]
    is_evaluable = lda.counts[classes] > 1

    # Mask every label of the example's pair, leaving the logits of the competing classes.
    indexed_labels = store.labels.select("key", column=classes).with_row_index("row")
    same_pair_labels = indexed_labels.join(indexed_labels, "key")
    logits[same_pair_labels["row"], same_pair_labels["column_right"]] = -1 / settings.temperature
    margins = class_logits - logits.max(1)

    mislabelled = (
        get_example_sources(store.labels)
        .with_columns(likelier=names[logits.argmax(1)], margin=margins)
        .filter(is_evaluable & (margins < -MISLABEL_MARGIN))
        .sort("margin")
        .drop("margin")
    )
    confusable = _find_confusable_classes(logits, class_logits, classes, is_evaluable)
    accuracy = float((margins[is_evaluable] > 0).mean()) if is_evaluable.any() else None
    return {
        "lookalikes": [sorted(names[list(pair)].tolist()) for pair in confusable],
        "mislabelled": mislabelled.to_dicts(),
        "estimated_accuracy": accuracy,
        "estimate_measures": ESTIMATE_DESCRIPTION,
        "estimated_from": int(is_evaluable.sum()),
    }


def _find_confusable_classes(
    competing_logits: Array, class_logits: Array, classes: Array, is_evaluable: Array
) -> list[tuple[int, int]]:
    """Return each class with its runner-up, if their mean margin is below CONFUSION_MARGIN.

    A class with one example has no leave-one-out logit, and uses its runner-up's as the reference.
    """
    present, starts, sizes = np.unique(classes, return_index=True, return_counts=True)
    mean_competing_logits = np.add.reduceat(competing_logits, starts) / sizes[:, None]
    mean_class_logits = np.full(competing_logits.shape[1], np.nan)
    evaluable_logits = np.where(is_evaluable, class_logits, np.nan)
    mean_class_logits[present] = np.add.reduceat(evaluable_logits, starts) / sizes
    runners_up = mean_competing_logits.argmax(1)
    reference = mean_class_logits[np.where(is_evaluable[starts], present, runners_up)]
    is_confusable = reference - mean_competing_logits.max(1) < CONFUSION_MARGIN
    pairs = zip(present[is_confusable], runners_up[is_confusable], strict=True)
    return sorted({(min(pair), max(pair)) for pair in pairs})


def _compute_row_dots(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", left, right)[:, None])
