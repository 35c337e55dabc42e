"""Scores from Qiang et al. (2024), in percent. A pair is (intent, slots)."""

CLEAN_SCORES = {
    "massive": {"GPT-2": (84.13, 66.72), "LLaMA-7B": (88.01, 80.45), "JointBERT": (89.44, 80.43)},
    "snips": {"GPT-2": (97.14, 88.23), "LLaMA-7B": (98.14, 94.51), "JointBERT": (98.57, 96.67)},
    "atis": {"GPT-2": (97.31, 83.92), "LLaMA-7B": (98.21, 94.26), "JointBERT": (97.53, 95.83)},
}

# On MASSIVE. The zero-shot and few-shot model is GPT-3.5.
BASELINE_SCORES = {
    "jointbert_crf": (88.67, 80.58),
    "zero_shot": (60.39, None),
    "ten_shot": (67.18, 31.76),
}

# LLaMA-7B on MASSIVE.
FORMAT_SLOT_F1 = {
    "simple_tag": 72.91,
    "simple_extractive": 73.42,
    "simple_sentinel": 75.36,
    "structured_tag": 75.72,
    "structured_extractive": 75.13,
    "structured_sentinel": 80.45,
}

# LLaMA-7B on MASSIVE. "augmentation x3" stands for the paper's run with 50,000 twins.
ABLATION_PDR = {
    "baseline": {"oronym": (16.67, 40.75), "synonym": (13.94, 9.72), "paraphrase": (8.62, 16.14)},
    "clean + JS": {"oronym": (15.74, 32.80), "synonym": (12.11, 7.83), "paraphrase": (7.79, 15.10)},
    "augmentation": {"oronym": (8.95, 18.44), "synonym": (5.59, 5.13), "paraphrase": (5.92, 8.89)},
    "augmentation x3": {"oronym": (9.02, 19.73), "synonym": (4.01, 4.49), "paraphrase": (3.69, 4.24)},
    "PPCL": {"oronym": (8.74, 15.41), "synonym": (3.74, 1.44), "paraphrase": (3.69, 6.36)},
}
