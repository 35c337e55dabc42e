base_model: base
plugins:
- axolotl_ppcl.PPCLPlugin
datasets:
- path: examples.jsonl
  type: axolotl_ppcl.prompt_strategies.structured_sentinel
output_dir: models/options
sequence_len: 512
micro_batch_size: 4
gradient_accumulation_steps: 1
max_steps: 2
learning_rate: 0.02
lr_scheduler: constant
warmup_steps: 0
logging_steps: 1
save_strategy: 'no'
dataloader_num_workers: 0
bf16: false
seed: 1
val_set_size: 0.25
ppcl:
  perturbations:
  - kind: synonym
    weight: 2
    attempts: 3
    max_words: 1
    min_bertscore: 0
    bertscore_model: encoder
    bertscore_layer: 1
    min_entailment: 0
    entailment_model: unused-entailment-model
    wordnet: wordnet
    paraphrase_model: unused-paraphrase-model
    prompt: 'Reword: {text}'
    temperature: 0.5
  - slot_value:
      across_intents: true
  - filler+typo
  - custom_kind:append_word
  twins_per_row: 2
  fresh_twins: true
  lambda_clean: 0.5
  lambda_perturbed: 2
  lambda_js: 3
  intent_weight: 2
  js_pairing: pooled
  label_tokens: false
