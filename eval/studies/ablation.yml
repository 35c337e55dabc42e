# Ablation of the loss terms, on MASSIVE's dev rows:  ppcl sweep eval/studies/ablation.yml
base_model: distilbert/distilgpt2
overrides_of_model_config: {activation_function: gelu_pytorch_tanh, attn_pdrop: 0, embd_pdrop: 0, resid_pdrop: 0}
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - {path: "public:massive/en-US", split: train, type: axolotl_ppcl.prompt_strategies.echo}
ppcl:
  perturbations: [oronym, synonym, &paraphrase {kind: paraphrase, attempts: 2}]
  lambda_js: 6.0
ppcl_run:
  stage1: {num_epochs: 1, micro_batch_size: 32, learning_rate: 5.0e-4, warmup_steps: 30}
  trials:
    baseline: {perturbations: []}

    oronym, PPCL: {perturbations: [oronym]}
    oronym, augmentation: {perturbations: [oronym], lambda_js: 0}
    oronym, clean + JS: {perturbations: [oronym], lambda_perturbed: 0}
    oronym, augmentation x3: {perturbations: [oronym], lambda_js: 0, max_steps: 192}

    synonym, PPCL: {perturbations: [synonym]}
    synonym, augmentation: {perturbations: [synonym], lambda_js: 0}
    synonym, clean + JS: {perturbations: [synonym], lambda_perturbed: 0}
    synonym, augmentation x3: {perturbations: [synonym], lambda_js: 0, max_steps: 192}

    paraphrase, PPCL: {perturbations: [*paraphrase]}
    paraphrase, augmentation: {perturbations: [*paraphrase], lambda_js: 0}
    paraphrase, clean + JS: {perturbations: [*paraphrase], lambda_perturbed: 0}
    paraphrase, augmentation x3: {perturbations: [*paraphrase], lambda_js: 0, max_steps: 192}

    oronym, PPCL, seed 1: {perturbations: [oronym], seed: 1}
    oronym, augmentation, seed 1: {perturbations: [oronym], lambda_js: 0, seed: 1}
    oronym, PPCL, seed 2: {perturbations: [oronym], seed: 2}
    oronym, augmentation, seed 2: {perturbations: [oronym], lambda_js: 0, seed: 2}

    oronym, PPCL, JS 1: {perturbations: [oronym], lambda_js: 1}
    paraphrase, PPCL, aligned: {perturbations: [*paraphrase], js_pairing: aligned}
    oronym, PPCL, JS 20: {perturbations: [oronym], lambda_js: 20}
output_dir: outputs/ablation

sequence_len: 256
micro_batch_size: 16
gradient_accumulation_steps: 1
max_steps: 64
learning_rate: 1.0e-4
lr_scheduler: linear
warmup_steps: 6
max_grad_norm: 1.0
save_strategy: "no"
load_best_model_at_end: false
seed: 42
