# Builds the default encoder's adapter from FewRel and Re-DocRED, into results/adapter/trained/.
adapter:
  corpus: {fewrel_rows: 100}
  training: {rank: 16, lowest_layer: 7, epochs: 1}
