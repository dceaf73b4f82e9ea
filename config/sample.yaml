# The default experiment: the bundled, model-written sample on a small encoder.
data:
  file: resources/sample/records.jsonl
  descriptions: resources/sample/descriptions.csv
  ways: 5
  shots: 5
  first_shots: 15
encoder: sentence-transformers/all-MiniLM-L6-v2
seeds: [100, 200]
runs:
  cloze: {encoder: answerdotai/ModernBERT-base}  # MiniLM was not trained to fill masks
  sckd:
  finetune:
