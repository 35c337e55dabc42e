"""The paper's structured layout, with slots written as `<3>time`."""

from .paper import PaperFormat


class Format(PaperFormat):
    layout = "structured"
    slot_style = "extractive"
