# SCKD, table 8 and figure 5: main results and backward transfer on FewRel, 10-shot.
data:
  benchmark: fewrel
  shots: 10
encoder: google-bert/bert-base-uncased
seeds: [100, 200, 300, 400, 500, 600]
runs:
  sckd:
  rp_cre:
  crl:
  crecl:
  erda: {corpus: "pinned:fewrel/val_wiki.json", recipe: {temperature: 1}}
  finetune:
  joint:
