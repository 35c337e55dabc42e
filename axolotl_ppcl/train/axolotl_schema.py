"""Queries about Axolotl's recipe schema."""


def is_axolotl_key(key: str) -> bool:
    """Whether `key` is the name or the alias of a top-level field. The first call imports Axolotl."""
    from axolotl.utils.schemas.config import AxolotlInputConfig

    return any(key in (name, field.alias) for name, field in AxolotlInputConfig.model_fields.items())
