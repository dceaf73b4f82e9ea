# SCKD, figure 4: t-SNE of six relations' test rows after the last task, on FewRel.
data:
  benchmark: fewrel
  shots: 5
encoder: google-bert/bert-base-uncased
seeds: [100]
tsne: [movement, spouse, located on terrain feature, main subject, follows, sport]
runs:
  crecl:
  sckd:
