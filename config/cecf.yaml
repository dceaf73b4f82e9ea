# Table 2 of the CECF paper: FewRel, 10-way 5-shot, BERT-base. Its figures are `loose`.
# The authors' Wikipedia corpus is not bundled; FewRel's val_wiki, unlabelled, stands in.
data:
  benchmark: fewrel
  shots: 5
encoder: google-bert/bert-base-uncased
seeds: [100, 110, 120, 130, 140, 150]
runs:
  erda: &paper
    corpus: "pinned:fewrel/val_wiki.json"
    recipe: &recipe {temperature: 1}  # the papers'; our default is 0.1
  cecf: *paper
  cecf-sharp: {method: cecf, corpus: "pinned:fewrel/val_wiki.json"}
  emr: {recipe: *recipe}
  emar:
  seqrun: {recipe: *recipe}
  joint_training: {recipe: *recipe}
