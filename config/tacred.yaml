# TACRED, 5-way 5-shot, in the six published task orders. It needs your own copy: see README.md.
data:
  benchmark: tacred
  shots: 5
encoder: google-bert/bert-base-uncased
seeds: [100, 200, 300, 400, 500, 600]
runs:
  cloze:
  cloze-no-text: {method: cloze, discriminant: {text_weight: 0}}
  cloze-written:  # with model-written text, as DCRE and CPL have
    method: cloze
    examples: resources/tacred/examples.jsonl
    descriptions: resources/tacred/descriptions.csv
  sckd:
  finetune:
  joint:
