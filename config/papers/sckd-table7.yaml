# SCKD, table 7: memory sizes on TACRED, 10-shot.
data:
  benchmark: tacred
  shots: 10
encoder: google-bert/bert-base-uncased
seeds: [100, 200, 300, 400, 500, 600]
runs:
  sckd: {sweep: {memory_size: [2, 3]}}
  rp_cre: {sweep: {memory_size: [2, 3]}}
  crl: {sweep: {memory_size: [2, 3]}}
  crecl: {optimizer: {batch_size: 8}, consistency: {epochs: 10, batch_size: 32}, contrast: {task_epochs: 10, batch_size: 32}, sweep: {memory_size: [2, 3]}}
  erda: {corpus: "pinned:fewrel/val_wiki.json", recipe: {temperature: 1}, retrieval: {search_threshold: 0.96}, sweep: {memory_size: [2, 3]}}
