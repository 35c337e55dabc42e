base_model: base
plugins:
- axolotl_ppcl.PPCLPlugin
datasets:
- path: examples.jsonl
  type: axolotl_ppcl.prompt_strategies.echo
output_dir: models/group_dro
sequence_len: 512
micro_batch_size: 4
gradient_accumulation_steps: 1
max_steps: 2
learning_rate: 0.02
lr_scheduler: constant
warmup_steps: 0
logging_steps: 1
save_strategy: steps
dataloader_num_workers: 0
bf16: false
seed: 1
save_steps: 2
ppcl:
  perturbations: []
  group_dro:
    by: speaker
    step_size: 0.5
    max_weight: 3
