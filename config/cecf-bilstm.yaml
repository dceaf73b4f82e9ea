# Table 1 of the CECF paper: FewRel, 10-way 5-shot, Bi-LSTM. Its figures are `loose`.
# The authors' Wikipedia corpus is not bundled; FewRel's val_wiki, unlabelled, stands in.
data:
  benchmark: fewrel
  shots: 5
encoder: glove.6B.300d.txt  # word vectors in GloVe's text format, which you supply
seeds: [100, 110, 120, 130, 140, 150]
runs:
  cecf: {corpus: "pinned:fewrel/val_wiki.json"}
  erda: {corpus: "pinned:fewrel/val_wiki.json"}
  emr:
  emar:
  seqrun:
  joint_training:
