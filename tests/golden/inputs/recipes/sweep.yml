base_model: base
plugins:
- axolotl_ppcl.PPCLPlugin
datasets:
- path: rows.csv
  type: axolotl_ppcl.prompt_strategies.echo
  split: train
output_dir: study
sequence_len: 512
micro_batch_size: 8
gradient_accumulation_steps: 1
max_steps: 60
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
  - typo
ppcl_run:
  stage1:
    num_epochs: 4
  seed: 2
  sweep:
    lambda_js:
    - 3
  trials:
    supervised:
      perturbations: []
      learning_rate: 0.002
