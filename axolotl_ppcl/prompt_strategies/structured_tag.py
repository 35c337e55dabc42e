"""The paper's structured layout, with slots written as `Other Other Other time`."""

from .paper import PaperFormat


class Format(PaperFormat):
    layout = "structured"
    slot_style = "tag"
