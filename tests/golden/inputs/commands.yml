# The `ppcl` arguments that wrote each file or directory under a release's outputs/. `--out` is appended to them.
converted_csv.jsonl: convert rows.csv --split test
converted_twins.jsonl: convert labelled_pairs.jsonl
twins/oronym.jsonl: perturb examples.jsonl --kind oronym --min-bertscore 0
twins/synonym.jsonl: perturb examples.jsonl --kind synonym --min-bertscore 0 --wordnet wordnet
twins/speech.jsonl: perturb examples.jsonl --kind speech
twins/typo.jsonl: perturb examples.jsonl --kind typo
twins/glyph.jsonl: perturb examples.jsonl --kind glyph
twins/casing.jsonl: perturb examples.jsonl --kind casing
twins/punctuation.jsonl: perturb examples.jsonl --kind punctuation
twins/inflection.jsonl: perturb examples.jsonl --kind inflection
twins/abbreviation.jsonl: perturb examples.jsonl --kind abbreviation
twins/filler.jsonl: perturb examples.jsonl --kind filler
twins/slot_value.jsonl: perturb examples.jsonl --kind slot_value
twins/pairs.jsonl: 'perturb examples.jsonl --kind "{kind: pairs, path: pairs.csv, columns: {text: heard}}"'
twins/custom.jsonl: perturb examples.jsonl --kind custom_kind:append_word
twins/chain.jsonl: perturb examples.jsonl --kind filler+typo --seed 3
twins/mix.jsonl: 'perturb examples.jsonl --kind "{kind: typo, weight: 2}" --kind speech --kind casing --twins-per-row 2 --max-words 1 --seed 7'
eval: eval models/full --data rows.csv --baseline study/sweep/supervised --perturb typo --pairs asr.jsonl --seed 1
eval_overlap: eval models/full --data overlap.csv --perturb typo --free
audit: audit models/full --data rows.csv --perturb typo --perturb filler+typo --group voice --search-rows 12 --queries 12
