# SCKD, table 2: its modules, on FewRel.
data:
  benchmark: fewrel
  shots: 5
encoder: google-bert/bert-base-uncased
seeds: [100, 200, 300, 400, 500, 600]
runs:
  sckd:
  sckd-no-distillation: {method: sckd, consolidation: {triplet: 0}, distillation: {feature: 0, representation: 0, prediction: 0}}
  sckd-no-augmentation: {method: sckd, max_swaps: 0}
  sckd-neither: {method: sckd, max_swaps: 0, consolidation: {triplet: 0}, distillation: {feature: 0, representation: 0, prediction: 0}}
