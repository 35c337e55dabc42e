base_model: base
plugins:
- axolotl_ppcl.PPCLPlugin
datasets:
- path: examples.jsonl
  type: axolotl_ppcl.prompt_strategies.echo
output_dir: models/lora
sequence_len: 512
micro_batch_size: 4
gradient_accumulation_steps: 1
max_steps: 30
learning_rate: 0.02
lr_scheduler: constant
warmup_steps: 0
logging_steps: 1
save_strategy: 'no'
dataloader_num_workers: 0
bf16: false
seed: 1
adapter: lora
lora_r: 2
lora_alpha: 4
lora_dropout: 0.0
lora_target_linear: true
lora_mlp_kernel: false
lora_qkv_kernel: false
lora_o_kernel: false
ppcl:
  perturbations:
  - kind: oronym
    min_bertscore: 0
