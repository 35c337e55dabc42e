# SmolLM2-135M on MASSIVE en-US, on a CPU or a GPU:  ppcl run example_configs/massive.yml
base_model: HuggingFaceTB/SmolLM2-135M
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - path: public:massive/en-US  # or a local en-US.jsonl
    split: train
    type: axolotl_ppcl.prompt_strategies.echo
ppcl:
  perturbations: [oronym, synonym, {kind: paraphrase, attempts: 2}]
  lambda_js: 6.0
  intent_weight: 5
ppcl_run:
  stage1: {num_epochs: 2, learning_rate: 6.0e-4}
output_dir: outputs/massive

sequence_len: 256
micro_batch_size: 32
gradient_accumulation_steps: 1
num_epochs: 1
learning_rate: 1.5e-4
lr_scheduler: linear
warmup_steps: 30
max_grad_norm: 1.0
seed: 42
