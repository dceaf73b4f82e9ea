# Pretrains and calibrates span_pair, into results/pretraining/. These settings suit a CPU;
# with a GPU, delete `training` and `fitting` to use the larger defaults.
pretraining:
  training:
    layers: 14
    pair_layers: 5
    frozen_layers: 5
    round_steps: 120
    max_rounds: 30
    learning_rate_decay: 1
    validation_sentences: 50
    validation_draws: 1
    workers: 0
    episodes:
      {relations: 1, entities: 1, assertions: 8, queries: 3, entity_queries: 6, max_tokens: 60}
  fitting: {sentences: 150, draws: 3}
