# The paper's two stages for LLaMA-7B on SNIPS, on one GPU:
#   ppcl run example_configs/llama_7b_snips.yml
# GPU memory, estimated: 24 GB. The weights take 13.5 GB in 16 bits.
# The paper specifies neither the λ weights nor the adapter settings, so those are our choice.
base_model: huggyllama/llama-7b
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - {path: "public:snips", split: train, type: axolotl_ppcl.prompt_strategies.structured_sentinel}
ppcl:
  perturbations: [oronym, synonym, paraphrase]
ppcl_run:
  stage1: {num_epochs: 5}
output_dir: outputs/llama-7b-snips

adapter: lora
lora_r: 16
lora_alpha: 32
lora_dropout: 0.05
lora_target_linear: true
gradient_checkpointing: true
bf16: auto

sequence_len: 1024  # the paper's 256 would truncate the longest rows
micro_batch_size: 8
gradient_accumulation_steps: 4
num_epochs: 2
learning_rate: 3.0e-4
warmup_steps: 100
seed: 42
