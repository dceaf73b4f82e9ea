# FewRel, 10-way 5-shot, with cloze on an encoder of 395M parameters.
data:
  benchmark: fewrel
  shots: 5
encoder: answerdotai/ModernBERT-large
seeds: [100, 200, 300, 400, 500, 600]
runs:
  cloze:
  cloze-no-text: {method: cloze, discriminant: {text_weight: 0}}
