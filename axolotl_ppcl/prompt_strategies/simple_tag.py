"""The paper's simple layout, with slots written as `Other Other Other time`."""

from .paper import PaperFormat


class Format(PaperFormat):
    layout = "simple"
    slot_style = "tag"
