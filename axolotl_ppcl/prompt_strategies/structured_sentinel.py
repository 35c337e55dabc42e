"""The paper's structured layout, with slots written as `<0>Other <1>Other <2>Other <3>time`."""

from .paper import PaperFormat


class Format(PaperFormat):
    layout = "structured"
    slot_style = "sentinel"
