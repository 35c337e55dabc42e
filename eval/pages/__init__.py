"""Generate docs/results.md, docs/speed.md and their charts from eval/results/:  python -m eval.pages"""
