base_model: base
plugins:
- axolotl_ppcl.PPCLPlugin
datasets:
- path: examples.jsonl
  type: axolotl_ppcl.prompt_strategies.simple_tag
output_dir: models/pairs
sequence_len: 512
micro_batch_size: 4
gradient_accumulation_steps: 1
max_steps: 2
learning_rate: 0.02
lr_scheduler: constant
warmup_steps: 0
logging_steps: 1
save_strategy: 'no'
dataloader_num_workers: 0
bf16: false
seed: 1
ppcl:
  perturbations:
  - pairs: labelled_pairs.jsonl
  - kind: pairs
    path: pairs.csv
    encoding: latin-1
    columns:
      text: heard
