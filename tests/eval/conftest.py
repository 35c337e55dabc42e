from tests.eval.corpus import corpus_path, model_directory, model_without_hashes, seen_examples  # noqa: F401
