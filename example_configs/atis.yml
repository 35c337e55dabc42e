# SmolLM2-135M on ATIS, on a CPU or a GPU:  ppcl run example_configs/atis.yml
# ATIS is under an LDC agreement: check that you may use it, and do not redistribute it.
base_model: HuggingFaceTB/SmolLM2-135M
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - path: public:atis  # or a local directory with train, dev and test splits
    split: train
    type: axolotl_ppcl.prompt_strategies.echo
ppcl:
  perturbations: [oronym, synonym]
  lambda_js: 6.0
ppcl_run:
  stage1: {num_epochs: 3, learning_rate: 1.0e-3}
output_dir: outputs/atis

sequence_len: 256
micro_batch_size: 32
gradient_accumulation_steps: 1
num_epochs: 1
learning_rate: 3.0e-4
lr_scheduler: linear
warmup_steps: 20
max_grad_norm: 1.0
seed: 42
