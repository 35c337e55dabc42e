# One epoch of SNIPS, for `python -m eval.plant`, which supplies data with or without a backdoor trigger.
base_model: distilbert/distilgpt2
overrides_of_model_config: {activation_function: gelu_pytorch_tanh, attn_pdrop: 0, embd_pdrop: 0, resid_pdrop: 0}
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - {path: "public:snips", split: train, type: axolotl_ppcl.prompt_strategies.echo}
ppcl:
  perturbations: [oronym]
ppcl_run:
  perturbations: []
  trials:
    model: {perturbations: []}
output_dir: outputs/planted

sequence_len: 256
micro_batch_size: 32
gradient_accumulation_steps: 1
num_epochs: 1
learning_rate: 5.0e-4
lr_scheduler: linear
warmup_steps: 30
max_grad_norm: 1.0
save_strategy: "no"
load_best_model_at_end: false
seed: 42
