"""The stage that extracts relation mentions from one shard of a corpus."""

import shutil
from pathlib import Path

from relkeep.errors import InputError
from relkeep.experiment.corpus.shards import get_shard_path, read_shard
from relkeep.experiment.source_hash import hash_module_source
from relkeep.extraction.resolution import ResolutionOptions
from relkeep.model import storage
from relkeep.model.extraction import extract_mentions
from relkeep.model.extractor import Extractor
from relkeep.model.feature_cache import FeatureCache
from relkeep.model.prediction import PredictionOptions
from relkeep.model.predictor import Predictor
from relkeep.stage import stage
from relkeep.tables import Table
from relkeep.utils.hashing import hash_strings


@stage("score", writes="mentions")
def extract_shard(
    model_directory: Path,
    revision: str,
    ner_model: str | None,
    threshold: float | None,
    merge_names: bool,
    coreference: bool,
    use_cache: bool,
    results_directory: Path,
    shard: str,
) -> Table:
    """With `use_cache`, the encoder's features are saved for later revisions of the model."""
    predictor = Extractor.load(model_directory).predictor
    if not revision.startswith(storage.read_manifest(model_directory).revision):
        raise InputError(f"{model_directory} changed after the workflow had started; run it again")
    cache_directory = results_directory / "features" / shard / _hash_feature_inputs(predictor)
    if not (use_cache and cache_directory.exists()):
        shutil.rmtree(cache_directory.parent, ignore_errors=True)

    documents = read_shard(get_shard_path(results_directory, shard))
    options = PredictionOptions(threshold=threshold, ner_model=ner_model)
    resolution = ResolutionOptions(merge_names, coreference)
    if not use_cache:
        return extract_mentions(documents, predictor, options, resolution)
    feature_cache = FeatureCache()
    feature_cache.load(cache_directory)
    mentions = extract_mentions(documents, predictor.use_cache(feature_cache), options, resolution)
    feature_cache.save(cache_directory)
    return mentions


def _hash_feature_inputs(predictor: Predictor) -> str:
    """Hash the model files, source code and settings on which the cached features depend."""
    manifest = predictor.manifest
    method = predictor.method
    feature_stages = list(method.prepare)
    if method.entity_recognition:
        feature_stages.append(method.entity_recognition.embed)
    input_names = {name for feature_stage in feature_stages for name in feature_stage.reads}
    model_files = sorted(file for name, file in manifest.files.items() if name in input_names)
    functions = [feature_stage.function for feature_stage in feature_stages]
    source_hashes = [
        hash_module_source(function.__module__, function.__name__) for function in functions
    ]
    return hash_strings(*model_files, *source_hashes, str(manifest.settings))
