# FewRel, 10-way 5-shot, in the six published task orders.
data:
  benchmark: fewrel
  shots: 5
encoder: google-bert/bert-base-uncased
seeds: [100, 200, 300, 400, 500, 600]
runs:
  cloze:
  cloze-no-text: {method: cloze, discriminant: {text_weight: 0}}
  sckd:
  finetune:
  joint:
