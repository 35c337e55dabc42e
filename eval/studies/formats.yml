# The paper's six formats and echo, each on the same 800 SNIPS rows:  ppcl sweep eval/studies/formats.yml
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
    echo: {perturbations: []}
    simple_tag: {perturbations: [], type: axolotl_ppcl.prompt_strategies.simple_tag}
    simple_extractive: {perturbations: [], type: axolotl_ppcl.prompt_strategies.simple_extractive}
    simple_sentinel: {perturbations: [], type: axolotl_ppcl.prompt_strategies.simple_sentinel}
    structured_tag: {perturbations: [], type: axolotl_ppcl.prompt_strategies.structured_tag}
    structured_extractive: {perturbations: [], type: axolotl_ppcl.prompt_strategies.structured_extractive}
    structured_sentinel: {perturbations: [], type: axolotl_ppcl.prompt_strategies.structured_sentinel}
output_dir: outputs/formats

sequence_len: 512
micro_batch_size: 8
gradient_accumulation_steps: 1
max_steps: 100
learning_rate: 4.0e-4
lr_scheduler: linear
warmup_steps: 10
max_grad_norm: 1.0
save_strategy: "no"
seed: 42
