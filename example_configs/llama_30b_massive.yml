# The paper's two stages for LLaMA-30B on MASSIVE en-US, on eight GPUs with ZeRO-3:
#   ppcl run example_configs/llama_30b_massive.yml --num_processes 8
# GPU memory, estimated: 24 GB each. The evaluation loads 65 GB of weights into RAM, and splits them across the GPUs.
# The paper specifies neither the λ weights nor the adapter settings, so those are our choice.
base_model: huggyllama/llama-30b
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - {path: "public:massive/en-US", split: train, type: axolotl_ppcl.prompt_strategies.structured_sentinel}
ppcl:
  perturbations: [oronym, synonym, paraphrase]
ppcl_run:
  stage1: {num_epochs: 5}
output_dir: outputs/llama-30b-massive

adapter: lora
lora_r: 16
lora_alpha: 32
lora_dropout: 0.05
lora_target_linear: true
deepspeed: example_configs/deepspeed/zero3.json
gradient_checkpointing: true
bf16: auto

sequence_len: 1024  # the paper's 256 would truncate the longest rows
micro_batch_size: 4
gradient_accumulation_steps: 1
num_epochs: 2
learning_rate: 3.0e-4
warmup_steps: 100
seed: 42
