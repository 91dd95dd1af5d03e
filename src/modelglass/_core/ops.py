"""What an op is, going by its name."""


def category_of(op: str) -> str:
    return ""


def description_of(op: str) -> str:
    return ""
