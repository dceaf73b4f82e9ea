# CECF, table 4: the number of neighbours.
# The paper uses the Bi-LSTM. For BERT, add --config encoder=google-bert/bert-base-uncased.
data:
  benchmark: fewrel
  shots: 5
encoder: glove.6B.300d.txt  # word vectors in GloVe's text format, which you supply
seeds: [100, 110, 120, 130, 140, 150]
runs:
  cecf: {corpus: "pinned:fewrel/val_wiki.json", recipe: {temperature: 1}, sweep: {collision.neighbours: [1, 2, 3, 5, 10]}}
