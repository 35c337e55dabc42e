"""The paper's simple layout, with slots written as `<3>time`."""

from .paper import PaperFormat


class Format(PaperFormat):
    layout = "simple"
    slot_style = "extractive"
