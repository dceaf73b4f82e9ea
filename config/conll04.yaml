# CoNLL04: five relations in five tasks, each taught by whole sentences that hold five of its links.
# Every pair of every test sentence is searched. For choosing settings, test on dev.txt.
data:
  texts: pinned:conll04/train.txt
  test: pinned:conll04/test.txt
  ways: 1
seeds: [100, 200, 300, 400, 500]
runs:
  cloze: {adaptation: null}  # so that all seeds share one pass over the test sentences
  cloze-links-only: {method: cloze, adaptation: null, partial: true}
