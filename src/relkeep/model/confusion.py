"""Finds new relations that the model confuses with another, and probable typos in labels."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

from relkeep.data.candidates import to_explicit_pairs
from relkeep.data.dataset import normalize_label
from relkeep.model.predictor import Predictor
from relkeep.tables import Table

MIN_LOGIT_MARGIN = 4  # chosen on FewRel's development rows
MAX_EXAMPLES_PER_RELATION = 5
MIN_TYPO_LABEL_LENGTH = 4  # most shorter labels are within one edit of each other


def find_confusable_relations(
    predictor: Predictor, records: Table, example_rows: Table | None
) -> Iterator[tuple[str, str]]:
    """Yield `(relation, runner_up)` where the mean logit margin is below MIN_LOGIT_MARGIN.

    `example_rows` are the model's stored features, if any; they save encoding `records` again.
    """
    examples = records
    if example_rows is not None:
        examples = example_rows.join(records, "relation", "semi", maintain_order="left")
    if examples.is_empty() or len(predictor.relations) < 2:
        return
    examples = examples.group_by("relation", maintain_order=True).head(MAX_EXAMPLES_PER_RELATION)
    if editing := predictor.method.editing:
        scores = predictor.run_stage(editing.score_features, examples)
    else:
        scores = predictor.score_rows(predictor.encode(to_explicit_pairs(examples)).rows)

    groups = examples.with_row_index().group_by("relation", maintain_order=True).agg("index")
    for relation, row_indices in groups.iter_rows():
        mean_logits = scores.logits[row_indices].mean(0)
        label_index = scores.relations.index(relation)
        label_logit = mean_logits[label_index]
        mean_logits[label_index] = -np.inf
        if label_logit - mean_logits.max() < MIN_LOGIT_MARGIN:
            yield relation, scores.relations[mean_logits.argmax()]


def find_label_typos(
    known_labels: Iterable[str], new_labels: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """Yield `(new label, earlier label)` for labels one edit apart, by symmetric deletion."""
    label_by_variant = {
        variant: label for label in known_labels for variant in _build_deletion_variants(label)
    }
    for label in new_labels:
        variants = _build_deletion_variants(label)
        matches = [label_by_variant[variant] for variant in variants if variant in label_by_variant]
        if matches:
            yield label, min(matches)
        label_by_variant |= dict.fromkeys(variants, label)


def _build_deletion_variants(label: str) -> set[str]:
    """The normalised label and its one-character deletions. Digits stay, so P17 is not P18."""
    label = normalize_label(label)
    if len(label) < MIN_TYPO_LABEL_LENGTH:
        return {label}
    non_digits = re.finditer(r"\D", label)
    return {label} | {label[: match.start()] + label[match.end() :] for match in non_digits}
