# SemEval-2010 Task 8: 18 directed relations in three tasks, and the negative class Other.
# The column positive_macro_f1 is the task's official score.
data:
  file: pinned:semeval/TRAIN_FILE.TXT
  test: pinned:semeval/TEST_FILE_FULL.TXT
  negative: Other
  ways: 6
  shots: 10
  first_shots: 100
encoder: google-bert/bert-base-uncased
seeds: [100]
runs:
  cloze:
