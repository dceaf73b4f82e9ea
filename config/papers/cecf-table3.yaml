# CECF, table 3: its parts. Without both effects it is ERDA.
# The paper uses the Bi-LSTM. For BERT, add --config encoder=google-bert/bert-base-uncased.
data:
  benchmark: fewrel
  shots: 5
encoder: glove.6B.300d.txt  # word vectors in GloVe's text format, which you supply
seeds: [100, 110, 120, 130, 140, 150]
runs:
  cecf: {corpus: "pinned:fewrel/val_wiki.json", recipe: {temperature: 1}}
  cecf-fixed-weight: {method: cecf, corpus: "pinned:fewrel/val_wiki.json", recipe: {temperature: 1}, collision: {adaptive: false}}
  cecf-no-new-data: {method: cecf, corpus: "pinned:fewrel/val_wiki.json", recipe: {temperature: 1}, collision: {new_data: false}}
  cecf-no-memory: {method: cecf, corpus: "pinned:fewrel/val_wiki.json", recipe: {temperature: 1}, collision: {memory: false}}
  erda: {corpus: "pinned:fewrel/val_wiki.json", recipe: {temperature: 1}}
