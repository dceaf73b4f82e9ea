# SCKD, table 4: beside few-shot models on TACRED, each scored on the latest task alone.
# The CNN reads word vectors in GloVe's text format, which you supply.
data:
  benchmark: tacred
  shots: 5
encoder: google-bert/bert-base-uncased
seeds: [100, 200, 300, 400, 500, 600]
protocol: current
runs:
  sckd:
  gnn-cnn: {method: gnn, encoder: glove.6B.300d.txt, episodes: &short {ways: 5, queries: 1, per_step: 1, steps: 300}}
  proto-cnn: {method: proto, encoder: glove.6B.300d.txt, episodes: *short}
  proto-bert: {method: proto, episodes: {ways: 5, queries: 1, per_step: 1, steps: 25}}
  bert_pair: {episodes: {per_step: 1, steps: 25}}
