# An encoder that tags intents and slots in one forward pass, on your own data and a CPU:
#   accelerate launch -m axolotl.cli.train example_configs/tagger.yml
# `ppcl init DATA` prints such a recipe with the steps and rates chosen for DATA.
base_model: sentence-transformers/all-MiniLM-L6-v2
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - {path: data/train.csv, type: axolotl_ppcl.prompt_strategies.tagger}
ppcl:
  perturbations: [word_noise]
  lambda_js: 3
  fresh_twins: true
  intent_weight: 4  # a row has one intent, but a tag for each word
output_dir: outputs/tagger

sequence_len: 256
micro_batch_size: 32
gradient_accumulation_steps: 1
num_epochs: 8
learning_rate: 3.0e-4
lr_groups:
  - {name: head, modules: [classifier], lr: 3.0e-3}
lr_scheduler: linear
warmup_ratio: 0.1
weight_decay: 0.01
seed: 42
