# A small instruction-tuned model with LoRA, in its chat template, keeping the checkpoint that is best on twins:
#   accelerate launch -m axolotl.cli.train example_configs/qwen3_lora.yml
# GPU memory, estimated: 8 GB.
base_model: Qwen/Qwen3-0.6B
chat_template: tokenizer_default
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - {path: "public:massive/en-US", split: train, type: axolotl_ppcl.prompt_strategies.echo}
val_set_size: 0.05
ppcl:
  perturbations: [speech, typo, filler]
  fresh_twins: true
output_dir: outputs/qwen3

adapter: lora
lora_r: 32
lora_alpha: 64
lora_target_linear: true
bf16: auto

eval_steps: 200
save_steps: 200
save_total_limit: 2
metric_for_best_model: perturbed_exact_match
early_stopping_patience: 3

sequence_len: 512
micro_batch_size: 16
gradient_accumulation_steps: 1
num_epochs: 3
learning_rate: 3.0e-4
warmup_ratio: 0.05
seed: 42
