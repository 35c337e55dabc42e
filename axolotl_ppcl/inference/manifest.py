"""The prompt format, labels and calibration that are stored with a model, and their conversion to `ppcl.json`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from axolotl_ppcl.data import Labels
from axolotl_ppcl.modeling.hub import find_model_file
from axolotl_ppcl.prompt_strategies import ModelFormat
from axolotl_ppcl.prompt_strategies.base import PromptFormat
from axolotl_ppcl.prompt_strategies.chat import ChatFrame
from axolotl_ppcl.prompt_strategies.codec import Codec
from axolotl_ppcl.prompt_strategies.tagger import TaggerCodec
from axolotl_ppcl.prompt_strategies.text_form import TextForm
from axolotl_ppcl.prompt_strategies.trust import import_strategy
from axolotl_ppcl.utils.errors import PPCLError, add_error_location

from .calibration import UNCALIBRATED, Calibration
from .manifest_schema import (
    ManifestFile,
    StoredBaseModel,
    StoredCalibration,
    StoredChatFrame,
    StoredLabels,
    StoredTextForm,
    StoredVocabulary,
)
from .provenance import AdapterBase, VocabularyFingerprint
from .slot_resolution import NO_SLOT_RESOLVER, SlotResolver

if TYPE_CHECKING:
    from transformers import PreTrainedModel

MANIFEST_FILE_NAME = "ppcl.json"


class ModelManifest[Format: ModelFormat](NamedTuple):
    """What inference needs in addition to a model's weights and tokenizer."""

    format: Format
    # The row count of the embedding matrix. An adapter's base model must be resized to it before the adapter loads.
    vocab_size: int
    # Training overwrites the manifest, so a calibration is never applied to weights that it was not fitted to.
    calibration: Calibration = UNCALIBRATED
    vocabulary: VocabularyFingerprint | None = None
    # Set only for adapters.
    base_model: AdapterBase | None = None
    slot_resolver: SlotResolver = NO_SLOT_RESOLVER

    @staticmethod
    def from_model(
        model: "PreTrainedModel", codec: Codec | TaggerCodec, base_model: AdapterBase | None = None
    ) -> "ModelManifest":
        """Describe `model`, whose embeddings have been resized for `codec.tokenizer`. An adapter needs `base_model`."""
        vocabulary = VocabularyFingerprint.from_tokenizer(codec.tokenizer)
        return ModelManifest(
            codec.format, model.get_input_embeddings().num_embeddings, UNCALIBRATED, vocabulary, base_model
        )

    def save(self, directory: str | Path) -> None:
        """Write `ppcl.json` to `directory`, atomically."""
        _convert_to_file(self).save(Path(directory, MANIFEST_FILE_NAME))


def load_manifest(model: str | Path, trust_remote_code: bool = False) -> ModelManifest:
    """Like `find_manifest`, but raise `PPCLError` if `model` has no manifest."""
    manifest = find_manifest(model, trust_remote_code)
    if manifest is None:
        raise PPCLError(
            f"{model}: there is no model with a {MANIFEST_FILE_NAME} here. Name the `output_dir` of a training run, "
            "or the `ppcl` or `baseline` directory that `ppcl run` created in it."
        )
    return manifest


def find_manifest(
    model: str | Path, trust_remote_code: bool = False, revision: str | None = None
) -> ModelManifest | None:
    """Read a model's manifest, or return None if it has none.

    Args:
        model: A model directory or Hub id.
        trust_remote_code: Whether to import a strategy module that is not built in.
        revision: The Hub branch, tag or commit.
    """
    path = find_model_file(model, MANIFEST_FILE_NAME, revision)
    if path is None:
        return None
    file = ManifestFile.load(path)
    with add_error_location(path):
        return _convert_from_file(file, import_strategy(file.strategy, trust_remote_code))


def _convert_to_file(manifest: ModelManifest) -> ManifestFile:
    model_format, vocab_size, calibration, vocabulary, base_model, slot_resolver = manifest
    labels, text_form = model_format.labels, model_format.text_form
    label_tokens, sentinel_count, chat = False, 0, None
    if isinstance(model_format, PromptFormat):
        label_tokens, sentinel_count, chat = model_format.label_tokens, model_format.sentinel_count, model_format.chat
    stored_chat = stored_text_form = stored_base_model = None
    if chat:
        stored_chat = StoredChatFrame(
            before=chat.prefix, after=chat.suffix, end=chat.end_token, template_kwargs=chat.template_kwargs
        )
    if text_form:
        stored_text_form = StoredTextForm(
            case=text_form.case,
            first_letter_case=text_form.first_letter_case,
            dotless_i=text_form.has_dotless_i,
            marks=text_form.marks,
            emoji=text_form.has_emoji,
            preferred_variants=text_form.preferred_variants,
        )
    if base_model:
        stored_base_model = StoredBaseModel(
            name=base_model.name, revision=base_model.revision, config=base_model.config
        )
    file = ManifestFile(
        strategy=model_format.name,
        labels=StoredLabels(intents=labels.intents, slots=labels.slots, domains=labels.domains),
        label_tokens=label_tokens,
        sentinels=sentinel_count,
        chat=stored_chat,
        splits_punctuation=model_format.splits_punctuation,
        text_form=stored_text_form,
        embedding_rows=vocab_size,
        vocabulary=StoredVocabulary(size=vocabulary.size, sha256=vocabulary.sha256) if vocabulary else None,
        base_model=stored_base_model,
    )
    if slot_resolver:
        file = file.model_copy(update={"slot_values": slot_resolver.to_stored()})
    if calibration == UNCALIBRATED:
        return file
    stored_calibration = StoredCalibration(
        intent_temperature=calibration.intent_temperature,
        slot_temperature=calibration.slot_temperature,
        threshold=calibration.threshold,
        in_scope_threshold=calibration.in_scope_threshold,
        out_of_scope_intent=calibration.out_of_scope_intent,
    )
    return file.model_copy(update={"calibration": stored_calibration})


def _convert_from_file(file: ManifestFile, format_class: type[ModelFormat]) -> ModelManifest:
    labels = Labels(file.labels.intents, file.labels.slots, file.labels.domains)
    chat = text_form = vocabulary = base_model = None
    if file.chat:
        chat = ChatFrame(file.chat.before, file.chat.after, file.chat.end, file.chat.template_kwargs)
    if file.text_form:
        text_form = TextForm(
            case=file.text_form.case,
            first_letter_case=file.text_form.first_letter_case,
            has_dotless_i=file.text_form.dotless_i,
            marks=file.text_form.marks,
            has_emoji=file.text_form.emoji,
            preferred_variants=file.text_form.preferred_variants,
        )
    if file.vocabulary:
        vocabulary = VocabularyFingerprint(file.vocabulary.size, file.vocabulary.sha256)
    if file.base_model:
        base_model = AdapterBase(file.base_model.name, file.base_model.revision, file.base_model.config)
    calibration = Calibration(
        file.calibration.intent_temperature,
        file.calibration.slot_temperature,
        file.calibration.threshold,
        file.calibration.in_scope_threshold,
        file.calibration.out_of_scope_intent,
    )
    arguments: dict[str, Any] = {"splits_punctuation": file.splits_punctuation, "text_form": text_form}
    if issubclass(format_class, PromptFormat):
        arguments |= {"label_tokens": file.label_tokens, "sentinel_count": file.sentinels, "chat": chat}
    try:
        model_format = format_class(labels, **arguments)
    except (TypeError, ValueError) as error:
        raise PPCLError(
            f"cannot instantiate {file.strategy}.Format ({error}). Restore the module that the model was trained with."
        ) from None
    slot_resolver = SlotResolver.from_stored(file.slot_values)
    return ModelManifest(model_format, file.embedding_rows, calibration, vocabulary, base_model, slot_resolver)
