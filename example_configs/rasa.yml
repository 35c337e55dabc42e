# A robustness study of a Rasa assistant, with an automatic stratified test split:
#   ppcl run example_configs/rasa.yml --data path/to/nlu.yml
base_model: distilbert/distilgpt2
overrides_of_model_config:
  activation_function: gelu_pytorch_tanh  # GPT-2's GELU, as one fused kernel
plugins: [axolotl_ppcl.PPCLPlugin]
datasets:
  - {path: data/nlu.yml, type: axolotl_ppcl.prompt_strategies.echo}
ppcl:
  perturbations: [{kind: paraphrase, weight: 2}, speech, typo]
output_dir: outputs/rasa

sequence_len: 256
micro_batch_size: 16
gradient_accumulation_steps: 1
num_epochs: 6
learning_rate: 3.0e-4
lr_scheduler: linear
warmup_steps: 15
max_grad_norm: 1.0
eval_strategy: "no"
seed: 42
