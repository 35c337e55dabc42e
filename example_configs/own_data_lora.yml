# Single-stage PPCL with LoRA, on your own data:
#   accelerate launch -m axolotl.cli.train example_configs/own_data_lora.yml
base_model: HuggingFaceTB/SmolLM2-135M
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - path: data/utterances.jsonl
    type: axolotl_ppcl.prompt_strategies.echo
val_set_size: 0.1
ppcl:
  perturbations: [oronym, synonym]
  lambda_clean: 1.0
  lambda_perturbed: 1.0
  lambda_js: 1.0
output_dir: outputs/own-data

adapter: lora
lora_r: 32
lora_alpha: 64
lora_dropout: 0.0
lora_target_linear: true

sequence_len: 256
micro_batch_size: 16
gradient_accumulation_steps: 1
num_epochs: 3
learning_rate: 5.0e-4
warmup_ratio: 0.05
max_grad_norm: 1.0
eval_strategy: epoch
seed: 42
