"""`ppcl eval`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from axolotl_ppcl.data import read_examples
from axolotl_ppcl.data.splits import MissingSplitError
from axolotl_ppcl.utils.terminal import escape_control_characters

from .base import PPCLCommand
from .option_groups import (
    add_decoding_options,
    add_perturbation_options,
    add_reader_options,
    add_report_options,
    add_seed_option,
    add_test_data_options,
)
from .option_parsing import Options, parse_max_pdr, parse_perturbations, parse_reader_arguments
from .reporting import (
    GATE_FAILURE_EXIT_CODE,
    add_out_of_scope_option,
    check_report_directory,
    find_gate_violations,
    print_report,
)

if TYPE_CHECKING:
    from axolotl_ppcl.eval.prompting import Prompting

# The options that `evaluate` takes under the same name.
_FORWARDED_OPTIONS = (
    *("split", "pairs", "baseline", "train", "out_of_scope", "threshold"),
    *("seed", "free", "batch_size", "trust_remote_code"),
)


@click.command("eval", cls=PPCLCommand)
@click.argument("model")
@add_test_data_options
@click.option("--baseline", metavar="MODEL", help="Compare with this model, such as the previous release.")
@click.option("--shots", type=click.IntRange(min=0), help="Prompt MODEL, a chat model, with this many examples.")
@click.option("--server", metavar="URL", help="Prompt MODEL on this OpenAI-compatible server.")
@click.option(
    "--train",
    metavar="DATA",
    help="MODEL's training data, or the source of few-shot examples.  [default: --data's train split]",
)
@add_out_of_scope_option
@click.option(
    "--threshold", type=click.FloatRange(0, 1), help="MODEL abstains below this in_scope_score.  [default: as saved]"
)
@add_report_options
@click.option(
    "--max-regression",
    type=parse_max_pdr,
    metavar="FRACTION",
    help=f"Exit with {GATE_FAILURE_EXIT_CODE} if MODEL is wrong on more of the rows that --baseline gets right.",
)
@add_seed_option
@add_reader_options
@add_decoding_options
@add_perturbation_options
def command(model: str, data: str, kinds: tuple[str, ...], output_directory: Path, **options: Any) -> None:
    """Evaluate MODEL on clean and perturbed utterances."""
    from axolotl_ppcl.eval.evaluation import evaluate
    from axolotl_ppcl.eval.output_directory import REPORT_FILES
    from axolotl_ppcl.modeling.distributed import join_process_group

    if options["max_pdr"] is not None and not (kinds or options["pairs"]):
        raise click.UsageError("--max-pdr needs twins. Add --perturb or --pairs.")
    if options["max_regression"] is not None and options["baseline"] is None:
        raise click.UsageError("--max-regression needs a model to compare with. Add --baseline.")
    # The import loads torch, which a model on a server does not need.
    if options["server"] is None or options["baseline"]:
        from axolotl_ppcl.modeling.memory import configure_allocator

        configure_allocator()
    perturbations = parse_perturbations(kinds, options)
    check_report_directory(output_directory, REPORT_FILES, data, perturbations, options)
    arguments = {name: options[name] for name in _FORWARDED_OPTIONS} | parse_reader_arguments(options)
    arguments["prompting"] = _resolve_prompting(model, data, options)
    with join_process_group() as distributed:
        report = evaluate(model, data, perturbations=perturbations, distributed=distributed, **arguments)
    if distributed.rank == 0:
        report.save(output_directory)
        print_report(report, output_directory, find_gate_violations(report, options))


def _resolve_prompting(model: str, data: str, options: Options) -> "Prompting | None":
    """Return the few-shot configuration, or None if `model` is evaluated as a fine-tuned model."""
    from axolotl_ppcl.eval.prompting import Prompting
    from axolotl_ppcl.inference.manifest import find_manifest
    from axolotl_ppcl.modeling.loading import wrap_model_loading

    if options["shots"] is None and options["server"] is None:
        with wrap_model_loading(model):
            if options["train"] and find_manifest(model, options["trust_remote_code"]) is None:
                raise click.UsageError("MODEL has no ppcl.json. Add --shots to prompt it, or pass a fine-tuned model.")
        return None
    source, split = (options["train"], None) if options["train"] else (data, "train")
    try:
        train_examples = read_examples(source, split, default_split="train", **parse_reader_arguments(options))
    except MissingSplitError:
        message = f"{source} has no train split. Pass the source of the few-shot examples with --train."
        raise click.UsageError(escape_control_characters(message)) from None
    return Prompting(train_examples, options["shots"] or 0, options["server"])
