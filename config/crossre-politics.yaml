# CrossRE's politics domain, by the protocol of conll04.yaml, four relations a task.
data:
  texts: pinned:crossre/politics-train.json
  test: pinned:crossre/politics-test.json
  ways: 4
seeds: [100, 200, 300, 400, 500]
runs:
  cloze: {adaptation: null}
  cloze-links-only: {method: cloze, adaptation: null, partial: true}
