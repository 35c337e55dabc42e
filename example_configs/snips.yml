# SmolLM2-135M on SNIPS, on a CPU or a GPU:  ppcl run example_configs/snips.yml
base_model: HuggingFaceTB/SmolLM2-135M
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - path: public:snips  # or a local directory with train, dev and test splits
    split: train
    type: axolotl_ppcl.prompt_strategies.echo
ppcl:
  perturbations: [oronym, synonym]
  lambda_js: 6.0
ppcl_run:
  stage1: {num_epochs: 2, learning_rate: 6.0e-4, warmup_steps: 30}
output_dir: outputs/snips

sequence_len: 256
micro_batch_size: 32
gradient_accumulation_steps: 1
max_steps: 100
learning_rate: 1.5e-4
lr_scheduler: linear
warmup_steps: 10
max_grad_norm: 1.0
seed: 42
