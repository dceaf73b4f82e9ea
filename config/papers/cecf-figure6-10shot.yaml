# CECF, figure 6: FewRel, 10-shot, with the Bi-LSTM. The paper's figures are `loose`.
data:
  benchmark: fewrel
  shots: 10
encoder: glove.6B.300d.txt  # word vectors in GloVe's text format, which you supply
seeds: [100, 110, 120, 130, 140, 150]
runs:
  cecf: {corpus: "pinned:fewrel/val_wiki.json"}
  erda: {corpus: "pinned:fewrel/val_wiki.json"}
