# The facts in a corpus, by a model that you have taught: see the README's first commands.
extract:
  model: my-model
  corpus: resources/documents
