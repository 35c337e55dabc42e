from tests.eval.corpus import corpus_path, model_directory, seen_examples  # noqa: F401
