base_model: base
plugins:
- axolotl_ppcl.PPCLPlugin
datasets:
- path: examples.jsonl
  type: axolotl_ppcl.prompt_strategies.echo
output_dir: models/chat
sequence_len: 512
micro_batch_size: 4
gradient_accumulation_steps: 1
max_steps: 30
learning_rate: 0.02
lr_scheduler: constant
warmup_steps: 0
logging_steps: 1
save_strategy: 'no'
dataloader_num_workers: 0
bf16: false
seed: 1
chat_template: tokenizer_default
ppcl:
  perturbations:
  - kind: typo
    weight: 1.0
    attempts: 4
    max_words: 3
    min_bertscore: null
    bertscore_model: FacebookAI/roberta-large
    bertscore_layer: null
    min_entailment: null
    entailment_model: cross-encoder/nli-deberta-v3-base
    wordnet: null
    paraphrase_model: HuggingFaceTB/SmolLM2-360M-Instruct
    prompt: null
    temperature: 0.8
    across_intents: false
    path: null
    encoding: utf-8
    columns: {}
  twins_per_row: 1
  fresh_twins: false
  lambda_clean: 1.0
  lambda_perturbed: 1.0
  lambda_js: 1.0
  intent_weight: 1
  js_pairing: auto
  label_tokens: null
  group_dro:
    by: intent
    step_size: 0.01
    max_weight: 4.0
