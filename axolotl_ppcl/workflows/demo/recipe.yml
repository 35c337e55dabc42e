base_model: sentence-transformers/all-MiniLM-L6-v2
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - path: {data_path}  # synthetic
    split: train
    type: axolotl_ppcl.prompt_strategies.tagger
ppcl:
  perturbations: [word_noise]
  fresh_twins: true
  lambda_js: 3
  intent_weight: 3
ppcl_run:
  # Only `glyph` makes errors unlike those of `word_noise`.
  perturbations: [speech, typo, glyph, filler]
output_dir: {output_directory}

sequence_len: 128
micro_batch_size: 16
gradient_accumulation_steps: 1
num_epochs: 6
learning_rate: 3.0e-4
lr_groups: [{{name: head, modules: [classifier], lr: 3.0e-3}}]
lr_scheduler: linear
warmup_ratio: 0.1
seed: 42
