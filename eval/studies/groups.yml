# GroupDRO by intent compared with unweighted training, on MASSIVE:  python -m eval.worst_group
base_model: distilbert/distilgpt2
overrides_of_model_config: {activation_function: gelu_pytorch_tanh, attn_pdrop: 0, embd_pdrop: 0, resid_pdrop: 0}
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - {path: "public:massive/en-US", split: train, type: axolotl_ppcl.prompt_strategies.echo}
ppcl:
  perturbations: [typo]
ppcl_run:
  stage1: {num_epochs: 1, micro_batch_size: 32, learning_rate: 5.0e-4, warmup_steps: 30}
  perturbations: []
  trials:
    plain: {perturbations: []}
    GroupDRO 0.01: {perturbations: [], group_dro: {step_size: 0.01}}
    GroupDRO 0.1: {perturbations: [], group_dro: {step_size: 0.1}}
    intent weight 8: {perturbations: [], intent_weight: 8}
    intent weight 8, GroupDRO 0.01: {perturbations: [], intent_weight: 8, group_dro: {step_size: 0.01}}
output_dir: outputs/groups

sequence_len: 256
micro_batch_size: 32
gradient_accumulation_steps: 1
max_steps: 180
learning_rate: 2.0e-4
lr_scheduler: linear
warmup_steps: 10
max_grad_norm: 1.0
save_strategy: "no"
load_best_model_at_end: false
seed: 42
