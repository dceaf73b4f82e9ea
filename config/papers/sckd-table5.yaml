# SCKD, table 5: memory sizes on FewRel, 10-shot.
data:
  benchmark: fewrel
  shots: 10
encoder: google-bert/bert-base-uncased
seeds: [100, 200, 300, 400, 500, 600]
runs:
  sckd: {sweep: {memory_size: [2, 3]}}
  rp_cre: {sweep: {memory_size: [2, 3]}}
  crl: {sweep: {memory_size: [2, 3]}}
  crecl: {sweep: {memory_size: [2, 3]}}
  erda: {corpus: "pinned:fewrel/val_wiki.json", recipe: {temperature: 1}, sweep: {memory_size: [2, 3]}}
