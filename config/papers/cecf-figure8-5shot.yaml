# CECF, figure 8: TACRED, 5-shot, with BERT. The paper's figures are `loose`.
data:
  benchmark: tacred
  shots: 5
encoder: google-bert/bert-base-uncased
seeds: [100, 110, 120, 130, 140, 150]
runs:
  cecf: &paper
    corpus: "pinned:fewrel/val_wiki.json"
    recipe: {temperature: 1, batch_size: 2}
    retrieval: {search_threshold: 0.96}
  erda: *paper
