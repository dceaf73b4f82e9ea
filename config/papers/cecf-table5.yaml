# CECF, table 5: the weight of the memory's effect.
# The paper uses the Bi-LSTM. For BERT, add --config encoder=google-bert/bert-base-uncased.
data:
  benchmark: fewrel
  shots: 5
encoder: glove.6B.300d.txt  # word vectors in GloVe's text format, which you supply
seeds: [100, 110, 120, 130, 140, 150]
runs:
  cecf: {corpus: "pinned:fewrel/val_wiki.json", recipe: {temperature: 1}, sweep: {collision.weight: [0.6, 0.9, 1.2, 1.5, 1.8]}}
