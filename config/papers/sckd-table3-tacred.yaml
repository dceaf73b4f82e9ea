# SCKD, table 3: its losses, on TACRED.
data:
  benchmark: tacred
  shots: 5
encoder: google-bert/bert-base-uncased
seeds: [100, 200, 300, 400, 500, 600]
runs:
  sckd:
  sckd-no-feature: {method: sckd, distillation: {feature: 0}}
  sckd-no-representation: {method: sckd, distillation: {representation: 0}}
  sckd-no-triplet: {method: sckd, consolidation: {triplet: 0}}
  sckd-no-prediction: {method: sckd, distillation: {prediction: 0}}
