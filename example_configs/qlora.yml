# A 7B model in 4 bits, on one GPU:
#   accelerate launch -m axolotl.cli.train example_configs/qlora.yml
# GPU memory, estimated: 12 GB. Evaluation uses the unquantized 14.5 GB of weights, and offloads what does not fit.
base_model: mistralai/Mistral-7B-v0.3
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - {path: "public:massive/en-US", split: train, type: axolotl_ppcl.prompt_strategies.echo}
ppcl:
  perturbations: [speech, typo, filler]
output_dir: outputs/qlora

adapter: qlora
load_in_4bit: true
lora_r: 16
lora_alpha: 32
lora_target_linear: true
gradient_checkpointing: true
bf16: auto

sequence_len: 512
micro_batch_size: 16
gradient_accumulation_steps: 1
num_epochs: 3
learning_rate: 3.0e-4
warmup_ratio: 0.05
seed: 42
