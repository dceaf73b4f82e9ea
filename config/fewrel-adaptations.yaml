# cloze on FewRel, adapted three times. Every task order ends at the same figure, so one will do.
data:
  benchmark: fewrel
  shots: 5
encoder: google-bert/bert-base-uncased
seeds: [100]
runs:
  cloze: {sweep: &thrice {adaptation.seed: [0, 1, 2]}}
  cloze-no-text: {method: cloze, discriminant: {text_weight: 0}, sweep: *thrice}
