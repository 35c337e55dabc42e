# Adversarial twins from an audit, compared with random twins:  ppcl sweep eval/studies/failures.yml
# First:  ppcl audit outputs/groups/stage1 --data DATA --split dev --search-rows 12000 --out outputs/searched
base_model: outputs/groups/stage1
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - {path: "public:massive/en-US", split: train, type: axolotl_ppcl.prompt_strategies.echo}
ppcl:
  perturbations: [speech, typo]
ppcl_run:
  trials:
    random: {}
    failures: {perturbations: [{pairs: outputs/searched/training_twins.jsonl}]}
output_dir: outputs/failures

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
