# SCKD, table 8 and figure 5: main results and backward transfer on TACRED, 10-shot.
data:
  benchmark: tacred
  shots: 10
encoder: google-bert/bert-base-uncased
seeds: [100, 200, 300, 400, 500, 600]
runs:
  sckd:
  rp_cre:
  crl:
  crecl: {optimizer: {batch_size: 8}, consistency: {epochs: 10, batch_size: 32}, contrast: {task_epochs: 10, batch_size: 32}}
  erda: {corpus: "pinned:fewrel/val_wiki.json", recipe: {temperature: 1}, retrieval: {search_threshold: 0.96}}
  finetune:
  joint:
